//===- Bounded.cpp - Host code that never learns a count ------------------===//
//
// What follows from a bounded size stays on the device:
//
//   - an allocation gets the largest size that it can need;
//   - the checks go to one kernel for each block;
//   - the launches after a check run only if it holds.
//
// Each kernel then computes its own parameters and its true number of blocks.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Waits/Waits.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// An op that hands `buffer` on with its sizes. Once it has grown, they would
/// be taken for the true ones.
static Operation *findExit(Value buffer) {
  for (Operation *user : buffer.getUsers()) {
    if (isa<memref::CastOp>(user)) {
      if (Operation *exit = findExit(user->getResult(0)))
        return exit;
    } else if (user->hasTrait<OpTrait::IsTerminator>() ||
               isa<CallOpInterface, RegionBranchOpInterface, arith::SelectOp>(
                   user)) {
      return user;
    }
  }
  return nullptr;
}

static LogicalResult refuse(Operation *op) {
  return op->emitOpError(
      "needs a count on the host, but bounded mode keeps counts on the device");
}

namespace {
class BoundedRewriter {
public:
  explicit BoundedRewriter(SymbolTableCollection &symbols) : symbols(symbols) {}

  /// `guards` are the checks so far that only the device can test.
  LogicalResult rewrite(Block &block, SmallVector<Value> guards) {
    SmallVector<Operation *> checks;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      auto check = dyn_cast<tdk::CheckOp>(op);
      if (!check) {
        if (failed(rewrite(op, guards)))
          return failure();
      } else if (!onDevice.contains(check.getCondition())) {
        check.dropValues([&](Value value) { return onDevice.contains(value); });
      } else {
        checks.push_back(op);
        if (!check.getContinues())
          guards.push_back(check.getCondition());
      }
    }
    if (checks.empty())
      return success();
    // An early check names the cause of what fails later. But a compaction may
    // be what finds its count.
    tdk::GroupOp group = tdk::createGroup(checks);
    if (block.walk([](tdk::CompactOp) { return WalkResult::interrupt(); })
            .wasInterrupted())
      group->moveBefore(block.getTerminator());
    return success();
  }

private:
  LogicalResult grow(memref::AllocOp allocation) {
    if (Operation *exit = findExit(allocation))
      return refuse(exit);
    HostBuilder host(allocation, symbols);
    SmallVector<Value> bounds;
    for (Value size : allocation.getDynamicSizes())
      if (!bounds.emplace_back(onDevice.emitBound(host, size)))
        return refuse(allocation);
    growAllocation(allocation, bounds, symbols);
    return success();
  }

  LogicalResult rewrite(Operation *op, ArrayRef<Value> guards) {
    if (isa<tdk::GroupOp>(op) || tdk::isKernelOp(op)) {
      guardLaunch(op, guards);
      return success();
    }
    if (isa<tdk::WaitOp>(op) ||
        llvm::none_of(op->getOperands(),
                      [&](Value value) { return onDevice.contains(value); })) {
      for (Region &region : op->getRegions())
        for (Block &block : region)
          if (failed(rewrite(block, llvm::to_vector(guards))))
            return failure();
      return success();
    }
    if (auto allocation = dyn_cast<memref::AllocOp>(op))
      return grow(allocation);
    bool isArithmetic =
        llvm::none_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>);
    if (!isMemoryEffectFree(op) || op->getNumRegions() != 0 ||
        op->hasTrait<OpTrait::IsTerminator>() ||
        !(isArithmetic || op->use_empty() || isa<ViewLikeOpInterface>(op)))
      return refuse(op);
    return success();
  }

  SymbolTableCollection &symbols;
  DeviceValues onDevice;
};
} // namespace

LogicalResult cuda::keepSizesOnDevice(func::FuncOp function,
                                      SymbolTableCollection &symbols) {
  // Sizes come from the views, before the allocations grow.
  function.walk([&](memref::DimOp query) {
    HostBuilder host(query, symbols);
    Expr size = host.import(query.getResult());
    if (!size.getAtom() || size.getAtom()->value != query.getResult())
      query.replaceAllUsesWith(host.toIndex(host.get(size)));
  });
  BoundedRewriter rewriter(symbols);
  for (Block &block : function.getBody())
    if (failed(rewriter.rewrite(block, {})))
      return failure();
  return success();
}
