//===- DeviceValues.cpp - Host arithmetic, moved into kernels -------------===//

#include "Conversion/LinalgToGPU/DeviceValues.h"

#include "Conversion/Marks.h"
#include "Conversion/Schedule/KernelDialects.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include "TensorDialect/Support/Recursion.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

bool DeviceValues::isUsedBy(Operation *op) const {
  auto check = [&](Operation *nested) {
    return WalkResult(
        failure(llvm::any_of(nested->getOperands(), [&](Value operand) {
          return contains(operand);
        })));
  };
  return op->walk(check).wasInterrupted();
}

bool cuda::isReport(Operation *op) {
  auto branch = dyn_cast<scf::IfOp>(op);
  if (!branch || branch.elseBlock() || !isa<cf::AssertOp>(op->getNextNode()))
    return false;
  return llvm::all_of(*branch.thenBlock(), [](Operation &nested) {
    auto call = dyn_cast<func::CallOp>(nested);
    return call ? call.getCallee() == kReportValue
                : isMemoryEffectFree(&nested);
  });
}

KernelEditor::KernelEditor(gpu::LaunchFuncOp launch,
                           const DeviceValues &onDevice,
                           SymbolTableCollection &symbols, Operation *anchor)
    : function(symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(
          launch, launch.getKernel())),
      code(launch.getLoc()), launch(launch), onDevice(onDevice),
      host(launch, symbols) {
  code.setInsertionPoint(anchor ? anchor : &function.front().front());
}

Value KernelEditor::addParameter(Value value) {
  launch.getKernelOperandsMutable().append(value);
  function.setType(
      code.getFunctionType(launch.getKernelOperands().getTypes(), {}));
  return function.front().insertArgument(launch.getNumKernelOperands() - 1,
                                         value.getType(), code.getLoc());
}

Value KernelEditor::bringIn(Value value) {
  if (Value known = inKernel.lookupOrNull(value))
    return known;
  Operation *op = value.getDefiningOp();
  if (auto load = dyn_cast_or_null<memref::LoadOp>(op);
      load && onDevice.contains(value)) {
    Buffer counters = host.getBuffer(load.getMemref());
    Expr address = counters.getAddress();
    for (auto [index, stride] :
         llvm::zip_equal(load.getIndices(), counters.layout.strides))
      address = address + host.import(index) * stride * counters.elementBytes;
    Ptr counter =
        Ptr::fromAddress(code, code.wrap(addParameter(host.get(address))),
                         static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
    inKernel.map(value, Value(counter.loadVolatile(value.getType())));
  } else if (onDevice.contains(value) || matchPattern(value, m_Constant())) {
    for (Value operand : op->getOperands())
      recurse([&] { return bringIn(operand); });
    code.clone(*op, inKernel);
  } else {
    inKernel.map(value, addParameter(value));
  }
  return inKernel.lookup(value);
}

void KernelEditor::replaceParameters() {
  for (unsigned index = launch.getNumKernelOperands(); index-- > 0;) {
    Value value = launch.getKernelOperand(index);
    if (!onDevice.contains(value))
      continue;
    Value computed = bringIn(value);
    function.getArgument(index).replaceAllUsesWith(computed);
    function.front().eraseArgument(index);
    launch.getKernelOperandsMutable().erase(index);
  }
  function.setType(
      code.getFunctionType(launch.getKernelOperands().getTypes(), {}));
}
