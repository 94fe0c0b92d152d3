//===- Workspace.cpp - The messages of failed checks ----------------------===//

#include "TensorDialect/Runtime/Workspace.h"

using namespace mlir::td;
using namespace mlir::td::runtime;

std::string runtime::fillMessage(std::string message,
                                 std::span<const int64_t> values) {
  size_t index = 0;
  for (size_t hole = message.find("{}"); hole != std::string::npos;
       hole = message.find("{}"), ++index) {
    message.replace(
        hole, 2, index < values.size() ? std::to_string(values[index]) : "?");
  }
  return message;
}

Status Fault::getStatus() const {
  if (!text)
    return {};
  std::string whole = text;
  size_t newline = whole.rfind('\n');
  return Status::error(fillMessage(whole.substr(newline + 1), values),
                       whole.substr(0, newline));
}
