//===- Passes.h - The steps from td to LLVM and PTX -------------*- C++ -*-===//

#ifndef TENSORDIALECT_CONVERSION_PASSES_H
#define TENSORDIALECT_CONVERSION_PASSES_H

#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::td {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "TensorDialect/Conversion/Passes.h.inc"

/// What `--convert-to-td` applies. They create td, arith and tensor ops.
void populateConvertToTDPatterns(RewritePatternSet &patterns);
/// What `--convert-td-to-linalg` does. The dialects of that pass must be
/// loaded.
LogicalResult convertTDToLinalg(ModuleOp module);
/// Lets upstream's one-shot bufferization take td ops as they are.
void registerBufferizableOpInterfaceExternalModels(DialectRegistry &registry);

/// What lowered code tells its caller. These attributes hold builtin values, so
/// that tools without the td dialect can read the IR.
namespace abi {

/// On an argument: it is dense, with its dimensions in this order.
inline constexpr StringLiteral kOrder = "abi.order";
/// On an entry point: the function that it stands for, that function's type
/// with buffers for tensors, and the `kOrder` of each argument (or `unit`).
inline constexpr StringLiteral kName = "abi.name";
inline constexpr StringLiteral kType = "abi.type";
inline constexpr StringLiteral kOrders = "abi.orders";
/// On a result whose sizes may depend on the data, and as a list on its entry
/// point.
inline constexpr StringLiteral kDataDependent = "abi.data_dependent";
/// On a result that is still a tensor: what `td.updates` says.
inline constexpr StringLiteral kUpdates = "abi.updates";
/// On a module: its buffers are in device memory.
inline constexpr StringLiteral kOnDevice = "abi.on_device";

} // namespace abi
} // namespace mlir::td

#endif // TENSORDIALECT_CONVERSION_PASSES_H
