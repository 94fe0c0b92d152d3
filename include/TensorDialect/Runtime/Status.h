//===- Status.h - Success, or the reason for a failure ----------*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_STATUS_H
#define TENSORDIALECT_RUNTIME_STATUS_H

#include "TensorDialect/ABI/Types.h"

#include <string>
#include <utility>

namespace mlir::td::runtime {

class [[nodiscard]] Status {
public:
  Status() = default;
  static Status error(std::string message, std::string location = "",
                      int32_t code = TD_ERROR_SYSTEM) {
    Status status;
    status.code = code;
    status.location = std::move(location);
    status.message = message.empty() ? "unknown error" : std::move(message);
    return status;
  }

  /// The caller's arguments or outputs do not fit the function.
  static Status misuse(std::string message) {
    return error(std::move(message), "", TD_ERROR_MISUSE);
  }

  /// The host program has asked the work to stop.
  static Status interrupted() {
    return error("interrupted", "", TD_ERROR_INTERRUPTED);
  }

  bool failed() const { return !message.empty(); }
  int32_t getCode() const { return code; }
  bool isMisuse() const { return code == TD_ERROR_MISUSE; }
  bool isInterrupted() const { return code == TD_ERROR_INTERRUPTED; }
  const std::string &getMessage() const { return message; }

  /// The `file:line:column` of the op that failed, or nothing.
  const std::string &getLocation() const { return location; }
  void setLocation(std::string place) { location = std::move(place); }

private:
  std::string message, location;
  int32_t code = 0;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_STATUS_H
