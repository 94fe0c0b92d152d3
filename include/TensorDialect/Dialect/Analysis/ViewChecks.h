//===- ViewChecks.h - What upstream's views require -------------*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_ANALYSIS_VIEWCHECKS_H
#define TENSORDIALECT_DIALECT_ANALYSIS_VIEWCHECKS_H

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

namespace mlir::td {

/// The slice of `op` lies within `whole`.
void checkWindow(OffsetSizeAndStrideOpInterface op, Value whole,
                 LayoutAnalysis &analysis, Checks &checks);

/// For `extract_slice`, `expand_shape` and `reshape` of the tensor dialect, on
/// types that td has. Any other op has no check.
Checks checkUpstreamView(Operation *op, LayoutAnalysis &analysis);

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_ANALYSIS_VIEWCHECKS_H
