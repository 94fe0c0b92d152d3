//===- LowerControlFlow.cpp - From regions to branches --------------------===//

#include "Conversion/SCFToCF/LowerControlFlow.h"

#include "TensorDialect/Conversion/Passes.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Rewrite/PatternApplicator.h"

namespace mlir::td {
#define GEN_PASS_DEF_LOWERCONTROLFLOWPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;

/// Outer ops come first, since the patterns expect regions of one block. In a
/// block the last comes first, so that each split moves few ops.
template <typename... Ops>
static LogicalResult lowerEach(Operation *root) {
  SmallVector<Operation *> found;
  root->walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
    if (isa<Ops...>(op))
      found.push_back(op);
  });
  if (found.empty())
    return success();
  RewritePatternSet lowerings(root->getContext());
  populateSCFToControlFlowConversionPatterns(lowerings);
  FrozenRewritePatternSet patterns(std::move(lowerings));
  PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(root->getContext());
  for (Operation *op : found)
    if (failed(applicator.matchAndRewrite(op, rewriter)))
      return op->emitOpError("cannot be lowered to branches");
  return success();
}

LogicalResult td::lowerParallelLoops(Operation *root) {
  // A forall becomes a parallel loop first.
  return failure(failed(lowerEach<scf::ForallOp>(root)) ||
                 failed(lowerEach<scf::ParallelOp>(root)));
}

namespace {
struct LowerControlFlow : td::impl::LowerControlFlowPassBase<LowerControlFlow> {
  void runOnOperation() override {
    Operation *root = getOperation();
    if (failed(td::lowerParallelLoops(root)) ||
        failed(lowerEach<scf::ExecuteRegionOp, scf::ForOp, scf::IfOp,
                         scf::IndexSwitchOp, scf::WhileOp>(root)))
      signalPassFailure();
  }
};
} // namespace
