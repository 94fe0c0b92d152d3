//===- Passes.h - Passes within the td dialect ------------------*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_TRANSFORMS_PASSES_H
#define TENSORDIALECT_DIALECT_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::td {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"

namespace abi {
/// On a result that `--td-bound` has padded, and as a list on its entry point.
inline constexpr StringLiteral kTrueSizes = "abi.true_sizes";
/// On the `tensor.insert_slice` that pads it, which needs no check.
inline constexpr StringLiteral kFits = "abi.fits";
} // namespace abi

/// What the passes of the same names do, for everything under `root`.
LogicalResult resolveAliasing(Operation *root);
void eliminateContiguous(Operation *root, bool explainsKept = true);

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_TRANSFORMS_PASSES_H
