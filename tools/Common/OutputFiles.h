//===- OutputFiles.h - Files that appear whole, or not at all ---*- C++ -*-===//

#ifndef TENSORDIALECT_TOOLS_COMMON_OUTPUTFILES_H
#define TENSORDIALECT_TOOLS_COMMON_OUTPUTFILES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/FileSystem.h"

#include <vector>

namespace mlir::td {

/// Each file is written under a temporary name, and all get their real names
/// together. Files that were there before stay until then.
class OutputFiles {
public:
  ~OutputFiles();

  /// `-` is the standard output. It, a pipe and a device are written at once.
  LogicalResult add(StringRef path, function_ref<void(raw_ostream &)> write);
  /// The same, for content that may fail to come about.
  LogicalResult tryAdd(StringRef path,
                       function_ref<LogicalResult(raw_ostream &)> write);
  /// It fails too if what was printed is lost.
  LogicalResult commit();

private:
  std::vector<std::pair<llvm::sys::fs::TempFile, std::string>> pending;
};

} // namespace mlir::td

#endif // TENSORDIALECT_TOOLS_COMMON_OUTPUTFILES_H
