//===- ConstantMaps.cpp - Small linalg ops on constants -------------------===//
//
// Front ends compute scales, masks and lists of indices from constants, and
// each would take a kernel or a place in one.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/UpstreamRewrites.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

/// Each step makes an attribute, which lives as long as the context.
static constexpr int64_t kMaxFoldedSteps = 1 << 13;

/// What the region yields for the numbers in `known`; or null.
static Attribute foldRegion(Block &block, DenseMap<Value, Attribute> &known) {
  auto get = [&](Value value) {
    Attribute number = known.lookup(value);
    if (!number)
      matchPattern(value, m_Constant(&number));
    return number;
  };
  for (Operation &op : block.without_terminator()) {
    SmallVector<Attribute> operands =
        llvm::map_to_vector(op.getOperands(), get);
    SmallVector<OpFoldResult> results;
    if (llvm::is_contained(operands, nullptr) ||
        failed(op.fold(operands, results)) || results.size() != 1)
      return {};
    auto same = dyn_cast<Value>(results.front());
    Attribute number = same ? get(same) : cast<Attribute>(results.front());
    if (!isa_and_present<IntegerAttr, FloatAttr>(number))
      return {};
    known[op.getResult(0)] = number;
  }
  return get(block.getTerminator()->getOperand(0));
}

LogicalResult td::foldConstantMap(linalg::GenericOp op,
                                  PatternRewriter &rewriter) {
  auto isConstant = [](Value input) {
    DenseElementsAttr elements;
    return matchPattern(input, m_Constant(&elements)) &&
           elements.getElementType().isSignlessIntOrIndexOrFloat();
  };
  auto isArithmetic = [](Operation &nested) {
    return isa<arith::ArithDialect>(nested.getDialect());
  };
  if (op.getInputs().empty() || op.getNumResults() != 1 ||
      !llvm::all_of(op.getInputs(), isConstant))
    return failure();
  auto type = cast<RankedTensorType>(op.getResultTypes().front());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!type.hasStaticShape() || type.getNumElements() == 0 ||
      type.getNumElements() >
          kMaxFoldedSteps / std::ssize(op.getBody()->getOperations()) ||
      !type.getElementType().isSignlessIntOrIndexOrFloat() ||
      !maps.back().isIdentity() || !llvm::all_of(maps, isPlainMap) ||
      !llvm::all_of(op.getBody()->without_terminator(), isArithmetic))
    return failure();
  // A fold may change its op, as if its operands were always these numbers.
  OwningOpRef<linalg::GenericOp> copy = op.clone();
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  SmallVector<Attribute> numbers;
  DenseMap<Value, Attribute> known;
  for (int64_t index : llvm::seq(type.getNumElements())) {
    SmallVector<int64_t> point = delinearize(index, strides);
    OperationFingerPrint before(*copy);
    for (auto [input, map, argument] :
         llvm::zip(op.getInputs(), maps, copy->getBody()->getArguments())) {
      DenseElementsAttr elements;
      matchPattern(input, m_Constant(&elements));
      known[argument] =
          elements.getValues<Attribute>()[llvm::to_vector_of<uint64_t>(
              map.compose(point))];
    }
    if (!numbers.emplace_back(foldRegion(*copy->getBody(), known)) ||
        OperationFingerPrint(*copy) != before)
      return failure();
  }
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, DenseElementsAttr::get(type, numbers));
  return success();
}
