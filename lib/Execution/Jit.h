//===- Jit.h - From the LLVM dialect to machine code ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_JIT_H
#define TENSORDIALECT_LIB_EXECUTION_JIT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

/// The one symbol of a compiled object.
inline constexpr StringLiteral kEntrySymbol = "tensor_dialect_entry";

/// An object file with the function `entry`. Code that only launches kernels is
/// not worth the time that `isHot` spends on it.
FailureOr<std::string> compileForHost(ModuleOp module, StringRef entry,
                                      bool isHot,
                                      std::optional<int64_t> cpuLevel);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_EXECUTION_JIT_H
