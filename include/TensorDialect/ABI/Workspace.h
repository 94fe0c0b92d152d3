//===- Workspace.h - What kernels share with the runtime --------*- C++ -*-===//
//
// The compiler includes this for the offsets, and the runtime for the rest.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_ABI_WORKSPACE_H
#define TENSORDIALECT_ABI_WORKSPACE_H

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

namespace mlir::td::runtime {

/// Compiled code assumes this of every allocation, and of a result's memory
/// from a user's allocator.
inline constexpr int64_t kAllocationAlignment = 16;
/// The room that host code gives each parameter of a kernel.
inline constexpr int64_t kParameterBytes = 16;

/// A check that failed in a kernel. The host can read it at any time.
struct Fault {
  /// These end the location. A number follows the first, and then one of the
  /// others and the message. After the third, a `{}` is just text.
  static constexpr char kBeforeCode = '\x1e', kBeforeFormat = '\n',
                        kBeforeText = '\x1f';

  static std::string spell(std::string location, int32_t code,
                           std::string_view message, bool hasValues) {
    for (char separator : {kBeforeCode, kBeforeFormat, kBeforeText})
      std::ranges::replace(location, separator, ' ');
    location += kBeforeCode + std::to_string(code);
    bool isText = !hasValues && message.find("{}") != std::string_view::npos;
    return location.append(1, isText ? kBeforeText : kBeforeFormat)
        .append(message);
  }

  /// The check's location and message; null if none has failed.
  const char *text = nullptr;
  std::array<int64_t, 15> values = {};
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

#endif // TENSORDIALECT_ABI_WORKSPACE_H
