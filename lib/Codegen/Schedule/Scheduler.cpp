//===- Scheduler.cpp - From the ops of each launch to kernels -------------===//

#include "Codegen/Schedule/Scheduler.h"

#include "Codegen/Linalg/Linalg.h"
#include "Codegen/Schedule/Catalog.h"
#include "Codegen/Schedule/LoopMemory.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

/// A map is compared with so many before it, so that the time stays linear.
static constexpr size_t kMergeWindow = 8;

Count &Scheduler::getCount(tdk::CountOp op) {
  return counts.try_emplace(op, op).first->second;
}

static void addLinalgOp(Operation *op, HostBuilder &host, LaunchGroup &group) {
  Payload body = Payload::whole(op);
  Computation added{LoopNest::get(op, body.getInputs(), host), body, op};
  if (added.nest.getCount() == 0)
    return;
  if (added.nest.numReductions != 0)
    return group.serial.push_back(added);
  added.body.setSteps(added.nest.getInnerSteps(), host);
  group.pieces.push_back(added);
  auto absorbs = [&](Computation &earlier) {
    return succeeded(earlier.absorb(added));
  };
  if (llvm::none_of(MutableArrayRef(group.maps).take_back(kMergeWindow),
                    absorbs))
    group.maps.push_back(added);
}

LaunchGroup Scheduler::analyze(Operation *launch, HostBuilder &host) {
  LaunchGroup group;
  SmallVector<Operation *> ops = tdk::getMembers(launch);
  for (auto compaction : llvm::to_vector(
           llvm::make_filter_range(ops, llvm::IsaPred<tdk::CompactOp>))) {
    auto op = cast<tdk::CompactOp>(compaction);
    Writer writer = Writer::get(host, getCount(op.getCountOp()), op, ops);
    if (!writer.isEmpty() || writer.count->isDeferred())
      group.writers.push_back(std::move(writer));
  }
  for (Operation *op : SmallVector(ops))
    if (auto sort = dyn_cast<tdk::SortOp>(op))
      group.sorts.emplace_back(sort, ops, host);
  for (Operation *op : ops) {
    if (auto count = dyn_cast<tdk::CountOp>(op))
      group.counts.push_back(&getCount(count));
    else if (auto scatter = dyn_cast<tdk::ScatterOp>(op))
      group.scatters.push_back(scatter);
    else if (auto check = dyn_cast<tdk::CheckOp>(op))
      group.checks.push_back(check);
    else if (auto suppression = dyn_cast<tdk::SuppressOp>(op))
      group.suppressions.emplace_back(suppression, host);
    else if (auto rows = dyn_cast<tdk::RowsOp>(op))
      group.rows.emplace_back(rows, host);
    else if (isa<tdk::ReduceOp, tdk::ScanOp>(op))
      group.accumulations.emplace_back(op, host,
                                       hasDevice() ? Combiner::Form::Wide
                                                   : Combiner::Form::Ordered);
    else if (!isa<tdk::CompactOp, tdk::SortOp>(op))
      addLinalgOp(op, host, group);
  }
  llvm::erase_if(group.accumulations, [](const Accumulation &sums) {
    return sums.nest.getParallelCount() == 0;
  });
  llvm::erase_if(group.sorts,
                 [](const Sort &sort) { return sort.rows * sort.take == 0; });
  llvm::erase_if(group.rows, [](const RowNest &rows) {
    return rows.getParallelCount() == 0;
  });
  llvm::erase_if(group.scatters, [&](tdk::ScatterOp op) {
    return productOf(getExtents(op.getOperation(), host)) == 0;
  });
  return group;
}

/// The flags and columns that the kernels did without, and the arithmetic that
/// they do themselves.
static void eraseUnused(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() != 0 && op->getNumRegions() == 0)
      ops.push_back(op);
    return isa<gpu::GPUModuleOp, LLVM::LLVMFuncOp>(op) ? WalkResult::skip()
                                                       : WalkResult::advance();
  });
  for (Operation *op : llvm::reverse(ops)) {
    if (!llvm::all_of(op->getUsers(), llvm::IsaPred<memref::DeallocOp>) ||
        !wouldOpBeTriviallyDead(op))
      continue;
    for (Operation *free : llvm::to_vector(op->getUsers()))
      free->erase();
    op->erase();
  }
}

LogicalResult Scheduler::replaceSizes(ModuleOp module) {
  auto load = [](Operation *op, tdk::SizeOp size) {
    OpBuilder b(op);
    op->replaceAllUsesWith(memref::LoadOp::create(
        b, size.getLoc(), size.getCounters(), size.getIndices()));
    op->erase();
  };
  module.walk([&](Operation *op) {
    if (auto wait = dyn_cast<tdk::WaitOp>(op)) {
      load(op, wait.getSize().getDefiningOp<tdk::SizeOp>());
    } else if (auto note = dyn_cast<tdk::OversizedOp>(op)) {
      HostBuilder host(note.getAllocOp(), symbols);
      host.call(Export::SetProvisional,
                Value(host.wrap(note.getCondition()).to(64)));
      op->erase();
    }
  });
  eraseUnused(module);
  WalkResult result = module.walk([&](tdk::SizeOp size) -> WalkResult {
    if (hasDevice())
      return size.emitOpError(
          "is needed on the host, which does not wait for it");
    load(size, size);
    return success();
  });
  return failure(result.wasInterrupted());
}

LogicalResult Scheduler::prepare(ModuleOp module) {
  convertLinalgToKernels(module);
  return failure(failed(verifyScheduleAttributes(module)) ||
                 failed(verifyKernelOps(module)));
}

LogicalResult Scheduler::run(ModuleOp module) {
  SmallVector<Operation *> launches;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<tdk::GroupOp>(op) && !tdk::isKernelOp(op))
      return WalkResult::advance();
    launches.push_back(op);
    return WalkResult::skip();
  });
  for (Operation *launch : launches)
    if (failed(schedule(launch)))
      return failure();
  for (Operation *launch : launches)
    launch->erase();
  if (failed(replaceSizes(module)))
    return failure();
  sweepAfterIterations(module, symbols);
  module.walk([](Operation *op) {
    for (StringRef name : {TDDialect::kSchedule, TDDialect::kGpu,
                           TDDialect::kCpu, tdk::TDKDialect::kWaitsPlaced})
      op->removeDiscardableAttr(name);
  });
  return success();
}
