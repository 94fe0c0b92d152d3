//===- Families.h - The rules of each family of ops -------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FAMILIES_FAMILIES_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FAMILIES_FAMILIES_H

#include "Conversion/TDToLinalg/Fusion/Rules.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

namespace mlir::td {

/// Views, reshapes, tiles and copies.
void addMoveRules(LoweringRules &rules);
/// Gathers, scatters and running sums.
void addIndexingRules(LoweringRules &rules);
/// The ops that take a mask.
void addSelectionRules(LoweringRules &rules);
/// Searches and suppressions. A sort has two results, and `storeSort` returns
/// their buffers.
void addSortingRules(LoweringRules &rules);
std::pair<Value, Value> storeSort(FusionContext &context, SortOp op);
/// Totals, repeats and segments.
void addRaggedRules(LoweringRules &rules);
/// The ops of the tensor dialect.
void addTensorRules(LoweringRules &rules);
/// The ops of linalg, and those that are element-wise by their traits.
void addComputingRules(LoweringRules &rules);

/// An element of the first operand of `op`, as an `i64` that is checked to be a
/// count.
Value evaluateCount(FusedBody &body, Operation *op, const Point &point);
arith::AtomicRMWKind getAtomicKind(Combining combining, Type element);

/// The operands of `op` agree on the extent of each loop.
void checkLinalgOp(linalg::LinalgOp op, LayoutAnalysis &analysis,
                   Checks &checks);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FAMILIES_FAMILIES_H
