//===- Costs.h - What the accesses of a schedule cost -----------*- C++ -*-===//
//
// The unit is the time that memory takes for one sector. An instruction of a
// warp counts as four. The model ranks the schedules of one op; it predicts no
// time.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_COSTS_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_COSTS_H

#include "Codegen/GPU/Builder/RowAccess.h"

namespace mlir::td::cuda {

/// Of `count` instructions, each of which serves `lanes` elements of every
/// thread.
inline int64_t getInstructionCost(int64_t count, int64_t lanes) {
  constexpr int64_t kSectorsForInstruction = 4;
  return kCostElements * kSectorsForInstruction * count / (kWarpSize * lanes);
}

/// Of moving `operand` with `lanes` elements in each access. Where a wide
/// access is legal, a stride that is not known is 1.
inline int64_t getOperandCost(const Operand &operand, int64_t lanes,
                              bool isWide) {
  if (!operand.isMemory || operand.getInnerStride() == 0)
    return 0;
  constexpr int64_t kSector = GpuTarget::kSectorBytes;
  int64_t stride =
      std::clamp(operand.getInnerStride().getConstant().value_or(kSector),
                 -kSector, kSector);
  // Where each thread gathers its lanes, the threads are that much further
  // apart.
  int64_t bytes = operand.getBytes() * (isWide ? 1 : std::abs(stride) * lanes);
  return getInstructionCost(1, isWide ? lanes : 1) +
         kCostElements * std::min(bytes, kSector) / kSector;
}

/// Of all `operands`, as `access` moves them.
inline int64_t getOperandsCost(const RowAccess &access,
                               ArrayRef<Operand> operands) {
  int64_t cost = 0;
  for (const Operand &operand : operands)
    cost +=
        getOperandCost(operand, access.lanes,
                       access.lanes > 1 && !isRefuted(access.isWide(operand)));
  return cost;
}

/// Of finding the coordinates of each vector, by a division for each loop.
inline int64_t getLocatingCost(const LoopNest &nest, int64_t lanes) {
  return getInstructionCost(2 * std::ssize(nest.extents), lanes);
}

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_COSTS_H
