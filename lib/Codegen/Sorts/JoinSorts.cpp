//===- JoinSorts.cpp - A sort joins the launch that uses it ---------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/Sorts/Sort.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::td {
#define GEN_PASS_DEF_JOINSORTSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

static void joinNextLaunch(tdk::SortOp sort, SymbolTableCollection &symbols) {
  SmallVector<Operation *> frees;
  Operation *next = sort->getNextNode();
  for (; next && !isa<tdk::GroupOp>(next) && !tdk::isKernelOp(next);
       next = next->getNextNode()) {
    if (isa<memref::DeallocOp>(next))
      frees.push_back(next);
    else if (!isa<memref::AllocOp, tdk::CheckOp>(next) &&
             !(isMemoryEffectFree(next) && next->getNumRegions() == 0))
      return;
  }
  if (!next || sort != tdk::getLaunch(sort))
    return;
  SmallVector<Operation *> ops = tdk::getMembers(next), others = ops;
  if (!llvm::all_of(ops, llvm::IsaPred<linalg::LinalgOp>))
    return;
  HostBuilder host(next, symbols);
  ops.insert(ops.begin(), sort);
  if (Sort(sort, others, host).consumers.empty() ||
      !tdk::findGroupObstacle(ops).empty())
    return;
  bool wasGroup = isa<tdk::GroupOp>(next);
  tdk::GroupOp group =
      wasGroup ? cast<tdk::GroupOp>(next) : tdk::createGroup(next);
  sort->moveBefore(&group.getBody()->front());
  for (Operation *free : frees)
    free->moveAfter(group);
}

namespace {
struct JoinSorts : td::impl::JoinSortsPassBase<JoinSorts> {
  void runOnOperation() override {
    // Its launches are settled.
    if (getOperation()->hasAttr(tdk::TDKDialect::kWaitsPlaced))
      return;
    SmallVector<tdk::SortOp> sorts;
    getOperation().walk([&](tdk::SortOp sort) { sorts.push_back(sort); });
    SymbolTableCollection symbols;
    for (tdk::SortOp sort : sorts)
      joinNextLaunch(sort, symbols);
  }
};
} // namespace
