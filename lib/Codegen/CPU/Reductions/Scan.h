//===- Scan.h - The running totals of a tile --------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_CPU_REDUCTIONS_SCAN_H
#define TENSORDIALECT_LIB_CODEGEN_CPU_REDUCTIONS_SCAN_H

#include "Codegen/CPU/Loops/Sweep.h"
#include "Codegen/Patterns/Accumulation.h"

namespace mlir::td::cpu {

/// From the point `at`: `count` points of one row, or as many whole rows, which
/// are `row`. Each row has one of the `totals`. Only the additions are scalar.
void scanRows(TaskBuilder &task, const Accumulation &sums, const Vals &at,
              Val count, const ShortLoops &row, Ptr totals);
/// One step of `count` rows that lie side by side.
void scanColumns(TaskBuilder &task, const Accumulation &sums, const Vals &at,
                 Val count, Ptr totals);

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CODEGEN_CPU_REDUCTIONS_SCAN_H
