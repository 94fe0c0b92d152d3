//===- Messages.cpp - The messages of failed checks -----------------------===//

#include "Runtime/Messages.h"

#include <charconv>

using namespace mlir::td;
using namespace mlir::td::runtime;

std::string runtime::fillMessage(std::string message,
                                 std::span<const int64_t> values) {
  for (int64_t value : values)
    if (size_t hole = message.find("{}"); hole != std::string::npos)
      message.replace(hole, 2, std::to_string(value));
  return message;
}

Status runtime::toStatus(const Fault &fault) {
  if (!fault.text)
    return {};
  std::string whole = fault.text;
  size_t end = whole.find_first_of({Fault::kBeforeFormat, Fault::kBeforeText});
  // Version 1 of the ABI has no code.
  size_t codeStart = std::min(whole.find(Fault::kBeforeCode), end);
  int32_t code = TD_ERROR_CHECK;
  if (codeStart < end)
    std::from_chars(&whole[codeStart + 1], &whole[end], code);
  std::string message = whole.substr(end + 1);
  return Status::error(whole[end] == Fault::kBeforeText
                           ? message
                           : fillMessage(message, fault.values),
                       whole.substr(0, codeStart), code);
}
