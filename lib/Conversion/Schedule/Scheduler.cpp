//===- Scheduler.cpp - Choosing a schedule for each linalg op -------------===//

#include "Conversion/Schedule/Scheduler.h"

#include "Conversion/Batch.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::td;
using linalg::LinalgOp;

LogicalResult Scheduler::run(Operation *root) {
  SmallVector<LinalgOp> ops;
  root->walk<WalkOrder::PreOrder>([&](LinalgOp op) {
    ops.push_back(op);
    return WalkResult::skip();
  });

  // Selections first, while the ops that belong together are still adjacent.
  struct Group {
    Selection count;
    std::optional<Selection> compaction;
  };
  DenseMap<Operation *, Group> groups;
  DenseSet<Operation *> absorbed;
  for (LinalgOp op : ops) {
    std::optional<Selection> count = Selection::match(op);
    if (!count || absorbed.contains(op))
      continue;
    std::optional<Selection> compaction =
        count->action ? count : count->findCompaction();
    absorbed.insert(count->clear);
    if (compaction && !count->action)
      absorbed.insert_range(
          std::array{compaction->clear, compaction->op.getOperation()});
    groups.try_emplace(op, Group{*count, compaction});
  }

  // Each batch is scheduled at its last op.
  DenseMap<Operation *, SmallVector<Operation *>> batches;
  for (LinalgOp op : ops) {
    SmallVector<Operation *> batch = getBatch(op);
    auto isPlain = [&](Operation *member) {
      return isa<LinalgOp>(member) && !absorbed.contains(member) &&
             !groups.contains(member);
    };
    batches[llvm::all_of(batch, isPlain) ? batch.back() : op].push_back(op);
  }

  for (LinalgOp op : ops) {
    Host host(op);
    if (failed(prepareForScheduling(op, host)))
      return failure();
  }
  for (LinalgOp op : ops) {
    if (absorbed.contains(op))
      continue;
    Host host(op);
    if (auto found = groups.find(op); found != groups.end()) {
      auto &[count, compaction] = found->second;
      scheduleSelection(host, count, compaction ? &*compaction : nullptr);
      continue;
    }
    SmallVector<Job, 1> jobs;
    for (Operation *member : batches.lookup(op)) {
      Body body = Body::whole(cast<LinalgOp>(member));
      LoopNest nest = LoopNest::get(cast<LinalgOp>(member), body, host);
      if (nest.getCount() == 0)
        continue;
      body.setSteps(nest.getInnerSteps(), host);
      if (nest.numReductions == 0)
        jobs.push_back({nest, body});
      else
        scheduleReduction(host, nest, body);
    }
    if (!jobs.empty())
      scheduleElementwise(host, jobs);
  }
  for (LinalgOp op : ops)
    op->erase();
  return success();
}
