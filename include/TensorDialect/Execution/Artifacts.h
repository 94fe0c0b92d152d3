//===- Artifacts.h - Compiling to bytes, and loading them -------*- C++ -*-===//

#ifndef TENSORDIALECT_EXECUTION_ARTIFACTS_H
#define TENSORDIALECT_EXECUTION_ARTIFACTS_H

#include "TensorDialect/Execution/Executable.h"

namespace mlir::td {

struct CompiledFunction {
  Location loc;
  SmallVector<Parameter, 0> arguments, results;
  runtime::Artifact artifact;
};

/// `main`, or else the module's only public function.
std::string getDefaultEntry(ModuleOp module);

/// Lowers `module` in place, from td or from any later stage. An empty chip
/// stands for the CPU. The host code is for this very machine, or for a
/// `cpuLevel`.
FailureOr<CompiledFunction>
compileFunction(ModuleOp module, StringRef entry, const CompileOptions &options,
                std::optional<int64_t> cpuLevel = std::nullopt);

/// Links the artifact's host code into this process.
runtime::Status loadFunction(const runtime::Artifact &artifact,
                             runtime::Device &device,
                             std::shared_ptr<runtime::Function> &function);

struct SharedLibrary {
  std::string library, header;
};

/// Assembles the kernels for `chips`, and links with the system's C compiler.
/// The library exports `<name>_artifact`; characters that C forbids there
/// become `_`.
llvm::Expected<SharedLibrary> linkSharedLibrary(CompiledFunction function,
                                                StringRef name,
                                                ArrayRef<std::string> chips);

} // namespace mlir::td

#endif // TENSORDIALECT_EXECUTION_ARTIFACTS_H
