//===- FusedKernels.h - The linalg ops for a stored result ------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSEDKERNELS_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSEDKERNELS_H

#include "Conversion/TDToLinalg/FusedBody.h"

namespace mlir::td {

/// Calls `build` until it needs no other loops for `sizes`; then `finish`, once
/// for each piece, with the value that `build` gave.
void forEachPiece(FusionContext &context, const Exprs &sizes,
                  FusedBody::Freedom freedom,
                  function_ref<Value(FusedBody &)> build,
                  function_ref<void(FusedBody &, Value)> finish);

/// Stores what `element` gives for each point of `target`.
void emitFusedCopy(FusionContext &context, const Strided &target,
                   function_ref<Value(FusedBody &, const Point &)> element);

/// Stores the result of `op` in `target`, which is row-major. `scan` is the
/// `td.cumsum` that its kernel computes, or null.
void emitFusedResult(FusionContext &context, Operation *op, CumsumOp scan,
                     const Strided &target);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSEDKERNELS_H
