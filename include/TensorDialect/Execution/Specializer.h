//===- Specializer.h - A function that takes any layout ---------*- C++ -*-===//
//
// It starts with the layouts that the source declares. Arguments that no
// variant takes get one of their own, and so do sizes that keep coming. Once
// there is no room for more, the rest go to a general variant, whose strides
// are all unknown.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_EXECUTION_SPECIALIZER_H
#define TENSORDIALECT_EXECUTION_SPECIALIZER_H

#include "TensorDialect/Execution/Compiler.h"
#include "TensorDialect/Runtime/Function.h"

namespace mlir::td {

/// See `TdCompileOptions`.
struct SpecializerOptions {
  std::string name = "<source>", entry, cacheFolder;
  uint64_t cacheBytes = uint64_t{1} << 30;
  int32_t maxVariants = 8, specializesAfter = 100;
  CompileOptions compile = {};
};

runtime::Status createSpecializer(std::string source,
                                  const SpecializerOptions &options,
                                  runtime::Device &device,
                                  std::unique_ptr<runtime::Callable> &callable);

/// Parses `source` in a context of its own, and hands it to `use`. A failure
/// holds all the diagnostics.
runtime::Status withParsedModule(StringRef source, StringRef name,
                                 function_ref<LogicalResult(ModuleOp)> use);

} // namespace mlir::td

#endif // TENSORDIALECT_EXECUTION_SPECIALIZER_H
