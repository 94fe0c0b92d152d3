//===- GpuKernel.h - A gpu.func and its launch ------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_GPUKERNEL_H
#define TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_GPUKERNEL_H

#include "Conversion/Schedule/Kernel.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::td::cuda {

/// The widest access of a thread.
inline constexpr int64_t kVectorBytes = 16;
inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kBlockSize = 256;

/// Finds or makes the `gpu.module` for the kernels of a host module.
class KernelModules {
public:
  SymbolTable &getFor(Host &host);

private:
  SymbolTableCollection symbols;
  DenseMap<Operation *, gpu::GPUModuleOp> modules;
};

/// One way for a kernel to do its work.
struct Variant {
  /// When it applies.
  Expr condition;
  Expr blocks;
  std::function<void()> emit;
};

/// The grid has one dimension, since the other two are short.
class GpuKernel final : public Kernel {
public:
  GpuKernel(Host &host, KernelModules &modules, StringRef name,
            int64_t blockSize = kBlockSize);

  /// Left alone, ptxas spills a little rather than lose some occupancy. This
  /// lets it use up to 128 registers a thread.
  void allowMoreRegisters();
  /// Shared memory, aligned for vectors.
  Ptr allocateShared(int64_t bytes);
  void barrier();
  /// The conditions of the warp's lanes, as 32 bits.
  Int ballot(Int condition);

  struct Scan {
    Int before, total;
  };
  /// Sums `value` over the block. `scratch` has 8 bytes for each warp, and is
  /// in use until the next barrier.
  Scan scanBlock(Int value, Ptr scratch);

  /// Ends the kernel, and launches it unless `blocks` is 0.
  void launch(Expr blocks);
  /// The same for several parts, each of which gets a range of the blocks.
  void launchAll(ArrayRef<Variant> parts);
  /// The first variant that applies. The host chooses, so all threads take the
  /// same branch.
  Variant chooseFirst(ArrayRef<Variant> variants);

  Int loadConsecutive(Ptr first, int64_t lanes, const Buffer &buffer,
                      Value mask) override;

  const int64_t blockSize;
  /// Both have 32 bits.
  Int thread, block;

private:
  Value addParameter(Value hostValue) override;
  Int shuffleUp(Int value, int64_t distance);

  gpu::GPUFuncOp function;
  SmallVector<Value> hostValues;
};

/// The width of the indices that count up to `count`.
struct IndexWidth {
  unsigned bits;
  /// When that is wide enough.
  Expr suffices;

  /// 32 bits, unless it is certain that they are too few.
  static IndexWidth get(Expr count);
};

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_GPUKERNEL_H
