//===- Program.h - A tool's input file --------------------------*- C++ -*-===//

#ifndef TENSORDIALECT_TOOLS_COMMON_PROGRAM_H
#define TENSORDIALECT_TOOLS_COMMON_PROGRAM_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::td {

/// A module, with a context that prints diagnostics beside their source lines.
class Program {
public:
  Program();

  /// Text or bytecode; `-` is the standard input.
  LogicalResult load(StringRef path);
  ModuleOp getModule() { return *module; }

private:
  MLIRContext context;
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler;
  OwningOpRef<ModuleOp> module;
};

struct BoundedFlags {
  llvm::cl::opt<bool> bounded{
      "bounded",
      llvm::cl::desc(
          "Keep counts on the device, and pad the results (--td-bound)")};
  llvm::cl::opt<int64_t> capacity{
      "capacity", llvm::cl::value_desc("rows"), llvm::cl::init(-1),
      llvm::cl::desc(
          "The same, with at most this many rows in each selection")};

  std::optional<int64_t> getCapacity() const {
    return bounded || capacity.getNumOccurrences() != 0
               ? std::optional<int64_t>(capacity)
               : std::nullopt;
  }
};

} // namespace mlir::td

#endif // TENSORDIALECT_TOOLS_COMMON_PROGRAM_H
