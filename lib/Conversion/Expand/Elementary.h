//===- Elementary.h - Exponentials, logarithms and sines --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_EXPAND_ELEMENTARY_H
#define TENSORDIALECT_LIB_CONVERSION_EXPAND_ELEMENTARY_H

#include "mlir/IR/Operation.h"

namespace mlir::td {

/// Replaces the elementary functions of `f32` and `f64` under `root` by
/// arithmetic, which works on whole vectors.
void expandElementaryFunctions(Operation *root);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_EXPAND_ELEMENTARY_H
