//===- Call.h - One run of a compiled function ------------------*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_CALL_H
#define TENSORDIALECT_RUNTIME_CALL_H

#include "TensorDialect/Runtime/Device.h"
#include "TensorDialect/Runtime/Workspace.h"

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

namespace mlir::td::runtime {

/// By the name of the `gpu.binary`.
using KernelLibraries =
    std::map<std::string, std::unique_ptr<KernelLibrary>, std::less<>>;

/// The context that compiled code passes to the runtime. It owns what the code
/// allocates, so nothing leaks wherever the code stops.
struct Call {
  Device &device;
  const KernelLibraries &libraries;

  std::unordered_map<void *, Storage> allocations = {};
  /// The first failure.
  Status status = {};
  /// The numbers for the message of a check that is about to fail.
  std::vector<int64_t> values = {};
  /// For tasks on the CPU, which have the start of a workspace and no tickets.
  Fault fault = {};
  std::array<uint64_t, 2> workspace = {};
};

struct Export {
  const char *name;
  void *address;
};

/// The functions that compiled code calls.
std::span<const Export> getExports();

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_CALL_H
