//===- Staging.h - Selections of what lies the other way --------*- C++ -*-===//
//
// A selection reads in row-major order, and would fetch a cache line for each
// element of a transposed tensor. So it gets a dense copy, which a schedule for
// transpositions writes.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_DIALECT_FUSION_STAGING_H
#define TENSORDIALECT_LIB_DIALECT_FUSION_STAGING_H

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"

namespace mlir::td {

/// Adds a `td.contiguous` where a selection reads such a tensor itself.
void stageSelections(Operation *root);
/// Whether a selection reads the result of `op`, and computing it in its
/// kernel would read such a tensor.
bool isStaged(Operation *op, LayoutAnalysis &analysis);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_DIALECT_FUSION_STAGING_H
