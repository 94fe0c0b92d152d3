//===- Process.h - How a tool starts and ends -------------------*- C++ -*-===//

#ifndef TENSORDIALECT_TOOLS_COMMON_PROCESS_H
#define TENSORDIALECT_TOOLS_COMMON_PROCESS_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/InitLLVM.h"

namespace mlir::td {

/// Prints `error: message`, for a failure that has no place in the source.
LogicalResult reportError(const Twine &message);

/// Once one exists, running out of memory, stack or disk is an error like any
/// other: a message, no output file, and exit status 1.
class Process {
public:
  Process(int &argc, char **&argv);

  /// Withdraws the options of LLVM's libraries, which would be accepted and
  /// ignored. A tool calls it before it declares its own.
  static void dropForeignOptions();

  /// The exit status, once the standard output is written.
  static int finish(LogicalResult result);

private:
  llvm::InitLLVM llvm;
};

/// Fails if something that was printed is lost.
LogicalResult flushStandardOutput();

} // namespace mlir::td

#endif // TENSORDIALECT_TOOLS_COMMON_PROCESS_H
