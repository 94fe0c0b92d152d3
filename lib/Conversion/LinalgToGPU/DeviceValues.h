//===- DeviceValues.h - Host arithmetic, moved into kernels -----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_DEVICEVALUES_H
#define TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_DEVICEVALUES_H

#include "Conversion/LinalgToGPU/GpuKernel.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::td::cuda {

/// The values of the host code that follow from loads of counts. A kernel that
/// computes them itself can be launched before those loads.
class DeviceValues {
public:
  void addCount(Operation *load) { values.insert(load->getResult(0)); }
  /// Whether `op`, or one within it, uses such a value.
  bool isUsedBy(Operation *op) const;
  void addResultsOf(Operation *op) { values.insert_range(op->getResults()); }
  bool contains(Value value) const { return values.contains(value); }

private:
  DenseSet<Value> values;
};

/// Whether `op` is the branch before a check that passes on the numbers for its
/// message.
bool isReport(Operation *op);

/// Changes a finished kernel, and its launch.
class KernelEditor {
public:
  /// New code goes to the kernel's start, or before `anchor`.
  KernelEditor(gpu::LaunchFuncOp launch, const DeviceValues &onDevice,
               SymbolTableCollection &symbols, Operation *anchor = nullptr);

  /// A value of the host, in the kernel.
  Value bringIn(Value value);
  /// Computes in the kernel each parameter that the host cannot.
  void replaceParameters();

  gpu::GPUFuncOp function;
  Code code;

private:
  Value addParameter(Value value);

  gpu::LaunchFuncOp launch;
  const DeviceValues &onDevice;
  Host host;
  IRMapping inKernel;
};

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_DEVICEVALUES_H
