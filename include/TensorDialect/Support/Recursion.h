//===- Recursion.h - Recursion as deep as the program is long ---*- C++ -*-===//

#ifndef TENSORDIALECT_SUPPORT_RECURSION_H
#define TENSORDIALECT_SUPPORT_RECURSION_H

#include "llvm/Support/ProgramStack.h"
#include "llvm/Support/SaveAndRestore.h"

#include <optional>

namespace mlir::td {

/// One level of a recursion that follows a chain of ops. Every few hundred
/// levels get a stack of their own, so no chain is too long.
template <typename Fn>
auto recurse(Fn &&level) {
  constexpr unsigned kLevels = 256, kStackBytes = 4U << 20;
  thread_local unsigned depth = 0;
  llvm::SaveAndRestore deeper(depth, (depth + 1) % kLevels);
  if (depth != 0)
    return level();
  std::optional<decltype(level())> result;
  llvm::runOnNewStack(kStackBytes, [&] { result = level(); });
  return *result;
}

} // namespace mlir::td

#endif // TENSORDIALECT_SUPPORT_RECURSION_H
