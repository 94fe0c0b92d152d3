//===- Messages.h - The messages of failed checks ---------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_MESSAGES_H
#define TENSORDIALECT_LIB_RUNTIME_MESSAGES_H

#include "TensorDialect/ABI/Workspace.h"
#include "TensorDialect/Runtime/Status.h"

#include <span>

namespace mlir::td::runtime {

/// `message`, with a `{}` replaced by each of the `values`.
std::string fillMessage(std::string message, std::span<const int64_t> values);

/// Success if no check has failed.
Status toStatus(const Fault &fault);

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_MESSAGES_H
