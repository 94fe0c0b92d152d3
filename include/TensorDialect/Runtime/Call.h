//===- Call.h - One run of a compiled function ------------------*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_CALL_H
#define TENSORDIALECT_RUNTIME_CALL_H

#include "TensorDialect/ABI/Exports.h"
#include "TensorDialect/ABI/Workspace.h"
#include "TensorDialect/Runtime/Function.h"
#include "TensorDialect/Runtime/Interrupts.h"

namespace mlir::td::runtime {

class Outputs;

/// In the order of `Export`.
void *const *getExports();

/// The context that compiled code passes to the runtime. It owns what the code
/// allocates, so nothing leaks wherever the code stops.
struct Call {
  /// All that the code itself reads.
  void *const *exports = getExports();
  Function &function;
  Device &device;
  /// Null if the results come from the device's pool.
  Outputs *outputs = nullptr;

  std::vector<Storage> allocations = {};
  /// The size of each, their sum, and the highest sum so far.
  std::vector<uint64_t> sizes = {};
  uint64_t heldBytes = 0, peakBytes = 0;
  /// The allocations that the next sweep spares.
  std::vector<const void *> retained = {};
  /// Each is for the copy of a counter, whose address is 0 once it is freed.
  std::vector<std::pair<uintptr_t, std::shared_ptr<const Mailbox>>> mailboxes =
      {};
  /// Whether the next result's sizes are only bounds.
  bool isProvisional = false;
  /// The first failure.
  Status status = {};
  Interrupts interrupts = {};
  /// The numbers for the message of a check that is about to fail.
  std::vector<int64_t> values = {};
  /// For tasks on the CPU, which have the start of a workspace and no tickets.
  Fault fault = {};
  std::array<uint64_t, 2> workspace = {};

  /// The allocation that starts at `memory`, or null.
  Storage *find(const void *memory) {
    for (size_t index = allocations.size(); index-- > 0;)
      if (allocations[index].get() == memory)
        return &allocations[index];
    return nullptr;
  }
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_CALL_H
