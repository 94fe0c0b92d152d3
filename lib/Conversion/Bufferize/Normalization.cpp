//===- Normalization.cpp - The few buffer ops that schedules know ---------===//

#include "Conversion/Bufferize/Normalization.h"

#include "TensorDialect/Conversion/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

static LogicalResult replaceCopy(memref::CopyOp op, PatternRewriter &rewriter) {
  auto type = dyn_cast<MemRefType>(op.getSource().getType());
  if (!type || !isa<MemRefType>(op.getTarget().getType()))
    return failure();
  linalg::makeMemRefCopyOp(rewriter, op.getLoc(), op.getSource(),
                           op.getTarget());
  rewriter.eraseOp(op);
  return success();
}

/// The stack has no room for a size that the input decides, nor for a loop's.
static void moveToHeap(memref::AllocaOp op) {
  OpBuilder b(op);
  op.replaceAllUsesWith(memref::AllocOp::create(b, op.getLoc(), op.getType(),
                                                op.getDynamicSizes(),
                                                op.getSymbolOperands())
                            .getResult());
  op.erase();
}

static LogicalResult eraseAssumption(memref::AssumeAlignmentOp op,
                                     PatternRewriter &rewriter) {
  rewriter.replaceOp(op, op.getMemref());
  return success();
}

/// Upstream's pattern crashes on a group with two dynamic sizes.
static void replaceExpansion(memref::ExpandShapeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto source = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  SmallVector<OpFoldResult> strides(sizes.size(), b.getIndexAttr(1));
  for (auto [group, innermost] :
       llvm::zip_equal(op.getReassociationIndices(), source.getStrides())) {
    Value stride = innermost;
    for (int64_t dim : llvm::reverse(group)) {
      strides[dim] = stride;
      stride = arith::MulIOp::create(
          b, stride,
          getValueOrCreateConstantIndexOp(b, op.getLoc(), sizes[dim]));
    }
  }
  // What the type says, the op must say as well.
  auto [knownStrides, knownOffset] = op.getType().getStridesAndOffset();
  auto prefer = [&](int64_t known, OpFoldResult other) -> OpFoldResult {
    return ShapedType::isStatic(known) ? b.getIndexAttr(known) : other;
  };
  for (auto [stride, known] : llvm::zip_equal(strides, knownStrides))
    stride = prefer(known, stride);
  op.replaceAllUsesWith(
      memref::ReinterpretCastOp::create(b, op.getType(), source.getBaseBuffer(),
                                        prefer(knownOffset, source.getOffset()),
                                        sizes, strides)
          .getResult());
  op.erase();
}

void td::normalizeBuffers(ModuleOp module) {
  module.walk(replaceExpansion);
  // In code for a GPU, the stack is the host's memory and the heap is not.
  if (!module->hasAttr(abi::kOnDevice))
    module.walk(moveToHeap);
  RewritePatternSet patterns(module.getContext());
  memref::populateExpandOpsPatterns(patterns);
  memref::populateExpandStridedMetadataPatterns(patterns);
  populateAffineToStdConversionPatterns(patterns);
  patterns.add(replaceCopy).add(eraseAssumption);
  (void)applyPatternsGreedily(
      module, std::move(patterns),
      GreedyRewriteConfig().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));
}
