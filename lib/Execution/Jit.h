//===- Jit.h - From the LLVM dialect to machine code ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_JIT_H
#define TENSORDIALECT_LIB_EXECUTION_JIT_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

namespace mlir::td {

struct JitCode {
  std::unique_ptr<llvm::orc::LLJIT> owner;
  llvm::orc::ExecutorAddr entry;
};

/// Compiles the function `entry` for this machine, linked to the runtime. Code
/// that only launches kernels is not worth the time that `isHot` spends on it.
FailureOr<JitCode> compileForHost(ModuleOp module, StringRef entry, bool isHot);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_EXECUTION_JIT_H
