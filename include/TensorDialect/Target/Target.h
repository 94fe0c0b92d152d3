//===- Target.h - The machines that kernels are tuned for -------*- C++ -*-===//
//
// A module names its target, and may correct any of the numbers:
//
//   module attributes {td.gpu = {name = "sm_89", multiprocessors = 58}}
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_TARGET_TARGET_H
#define TENSORDIALECT_TARGET_TARGET_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

struct GpuTarget {
  /// These are the same from sm_70 on.
  static constexpr int64_t kWarpSize = 32;
  /// The widest access of a thread, and the least that memory transfers.
  static constexpr int64_t kVectorBytes = 16, kSectorBytes = 32;
  static constexpr int64_t kLineBytes = 128;

  /// 90 for sm_90.
  int64_t capability;
  /// Of a typical product. Grids that must match the device ask it at run time.
  int64_t multiprocessors;
  /// What one multiprocessor holds at a time.
  int64_t threads, sharedBytes;

  /// For a name such as `sm_90` or `sm_90a`. A chip that is not in the table
  /// counts as the one before it.
  static std::optional<GpuTarget> lookup(StringRef chip);
  /// Float sums are cut for this one on every GPU, so that all of them add in
  /// the same order.
  static GpuTarget getReference();
  /// What `td.gpu` on `module` describes; by default sm_80.
  static FailureOr<GpuTarget> get(ModuleOp module);

  /// The threads that fill the device, rounded down to a power of two.
  int64_t getFullThreads() const;
  /// So many blocks of `blockSize` for each multiprocessor are whole waves, at
  /// most of the occupancies that a kernel can have.
  int64_t getWaveBlocks(int64_t blockSize) const;
};

struct CpuTarget {
  /// A cache line, and the widest vector. LLVM splits it for narrower machines.
  static constexpr int64_t kVectorBytes = 64;
  /// Every machine has vectors this wide, and can store them around the caches.
  static constexpr int64_t kSmallVectorBytes = 16;
  /// A core gathers the stores that bypass the caches in a few buffers of a
  /// line each. So they pay for few outputs, in runs whose partial lines matter
  /// little.
  static constexpr int64_t kBypassOutputs = 4, kBypassRunBytes = 512;

  /// The data cache of one core, and the share of the last cache that one
  /// program can count on. The defaults describe the machine `generic`.
  int64_t nearCacheBytes = int64_t{32} << 10;
  int64_t farCacheBytes = int64_t{16} << 20;
  /// Of a register, for the schedules that must count theirs.
  int64_t vectorBytes = 32;

  /// Less work than this is not worth waking a thread for.
  int64_t getGrainBytes() const { return 4 * nearCacheBytes; }

  static CpuTarget getHost();
  /// What `td.cpu` on `module` describes; by default the host.
  static FailureOr<CpuTarget> get(ModuleOp module);
};

} // namespace mlir::td

#endif // TENSORDIALECT_TARGET_TARGET_H
