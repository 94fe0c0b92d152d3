//===- Workspace.cpp - The messages of failed checks ----------------------===//

#include "TensorDialect/Runtime/Workspace.h"

using namespace mlir::td;
using namespace mlir::td::runtime;

std::string runtime::fillMessage(std::string message,
                                 std::span<const int64_t> values) {
  for (int64_t value : values)
    if (size_t hole = message.find("{}"); hole != std::string::npos)
      message.replace(hole, 2, std::to_string(value));
  return message;
}

Status Fault::getStatus() const {
  if (!text)
    return {};
  std::string whole = text;
  size_t end = whole.find_first_of({kBeforeFormat, kBeforeText});
  std::string message = whole.substr(end + 1);
  return Status::error(whole[end] == kBeforeText ? message
                                                 : fillMessage(message, values),
                       whole.substr(0, end));
}
