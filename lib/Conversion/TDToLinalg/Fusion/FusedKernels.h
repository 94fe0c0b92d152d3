//===- FusedKernels.h - The linalg ops for a stored result ------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_FUSEDKERNELS_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_FUSEDKERNELS_H

#include "Conversion/TDToLinalg/Fusion/FusedBody.h"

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

void copyTensor(FusionContext &context, Value tensor, const Strided &target);

/// The same in the order of the dimensions `along`, for which
/// `FusedBody::accumulate` carries a total of `kind` from one point to the
/// next.
void emitScan(FusionContext &context, const Strided &target, Type sumType,
              ArrayRef<int64_t> along,
              function_ref<Value(FusedBody &, const Point &)> element,
              arith::AtomicRMWKind kind = arith::AtomicRMWKind::addi);

/// Storage for the tensor that `op` gives.
Strided allocateResult(FusionContext &context, Operation *op,
                       const SymbolicLayout &layout);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_FUSEDKERNELS_H
