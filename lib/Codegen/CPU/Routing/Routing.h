//===- Routing.h - Sorts, repeats and shared scatters -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_CPU_ROUTING_ROUTING_H
#define TENSORDIALECT_LIB_CODEGEN_CPU_ROUTING_ROUTING_H

#include "Codegen/CPU/Loops/Schedules.h"
#include "Codegen/Patterns/Update.h"
#include "Codegen/Sorts/Sort.h"
#include "Codegen/Sorts/Suppression.h"

namespace mlir::td::cpu {

Candidate getRuns(CpuHostBuilder &host, const Computation &map);
Candidate getSort(CpuHostBuilder &host, const Sort &sort);
Candidate getSuppression(CpuHostBuilder &host, const Suppression &work);
/// The candidates for a scatter whose points that may collide are many.
void addSharedScatters(CpuHostBuilder &host, const Computation &scatter,
                       SmallVectorImpl<Candidate> &candidates);

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CODEGEN_CPU_ROUTING_ROUTING_H
