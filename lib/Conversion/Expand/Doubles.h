//===- Doubles.h - Elementary functions to the digits of f64 ----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_EXPAND_DOUBLES_H
#define TENSORDIALECT_LIB_CONVERSION_EXPAND_DOUBLES_H

#include "Conversion/Expand/Real.h"

namespace mlir::td {

/// What `op` gives for its first operand `x`, an f64. The value is null for an
/// op that is left to the C library.
Real emitDoubleFunction(Operation *op, Real x);

/// The same for the hyperbolic and the inverse functions alone. `x` may be an
/// f32, which is computed in f64 and rounded once.
Real emitComposedFunction(Operation *op, Real x);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_EXPAND_DOUBLES_H
