//===- Workspace.h - What kernels share with the runtime --------*- C++ -*-===//
//
// The compiler includes this for the offsets, and the runtime for the rest.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_RUNTIME_WORKSPACE_H
#define TENSORDIALECT_RUNTIME_WORKSPACE_H

#include "TensorDialect/Runtime/Status.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace mlir::td::runtime {

/// Compiled code assumes this of every allocation, and of a result's memory
/// from a user's allocator.
inline constexpr int64_t kAllocationAlignment = 16;

/// `message`, with a `{}` replaced by each of the `values`.
std::string fillMessage(std::string message, std::span<const int64_t> values);

/// A check that failed in a kernel. The host can read it at any time.
struct Fault {
  /// These end the location. After the second, a `{}` is just text.
  static constexpr char kBeforeFormat = '\n', kBeforeText = '\x1f';

  static std::string spell(std::string location, std::string_view message,
                           bool hasValues) {
    for (char separator : {kBeforeFormat, kBeforeText})
      std::ranges::replace(location, separator, ' ');
    bool isText = !hasValues && message.find("{}") != std::string_view::npos;
    return location.append(1, isText ? kBeforeText : kBeforeFormat)
        .append(message);
  }

  /// The check's location and message; null if none has failed.
  const char *text = nullptr;
  std::array<int64_t, 15> values = {};

  Status getStatus() const;
};

/// Memory that the kernels of one stream use in turn.
struct Workspace {
  static constexpr int64_t kTickets = 2048;

  /// The thread that sets this gets to describe its fault.
  uint32_t isClaimed = 0;
  /// Where a kernel finds the `Fault`.
  uint64_t fault = 0;
  /// Counters for blocks to meet at. Each kernel leaves them at 0.
  std::array<uint32_t, kTickets> tickets = {};
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_WORKSPACE_H
