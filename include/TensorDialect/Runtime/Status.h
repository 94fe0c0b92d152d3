//===- Status.h - Success, or the reason for a failure ----------*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_STATUS_H
#define TENSORDIALECT_RUNTIME_STATUS_H

#include <string>
#include <utility>

namespace mlir::td::runtime {

class [[nodiscard]] Status {
public:
  Status() = default;
  static Status error(std::string message, std::string location = "") {
    Status status;
    status.location = std::move(location);
    status.message = message.empty() ? "unknown error" : std::move(message);
    return status;
  }

  /// The caller's arguments or outputs do not fit the function.
  static Status misuse(std::string message) {
    Status status = error(std::move(message));
    status.blamesCaller = true;
    return status;
  }

  /// The host program has asked the work to stop.
  static Status interrupted() {
    Status status = error("interrupted");
    status.wasStopped = true;
    return status;
  }

  bool failed() const { return !message.empty(); }
  bool isMisuse() const { return blamesCaller; }
  bool isInterrupted() const { return wasStopped; }
  const std::string &getMessage() const { return message; }

  /// The `file:line:column` of the op that failed, or nothing.
  const std::string &getLocation() const { return location; }
  void setLocation(std::string place) { location = std::move(place); }

private:
  std::string message, location;
  bool blamesCaller = false, wasStopped = false;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_STATUS_H
