//===- OrderByWaits.cpp - Counts that can share a wait, side by side ------===//

#include "TensorDialect/Dialect/Transforms/Counts.h"

#include <map>

using namespace mlir;
using namespace mlir::td;

/// A view just after its source would keep the source's group from growing.
static void sinkViews(Block &block) {
  // Views that move keep their user's number, so no position is ever
  // recomputed.
  DenseMap<Operation *, size_t> positions;
  auto ops = llvm::to_vector(llvm::make_pointer_range(block));
  for (auto [index, op] : llvm::enumerate(ops))
    positions[op] = index;
  DenseMap<size_t, Operation *> firstAt;
  for (Operation *op : llvm::reverse(ops)) {
    if (!mayBeView(op))
      continue;
    size_t first = ops.size() - 1;
    for (Operation *user : op->getUsers())
      if (Operation *ancestor = block.findAncestorOpInBlock(*user))
        first = std::min(first, positions[ancestor]);
    Operation *&head = firstAt.try_emplace(first, ops[first]).first->second;
    op->moveBefore(std::exchange(head, op));
    positions[op] = first;
  }
}

void td::orderByWaits(Block &block) {
  if (block.getOps<CountingOp>().empty() || !block.mightHaveTerminator())
    return;
  // An even stage does what it can, and the odd one after it counts.
  DenseMap<Operation *, size_t> stages;
  std::map<size_t, SmallVector<Operation *>> movable;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (!wouldOpBeTriviallyDead(op)) {
      for (auto &[stage, ops] : std::exchange(movable, {}))
        for (Operation *earlier : ops)
          earlier->moveBefore(op);
      stages.clear();
      continue;
    }
    size_t stage = 0;
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        stage = std::max<size_t>(
            stage, llvm::alignTo(stages.lookup(operand.getDefiningOp()), 2));
    });
    stages[op] = stage + (isa<CountingOp>(op) ? 1 : 0);
    movable[stages[op]].push_back(op);
  }
  sinkViews(block);
}
