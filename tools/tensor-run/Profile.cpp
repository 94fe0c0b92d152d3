//===- Profile.cpp - The table of --profile -------------------------------===//

#include "tensor-run/Profile.h"

#include "Common/Process.h"
#include "TensorDialect/Conversion/CudaToolkit.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::td;

static double divideCounts(uint64_t a, uint64_t b) {
  return b == 0 ? 0 : static_cast<double>(a) / static_cast<double>(b);
}

/// The share of its warps that a multiprocessor of sm_90 can hold.
static double getOccupancy(const KernelResources &used, uint64_t threads) {
  constexpr uint64_t kMaxWarps = 64, kMaxBlocks = 32, kWarpThreads = 32;
  // Each of four partitions has its own registers, and deals them to warps.
  constexpr uint64_t kPartitions = 4, kRegisters = 16384, kRegisterUnit = 256;
  constexpr uint64_t kShared = 228 << 10, kReserved = 1024, kSharedUnit = 128;
  uint64_t warps = llvm::divideCeil(threads, kWarpThreads);
  uint64_t registers = llvm::alignTo(
      std::max<uint64_t>(used.registers, 1) * kWarpThreads, kRegisterUnit);
  uint64_t blocks = std::min(
      {kMaxBlocks, kMaxWarps / warps,
       kRegisters / registers * kPartitions / warps,
       kShared / llvm::alignTo(used.sharedBytes + kReserved, kSharedUnit)});
  return divideCounts(blocks * warps, kMaxWarps);
}

LogicalResult td::printProfile(ArrayRef<LaunchProfile> launches,
                               StringRef chip) {
  constexpr const char *kRow = "{0,-16} {1,7} {2,10} {3,10} {4,6} {5,8} {6,10} "
                               "{7,9} {8,7} {9,6} {10,9}\n";
  llvm::outs() << llvm::formatv(kRow, "kernel", "blocks", "requested", "needed",
                                "ratio", "conflict", "instr/byte", "registers",
                                "spilled", "shared", "occupancy");
  DenseMap<const std::string *, llvm::StringMap<KernelResources>> modules;
  for (const LaunchProfile &launch : launches) {
    auto [module, isNew] = modules.try_emplace(launch.ptx.get());
    if (isNew)
      if (llvm::Error error =
              findResources(*launch.ptx, chip).moveInto(module->second))
        return reportError(toString(std::move(error)));
    KernelResources used = module->second.lookup(launch.kernel);
    llvm::outs() << llvm::formatv(
        kRow, launch.kernel, launch.blocks, launch.requestedSectors,
        launch.neededSectors,
        llvm::formatv("{0:f3}", divideCounts(launch.requestedSectors,
                                             launch.neededSectors)),
        launch.worstConflict,
        llvm::formatv("{0:f4}",
                      divideCounts(launch.instructions,
                                   launch.neededSectors * kSectorBytes)),
        used.registers, used.spilledBytes, used.sharedBytes,
        llvm::formatv("{0:p0}", getOccupancy(used, launch.threadsPerBlock)));
  }
  return success();
}
