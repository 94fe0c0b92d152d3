//===- Schedules.h - Maps, reductions and scans on a GPU --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_SCHEDULES_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_SCHEDULES_H

#include "Codegen/GPU/Builder/RowAccess.h"
#include "Codegen/Loops/Contraction.h"
#include "Codegen/Patterns/Accumulation.h"
#include "Codegen/Patterns/RowStages.h"
#include "Codegen/Patterns/Transposition.h"

namespace mlir::td::cuda {

/// Each adds the candidates of its family, for one part of `kernel`. One of
/// those of the first always applies.
void addStreams(GpuKernelBuilder &kernel, const Computation &map,
                SmallVectorImpl<Candidate> &candidates);
void addStaged(GpuKernelBuilder &kernel, const Computation &map,
               SmallVectorImpl<Candidate> &candidates);
Candidate getInterleaved(GpuKernelBuilder &kernel, const Computation &map);

/// The block size that the staged schedules need for `map`; none if they cannot
/// apply.
std::optional<int64_t> getStagedBlockSize(const Computation &map);

/// Returns false for a scatter that stores, or whose points that collide lie
/// far apart.
bool scheduleUpdate(GpuHostBuilder &host, Operation *scatter);
Candidate getProduct(GpuKernelBuilder &kernel, const Contraction &product);
void scheduleReduce(GpuHostBuilder &host, const Accumulation &sums);
void scheduleRows(GpuHostBuilder &host, const RowNest &nest);
void scheduleScan(GpuHostBuilder &host, const Accumulation &sums);

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_LOOPS_SCHEDULES_H
