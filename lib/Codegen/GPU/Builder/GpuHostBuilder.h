//===- GpuHostBuilder.h - The code around a GPU's kernels -------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_BUILDER_GPUHOSTBUILDER_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_BUILDER_GPUHOSTBUILDER_H

#include "Codegen/Builder/HostBuilder.h"
#include "Codegen/Schedule/Choice.h"
#include "TensorDialect/Target/Target.h"

namespace mlir::td::cuda {

inline constexpr int64_t kVectorBytes = GpuTarget::kVectorBytes,
                         kWarpSize = GpuTarget::kWarpSize;
inline constexpr int64_t kBlockSize = 256;
/// One block scans the counts of so many.
inline constexpr int64_t kMaxWholeWaves = 4096;

inline Schedule getSchedule(StringRef name, Operation *op) {
  return {Processor::Gpu, name, op};
}

/// The values that follow from a `tdk.size` with no wait between. Only kernels
/// can compute them.
class DeviceValues {
public:
  bool contains(Value value);
  /// Whether `op`, or one within it, uses such a value.
  bool isUsedBy(Operation *op);
  /// A host value that is at least `size`; null if there is none.
  Value emitBound(HostBuilder &host, Value size);

private:
  DenseMap<Value, bool> known;
};

class GpuHostBuilder final : public HostBuilder {
public:
  GpuHostBuilder(Operation *op, SymbolTableCollection &symbols,
                 const GpuTarget &target, DeviceValues &onDevice)
      : HostBuilder(op, symbols), target(target), onDevice(onDevice) {}

  /// For a `count` on the device, as much as it can be.
  Value allocate(Expr count, unsigned bits) override;
  /// A grid of whole waves on the device of the call, as an index.
  Value getWholeWaves();

  const GpuTarget &target;
  DeviceValues &onDevice;
  /// Whether only the kernels know how many blocks have work. The launched
  /// blocks then loop over those, of which there are none unless `guard` holds.
  bool isGridOnDevice = false;
  Value guard;
  /// Set if scratch memory has had no bound.
  bool hasFailed = false;
};

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_BUILDER_GPUHOSTBUILDER_H
