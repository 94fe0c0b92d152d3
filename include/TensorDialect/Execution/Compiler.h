//===- Compiler.h - Running the pipelines on a module -----------*- C++ -*-===//

#ifndef TENSORDIALECT_EXECUTION_COMPILER_H
#define TENSORDIALECT_EXECUTION_COMPILER_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::td {

enum class Stage : uint8_t { Linalg, GPU, NVVM, CPU };

struct CompileOptions {
  /// Whether to run `--td-optimize` first.
  bool optimize = true;
  /// For `Stage::NVVM`.
  std::string chip = "sm_80";
  /// Set for bounded mode: the `capacity` of `--td-bound`.
  std::optional<int64_t> capacity = std::nullopt;
  /// The options of `--td-fuse`.
  std::string fusion = {};
  /// Takes the place of the module's `td.schedule`.
  std::string schedule = {};
  /// Such as 120, if the GPU to tune for is newer than `chip`.
  int capability = 0;
  /// Sets up the pass manager before it runs, for printing or timing.
  std::function<LogicalResult(PassManager &)> instrument = nullptr;
};

/// What `lowerTo` does first: it optimizes, bounds and fuses, as the options
/// say.
LogicalResult prepare(ModuleOp module, const CompileOptions &options);

/// Lowers `module` in place. Errors go to its context's diagnostic handler.
LogicalResult lowerTo(Stage stage, ModuleOp module,
                      const CompileOptions &options);

/// The PTX of each `gpu.binary` in a module at `Stage::NVVM`, with its name.
FailureOr<SmallVector<std::pair<StringRef, StringRef>>> getPtx(ModuleOp module);

} // namespace mlir::td

#endif // TENSORDIALECT_EXECUTION_COMPILER_H
