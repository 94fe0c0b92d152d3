//===- CompileFlags.h - The flags of the tools that compile -----*- C++ -*-===//

#ifndef TENSORDIALECT_TOOLS_COMMON_COMPILEFLAGS_H
#define TENSORDIALECT_TOOLS_COMMON_COMPILEFLAGS_H

#include "TensorDialect/Execution/Compiler.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::td {

/// With MLIR's own flags for printing and timing passes.
class CompileFlags {
public:
  CompileFlags();

  /// Turns on the remarks of `context`, and gives the rest.
  FailureOr<CompileOptions> apply(MLIRContext &context) const;

private:
  llvm::cl::opt<bool> noOptimize{"no-optimize",
                                 llvm::cl::desc("Skip --td-optimize")};
  llvm::cl::opt<bool> bounded{
      "bounded",
      llvm::cl::desc(
          "Keep counts on the device, and pad the results (--td-bound)")};
  llvm::cl::opt<int64_t> capacity{
      "capacity", llvm::cl::value_desc("rows"), llvm::cl::init(-1),
      llvm::cl::desc(
          "The same, with at most this many rows in each selection")};
  llvm::cl::opt<std::string> schedule{
      "schedule", llvm::cl::value_desc("name[:parameter=value],..."),
      llvm::cl::desc("The schedules to take wherever they are legal")};
  llvm::cl::opt<std::string> remarks{
      "remarks-filter", llvm::cl::value_desc("regex"),
      llvm::cl::desc("Print the remarks of these categories: td-fuse, "
                     "td-copies, td-schedule")};
};

} // namespace mlir::td

#endif // TENSORDIALECT_TOOLS_COMMON_COMPILEFLAGS_H
