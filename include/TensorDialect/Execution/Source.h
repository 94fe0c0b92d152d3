//===- Source.h - Reading MLIR as people save it ----------------*- C++ -*-===//

#ifndef TENSORDIALECT_EXECUTION_SOURCE_H
#define TENSORDIALECT_EXECUTION_SOURCE_H

#include "TensorDialect/Runtime/Status.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::td {

/// How deep brackets, or the regions of bytecode, may nest. MLIR recurses on
/// each level, and this many fit in the usual stack of 8 MiB.
constexpr size_t kMaxNesting = 2048;
/// It recurses on each operator of an affine expression too.
constexpr size_t kMaxAffineOperators = 16384;

/// Makes `file` fit for MLIR's parser: it loses its byte order mark. Another
/// encoding than UTF-8, or nesting past a limit, is an error.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
screenSource(std::unique_ptr<llvm::MemoryBuffer> file);

/// What to add to the parser's error about `file`, or nothing.
std::string guessDamage(llvm::MemoryBufferRef file);

/// Screens text or bytecode, adds it to `sources`, parses it and verifies it.
/// Null after an error, which goes to the context's diagnostic handler.
OwningOpRef<ModuleOp> parseSource(std::unique_ptr<llvm::MemoryBuffer> file,
                                  llvm::SourceMgr &sources,
                                  MLIRContext &context);

/// Parses `source` in a context of its own, and hands it to `use`. A failure
/// holds all the diagnostics, and a crash is a failure too. It runs on another
/// thread, which outlives an interrupted call, so `use` must own its data.
runtime::Status withParsedModule(std::string source, std::string name,
                                 std::function<LogicalResult(ModuleOp)> use);

} // namespace mlir::td

#endif // TENSORDIALECT_EXECUTION_SOURCE_H
