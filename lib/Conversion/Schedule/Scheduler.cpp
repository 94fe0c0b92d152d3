//===- Scheduler.cpp - Choosing a schedule for each linalg op -------------===//

#include "Conversion/Schedule/Scheduler.h"

#include "Conversion/Batch.h"
#include "Conversion/Marks.h"
#include "Conversion/Schedule/LoopMemory.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using linalg::LinalgOp;

/// The time for a batch stays linear.
static constexpr size_t kJobsToCompare = 8;

void Scheduler::classify(ArrayRef<LinalgOp> ops) {
  for (LinalgOp op : ops) {
    std::optional<Count> found = Count::match(op);
    if (!found)
      continue;
    Count *count = countOf[op] = &counts.emplace_back(*found);
    if (count->flags)
      for (Operation *compaction : getAccesses(count->flags))
        countOf[compaction] = count;
  }
  for (LinalgOp op : ops) {
    if (countOf.contains(op))
      absorbed.insert(findCounterFill(op));
    else if (Accumulation::matches(op) && !op->hasAttr(kCount))
      absorbed.insert(Accumulation::findFill(op));
  }
  // Counters share a fill, which a count that runs in order still needs.
  for (LinalgOp op : ops)
    if (op->hasAttr(kCount) && !countOf.contains(op) &&
        op.getNumDpsInits() != 0)
      absorbed.erase(findCounterFill(op));
}

void Scheduler::scheduleSelections(Host &host, SmallVectorImpl<LinalgOp> &ops) {
  SmallVector<Count *> counted;
  SmallVector<Compaction, 0> compactions;
  llvm::erase_if(ops, [&](LinalgOp op) {
    Count *count = countOf.lookup(op);
    if (count && count->op == op)
      counted.push_back(count);
    else if (count)
      compactions.push_back(*Compaction::match(op));
    return count != nullptr;
  });
  if (!counted.empty())
    scheduleCounts(host, counted);
  for (Count *count : counted)
    count->freeScratch(host);

  // A compaction that runs in order must stay before its consumers.
  SmallVector<LinalgOp> none;
  bool canFuse =
      llvm::none_of(ops, [](LinalgOp op) { return op->hasAttr(kCompaction); });
  DenseSet<Value> columns;
  for (const Compaction &compaction : compactions)
    columns.insert_range(llvm::map_range(compaction.columns, getRootBuffer));
  SmallVector<Writer, 0> writers;
  for (Compaction &compaction : compactions) {
    Writer writer = Writer::get(host, *countOf[compaction.op], compaction,
                                columns, canFuse ? ops : none);
    if (!writer.columns.empty() || !writer.consumers.empty())
      writers.push_back(std::move(writer));
  }
  if (!writers.empty())
    scheduleWriters(host, writers);
}

void Scheduler::scheduleBatch(SmallVector<LinalgOp> ops) {
  Operation *last = ops.back();
  Host selections(last, symbols);
  scheduleSelections(selections, ops);

  Host host(last, symbols);
  SmallVector<Job, 1> jobs;
  for (LinalgOp op : ops) {
    host.setLoc(op.getLoc());
    if (Accumulation::matches(op) && !op->hasAttr(kCount)) {
      Accumulation sums(op, host);
      if (sums.nest.getParallelCount() != 0)
        scheduleAccumulation(host, sums);
      continue;
    }
    Body body = Body::whole(op);
    Job job{LoopNest::get(op, body.getInputs(), host), body};
    if (job.nest.getCount() == 0)
      continue;
    if (op->hasAttr(kUnordered) && op.getNumDpsInits() == 0) {
      scheduleScatter(host, op, body);
    } else if (job.nest.numReductions != 0) {
      scheduleInOrder(host, job);
    } else {
      job.body.setSteps(job.nest.getInnerSteps(), host);
      auto absorbs = [&](Job &earlier) {
        return succeeded(earlier.absorb(job));
      };
      if (llvm::none_of(MutableArrayRef(jobs).take_back(kJobsToCompare),
                        absorbs))
        jobs.push_back(job);
    }
  }
  if (!jobs.empty())
    scheduleElementwise(host, jobs);
}

/// Flags, columns and counters that the kernels did without.
static void eraseUnusedBuffers(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa_and_present<memref::MemRefDialect>(op->getDialect()) &&
        op->getNumResults() != 0)
      ops.push_back(op);
  });
  for (Operation *op : llvm::reverse(ops)) {
    if (!wouldOpBeTriviallyDead(op) ||
        !llvm::all_of(op->getUsers(), llvm::IsaPred<memref::DeallocOp>))
      continue;
    for (Operation *free : llvm::to_vector(op->getUsers()))
      free->erase();
    op->erase();
  }
}

LogicalResult Scheduler::run(Operation *root) {
  SmallVector<LinalgOp> ops;
  root->walk<WalkOrder::PreOrder>([&](LinalgOp op) {
    ops.push_back(op);
    return WalkResult::skip();
  });
  // Each batch is scheduled at its last op. They are found while their ops are
  // still adjacent.
  SmallVector<SmallVector<LinalgOp>, 0> batches;
  for (ArrayRef<LinalgOp> rest = ops; !rest.empty();) {
    SmallVector<Operation *> batch = getBatch(rest.front());
    size_t size =
        llvm::all_of(batch, llvm::IsaPred<LinalgOp>) ? batch.size() : 1;
    batches.emplace_back(rest.take_front(size));
    rest = rest.drop_front(size);
  }

  for (LinalgOp op : ops) {
    Host host(op, symbols);
    if (failed(prepareForScheduling(op, host)))
      return failure();
  }
  classify(ops);
  for (SmallVector<LinalgOp> &batch : batches) {
    llvm::erase_if(batch, [&](LinalgOp op) { return absorbed.contains(op); });
    if (!batch.empty())
      scheduleBatch(batch);
  }
  for (LinalgOp op : ops)
    op->erase();
  eraseUnusedBuffers(root);
  sweepAfterIterations(root, symbols);
  return success();
}
