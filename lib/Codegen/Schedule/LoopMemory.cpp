//===- LoopMemory.cpp - Freeing what an iteration leaves behind -----------===//

#include "Codegen/Schedule/LoopMemory.h"

#include "Codegen/Builder/KernelBuilder.h"
#include "Codegen/Builder/RuntimeCalls.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;

static bool mayLeaveMemory(Operation *op, SymbolTableCollection &symbols) {
  if (isa<memref::AllocOp>(op))
    return llvm::none_of(op->getUsers(), llvm::IsaPred<memref::DeallocOp>);
  auto call = dyn_cast<func::CallOp>(op);
  auto callee = call ? symbols.lookupNearestSymbolFrom<func::FuncOp>(
                           call, call.getCalleeAttr())
                     : nullptr;
  return callee && !callee.isExternal();
}

static void addSweep(Operation *loop, SymbolTableCollection &symbols) {
  HostBuilder host(loop, symbols);
  Value mark = host.call(Export::Mark, {}, host.getI64Type());
  Operation *repeat = loop->getRegions().back().front().getTerminator();
  host.setInsertionPoint(repeat);
  for (Value carried : repeat->getOperands()) {
    if (!isa<BaseMemRefType>(carried.getType()))
      continue;
    Value start = memref::ExtractAlignedPointerAsIndexOp::create(host, carried);
    host.call(Export::Retain,
              {arith::IndexCastOp::create(host, host.getI64Type(), start)});
  }
  host.call(Export::Sweep, mark);
}

void td::sweepAfterIterations(Operation *root, SymbolTableCollection &symbols) {
  DenseSet<Operation *> seen;
  SmallVector<Operation *> loops;
  root->walk([&](Operation *op) {
    if (!mayLeaveMemory(op, symbols) || op->getParentOfType<gpu::GPUModuleOp>())
      return;
    while ((op = op->getParentOp()) && seen.insert(op).second)
      if (isa<scf::ForOp, scf::WhileOp>(op))
        loops.push_back(op);
  });
  for (Operation *loop : loops)
    addSweep(loop, symbols);
}
