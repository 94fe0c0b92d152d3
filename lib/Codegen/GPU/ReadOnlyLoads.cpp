//===- ReadOnlyLoads.cpp - Loads of what a kernel does not write ----------===//
//
// Kernels get addresses as integers, so LLVM and ptxas must assume that any
// store may change what any load reads. This follows each buffer's address to
// its accesses, and marks the loads that can be `ld.global.nc`. Those may be
// issued ahead of stores, and leave loops.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/GPU/Finishing.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

/// Whether `op` keeps no more of an address than its alignment.
static bool dropsAddress(Operation *op) {
  constexpr uint64_t kPage = 4096;
  APInt mask;
  return isa<arith::CmpIOp>(op) ||
         (isa<arith::AndIOp, arith::RemUIOp, arith::RemSIOp>(op) &&
          matchPattern(op->getOperand(1), m_ConstantInt(&mask)) &&
          mask.ule(kPage));
}

namespace {
class AddressTracer {
public:
  AddressTracer(const DenseSet<Operation *> &usersOwn,
                SymbolTableCollection &symbols)
      : usersOwn(usersOwn), symbols(symbols) {}

  /// Whatever is computed from the `address` counts as one in `root`.
  void trace(Value address, Value root) {
    llvm::SetVector<Value> reached;
    reached.insert(address);
    for (size_t next = 0; next < reached.size(); ++next)
      for (OpOperand &use : Value(reached[next]).getUses())
        follow(use, root, reached);
  }

  void mark() const {
    for (const auto &[op, roots] : loads) {
      Operation *kernel = op->getParentOfType<gpu::GPUFuncOp>();
      auto found = written.find(kernel);
      auto isWritten = [&](Value root) {
        return found != written.end() &&
               !llvm::all_of(found->second, [&](Value other) {
                 return areApart(root, other);
               });
      };
      if (llvm::none_of(roots, isWritten))
        cast<LLVM::LoadOp>(op).setInvariant(true);
    }
  }

private:
  void follow(OpOperand &use, Value root, llvm::SetVector<Value> &reached) {
    Operation *op = use.getOwner();
    if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op)) {
      auto kernel = symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(
          launch, launch.getKernel());
      if (!kernel || usersOwn.contains(kernel))
        return;
      for (auto [given, parameter] :
           llvm::zip(launch.getKernelOperands(), kernel.getArguments()))
        if (given == use.get())
          reached.insert(parameter);
    } else if (auto load = dyn_cast<LLVM::LoadOp>(op)) {
      if (!load.getVolatile_() && isGlobal(load.getAddr()))
        loads[op].push_back(root);
    } else if (isa<LLVM::StoreOp, LLVM::AtomicRMWOp, LLVM::AtomicCmpXchgOp>(
                   op)) {
      if (isGlobal(use.get()))
        written[op->getParentOfType<gpu::GPUFuncOp>()].insert(root);
    } else if (!isa<LLVM::CallOp>(op) && !dropsAddress(op)) {
      if (op->hasTrait<OpTrait::IsTerminator>())
        op = op->getParentOp();
      reached.insert_range(op->getResults());
      for (Region &region : op->getRegions())
        if (isa<RegionBranchOpInterface>(op) && !region.empty())
          reached.insert_range(region.getArguments());
    }
  }

  static bool isGlobal(Value value) {
    auto type = dyn_cast<LLVM::LLVMPointerType>(value.getType());
    return type && type.getAddressSpace() == NVVM::NVVMMemorySpace::Global;
  }

  const DenseSet<Operation *> &usersOwn;
  SymbolTableCollection &symbols;
  DenseMap<Operation *, SmallVector<Value, 1>> loads;
  /// By kernel.
  DenseMap<Operation *, DenseSet<Value>> written;
};
} // namespace

void cuda::markReadOnlyLoads(ModuleOp module,
                             const DenseSet<Operation *> &usersOwn,
                             SymbolTableCollection &symbols) {
  AddressTracer tracer(usersOwn, symbols);
  module.walk([&](memref::ExtractAlignedPointerAsIndexOp address) {
    if (!address->getParentOfType<gpu::GPUModuleOp>())
      tracer.trace(address, getRootBuffer(address.getSource()));
  });
  tracer.mark();
}
