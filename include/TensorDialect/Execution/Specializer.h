//===- Specializer.h - A function that takes any layout ---------*- C++ -*-===//
//
// It starts with the layouts that the source declares. Arguments that no
// variant takes get one of their own, and so do sizes that keep coming, in the
// background. Once there is no room for more, the rest go to a general variant,
// whose strides are all unknown.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_EXECUTION_SPECIALIZER_H
#define TENSORDIALECT_EXECUTION_SPECIALIZER_H

#include "TensorDialect/Execution/Compiler.h"
#include "TensorDialect/Execution/Source.h"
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

} // namespace mlir::td

#endif // TENSORDIALECT_EXECUTION_SPECIALIZER_H
