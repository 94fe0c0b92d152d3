//===- Results.cpp - Telling the runtime about results --------------------===//

#include "Conversion/Bufferize/Results.h"

#include "Codegen/Builder/HostBuilder.h"
#include "Dialect/IR/SignatureAttrs.h"
#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "TensorDialect/Kernel/KernelOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

/// The numbers that follow from what the host loads, and the buffers of such
/// sizes.
static DenseSet<Value> findDataDependent(func::FuncOp function) {
  DenseSet<Value> found;
  function.walk([&](Operation *op) {
    auto isFound = [&](Value value) { return found.contains(value); };
    bool depends = isa<memref::LoadOp, tdk::SizeOp, func::CallOp>(op) ||
                   llvm::any_of(op->getOperands(), isFound);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (!block.empty())
          depends |= llvm::any_of(block.back().getOperands(), isFound);
    if (depends && !isa<linalg::LinalgOp>(op))
      found.insert_range(op->getResults());
  });
  return found;
}

static void markAllocation(HostBuilder &host, OpOperand &result,
                           const DenseSet<Value> &dependent,
                           func::FuncOp function, SignatureAttrs &attrs) {
  Exprs sizes = host.getBuffer(result.get()).layout.sizes;
  if (llvm::any_of(sizes, [&](Expr size) {
        return hasLeaf(size, [&](const Atom &leaf) {
          return dependent.contains(leaf.value);
        });
      }))
    attrs.results[result.getOperandNumber()].set(td::abi::kDataDependent,
                                                 host.getUnitAttr());

  auto allocation =
      getRootBuffer(result.get()).getDefiningOp<memref::AllocOp>();
  if (!allocation || allocation->getBlock() != &function.front() ||
      allocation->hasAttr(kResult))
    return;
  Exprs own = host.getBuffer(allocation).layout.sizes;
  // An allocator is asked for no more than the result's own bytes.
  if (isProved(isLess(productOf(sizes), productOf(own))))
    return;
  SmallVector<int64_t> mark = {result.getOperandNumber()};
  for (Expr size : sizes) {
    int64_t dim = llvm::find(own, size) - own.begin();
    if (!size.isConstant() && dim == std::ssize(own))
      return;
    mark.push_back(size.getConstant().value_or(-1 - dim));
  }
  allocation->setAttr(kResult, host.getDenseI64ArrayAttr(mark));
}

void td::markResults(ModuleOp module) {
  DenseSet<Attribute> called;
  module.walk([&](func::CallOp call) {
    called.insert(call.getCalleeAttr().getAttr());
  });
  SymbolTableCollection symbols;
  SmallVector<func::FuncOp> functions;
  module.walk([&](func::FuncOp function) { functions.push_back(function); });
  for (func::FuncOp function : functions) {
    if (!function.getBody().hasOneBlock() ||
        called.contains(function.getNameAttr()))
      continue;
    Operation *exit = function.front().getTerminator();
    DenseSet<Value> dependent = findDataDependent(function);
    HostBuilder host(exit, symbols);
    SignatureAttrs attrs(function);
    for (OpOperand &result : exit->getOpOperands())
      if (auto type = dyn_cast<MemRefType>(result.get().getType());
          type && type.isStrided())
        markAllocation(host, result, dependent, function, attrs);
  }
}
