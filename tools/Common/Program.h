//===- Program.h - A tool's input file --------------------------*- C++ -*-===//

#ifndef TENSORDIALECT_TOOLS_COMMON_PROGRAM_H
#define TENSORDIALECT_TOOLS_COMMON_PROGRAM_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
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

} // namespace mlir::td

#endif // TENSORDIALECT_TOOLS_COMMON_PROGRAM_H
