//===- ShortForms.cpp - What an op's text may leave to the parser ---------===//

#include "Dialect/Registration/ShortForms.h"

#include "Dialect/IR/OpSupport.h"
#include "mlir/IR/OwningOpRef.h"

using namespace mlir;
using namespace mlir::td;

/// One that is out of range stays as it was written, for the verifier.
static void countFromEnd(Operation *op, int64_t rank) {
  auto resolve = [&](int64_t dim) {
    return dim < 0 && dim >= -rank ? dim + rank : dim;
  };
  Builder b(op);
  if (auto dim = op->getAttrOfType<IntegerAttr>("dim");
      dim && isa<SliceOp, UnfoldOp, CumsumOp, CumprodOp, SortOp>(op))
    op->setAttr("dim", b.getI64IntegerAttr(resolve(dim.getInt())));
  StringRef name = isa<PermuteOp>(op) ? "permutation" : "dims";
  if (auto dims = op->getAttrOfType<DenseI64ArrayAttr>(name);
      dims && isa<PermuteOp, GatherOp, ScatterOp>(op))
    op->setAttr(name, b.getDenseI64ArrayAttr(
                          llvm::map_to_vector(dims.asArrayRef(), resolve)));
}

/// What the shape function of `op` takes for granted.
static LogicalResult verifyRanks(Operation *op) {
  auto getRank = [&](unsigned operand) {
    return cast<ShapedType>(op->getOperand(operand).getType()).getRank();
  };
  if (auto gather = dyn_cast<GatherOp>(op))
    return td::detail::verifyIndices(op, gather.getIndices(), gather.getDims());
  if (auto sort = dyn_cast<SortOp>(op))
    return td::detail::verifyDim(op, sort.getDim());
  if (isa<RepeatInterleaveOp>(op))
    return td::detail::verifyIntegers(op, op->getOperand(0), "counts", 1);
  if (isa<SegmentReduceOp, SuppressOp>(op) &&
      (getRank(1) != 1 || getRank(0) < (isa<SuppressOp>(op) ? 2 : 1)))
    return op->emitOpError("has operands of the wrong ranks");
  return success();
}

static LogicalResult inferResults(Operation *op, SmallVectorImpl<Type> &types) {
  auto source = cast<RankedTensorType>(op->getOperand(0).getType());
  Builder b(op);
  Type i64 = b.getI64Type();
  auto getList = [](Type element) {
    return RankedTensorType::get(ShapedType::kDynamic, element);
  };
  if (isa<MoveOp>(op))
    return cast<InferTypeOpInterface>(op).inferReturnTypes(
        op->getContext(), op->getLoc(), op->getOperands(),
        op->getRawDictionaryAttrs(), op->getPropertiesStorage(), {}, types);
  if (isa<ScatterOp, MaskedScatterOp>(op)) {
    types.push_back(source);
  } else if (isa<CountOp>(op)) {
    types.append({b.getIndexType(), source.clone(b.getI1Type())});
  } else if (isa<UniqueOp>(op)) {
    types.append(
        {getList(source.getElementType()), source.clone(i64), getList(i64)});
  } else if (auto bins = dyn_cast<BincountOp>(op)) {
    types.push_back(getList(
        bins.getWeights() ? getElementTypeOrSelf(bins.getWeights()) : i64));
  } else {
    if (failed(verifyRanks(op)))
      return failure();
    ExprContext context;
    Checks checks;
    Exprs sizes = deriveOwnSizes(cast<IndexingOp>(op), context, checks);
    if (const Check *check = checks.findRefuted())
      return op->emitOpError(check->format());
    auto type = source.clone(getStaticSizes(sizes),
                             isa<SearchsortedOp, RepeatInterleaveOp>(op) ? i64
                             : isa<SuppressOp>(op) ? b.getI1Type()
                                                   : source.getElementType());
    types.push_back(type);
    if (isa<SortOp>(op))
      types.push_back(type.clone(i64));
  }
  return success();
}

ParseResult td::detail::completeOp(OperationState &state) {
  bool lacksTypes = llvm::is_contained(state.types, Type());
  if (!state.regions.empty() || state.operands.empty())
    return success();
  // The methods of an op need one. Its results only have to be tensors.
  Type first = state.operands.front().getType();
  if (lacksTypes) {
    for (Value operand : state.operands)
      if (!isSupportedTensor(operand.getType()) &&
          (isa<ShapedType>(operand.getType()) ||
           operand == state.operands.front()))
        return emitError(state.location)
               << "cannot infer the result of '" << state.name
               << "' from an operand of type " << operand.getType();
    llvm::fill(state.types, first);
  }
  if (!isa<RankedTensorType>(first))
    return success();
  OwningOpRef<Operation *> op = Operation::create(state);
  countFromEnd(*op, cast<RankedTensorType>(first).getRank());
  if (state.getRawProperties())
    state.name.copyOpProperties(state.getRawProperties(),
                                op->getPropertiesStorage());
  if (!lacksTypes)
    return success();
  state.types.clear();
  return inferResults(*op, state.types);
}
