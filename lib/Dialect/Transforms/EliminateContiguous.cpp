//===- EliminateContiguous.cpp - Copy elision over whole functions --------===//

#include "TensorDialect/Dialect/Canonicalize/CopyElision.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Remarks.h"

namespace mlir::td {
#define GEN_PASS_DEF_ELIMINATECONTIGUOUSPASS
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

/// Calls `rewrite` on each op in program order. The analysis refers to values,
/// so the copies that lose their users are erased only afterwards.
static void sweep(Operation *root,
                  function_ref<void(CopyElider &, MoveOp)> rewrite) {
  CopyElider elider;
  // Sizes first, in order: later queries then never have far to look back.
  root->walk<WalkOrder::PreOrder>(
      [&](MoveOp op) { elider.getAnalysis().getSizes(op.getResult()); });
  root->walk<WalkOrder::PreOrder>([&](MoveOp op) { rewrite(elider, op); });
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<ContiguousOp, CloneOp, TileOp, ReshapeOp>(op) && op->use_empty())
      op->erase();
  });
}

void td::eliminateContiguous(Operation *root, bool explainsKept) {
  IRRewriter rewriter(root->getContext());
  // A contiguous that does nothing would otherwise pass for a copy that the
  // one before it can be moved into.
  sweep(root, [&](CopyElider &elider, MoveOp op) {
    if (elider.isNoOp(op))
      (void)elider.elide(op, rewriter);
  });
  sweep(root, [&](CopyElider &elider, MoveOp op) {
    if (failed(elider.elide(op, rewriter)) && explainsKept &&
        !elider.getObstacle().empty())
      remark::missed(op.getLoc(),
                     remark::RemarkOpts::name("Kept").category("td-copies"))
          << elider.getObstacle();
  });
}

namespace {
struct EliminateContiguous
    : td::impl::EliminateContiguousPassBase<EliminateContiguous> {
  void runOnOperation() override { eliminateContiguous(getOperation()); }
};
} // namespace
