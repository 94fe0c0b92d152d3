//===- Bufferize.cpp - The remaining tensors become buffers ---------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Linalg/Linalg.h"
#include "Conversion/Bufferize/Boundaries.h"
#include "Conversion/Bufferize/Deallocation.h"
#include "Conversion/Bufferize/Leftovers.h"
#include "Conversion/Bufferize/Normalization.h"
#include "Conversion/Bufferize/Results.h"
#include "Conversion/Bufferize/Updates.h"
#include "Dialect/Transforms/UpstreamRewrites.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::td {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::bufferization;

/// As a global, a splat would take its full size in the compiler and in the
/// code. A large one is filled in by each call instead.
static void fillLargeSplat(arith::ConstantOp op) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!splat || !type || splat.getNumElements() <= td::kMaxFoldedElements ||
      !td::isSupportedTensor(type))
    return;
  if (op->use_empty())
    return op.erase();
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto bufferType =
      cast<MemRefType>(getMemRefTypeWithStaticIdentityLayout(type));
  Value buffer = memref::AllocOp::create(b, bufferType);
  Value one = arith::ConstantOp::create(
      b, DenseElementsAttr(splat).resizeSplat(type.clone(ArrayRef<int64_t>())));
  Value source = ToBufferOp::create(
      b, MemRefType::get({}, type.getElementType()), one, /*read_only=*/true);
  linalg::BroadcastOp::create(b, source, buffer,
                              llvm::to_vector(llvm::seq(type.getRank())));
  op.replaceAllUsesWith(
      ToTensorOp::create(b, type, buffer, /*restrict=*/true, /*writable=*/false)
          .getResult());
  op.erase();
}

static LogicalResult bufferizeOps(ModuleOp module) {
  module.walk(fillLargeSplat);
  td::bufferizeBoundaries(module);
  RewritePatternSet patterns(module.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  walkAndApplyPatterns(module, std::move(patterns));
  if (failed(td::verifyNoLeftovers(module)))
    return failure();

  OneShotBufferizationOptions options;
  options.allowReturnAllocsFromLoops = true;
  // The analysis finds the ops that can work in place. It is slow on long
  // programs, and there is nothing to find where only the bridges remain.
  options.copyBeforeWrite = !module
                                 .walk([](DestinationStyleOpInterface op) {
                                   return op->getNumResults() == 0
                                              ? WalkResult::advance()
                                              : WalkResult::interrupt();
                                 })
                                 .wasInterrupted();
  BufferizationState state;
  return runOneShotBufferize(module, options, state);
}

namespace {
struct Bufferize : td::impl::BufferizePassBase<Bufferize> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(bufferizeOps(module)))
      return signalPassFailure();
    if (failed(td::copyUpdatesToArguments(module)))
      return signalPassFailure();
    td::avoidWrongRewrites(module);
    td::normalizeBuffers(module);
    // Sizes that are computed twice are then known to be equal.
    IRRewriter rewriter(&getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, module);
    td::convertLinalgToKernels(module);
    td::markResults(module);
    td::insertDeallocations(module);
  }
};
} // namespace
