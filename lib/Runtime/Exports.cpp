//===- Exports.cpp - The functions that compiled code calls ---------------===//
//
// A function that fails records the reason in the call. The compiled code then
// learns of it from tdrt_has_failed, and returns.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Runtime/Call.h"

using namespace mlir::td::runtime;

static void record(Call &call, Status status) {
  if (!call.status.failed())
    call.status = std::move(status);
}

static int32_t hasFailed(Call &call, const char *location) {
  if (!call.status.failed())
    return 0;
  if (call.status.getLocation().empty())
    call.status = Status::error(call.status.getMessage(), location);
  return 1;
}

static void reportValue(Call &call, int64_t value) {
  call.values.push_back(value);
}

/// Each `{}` in `message` takes one of the values reported before.
static void fail(Call &call, const char *message) {
  record(call, Status::error(fillMessage(message, call.values)));
}

static void *getWorkspace(Call &call) {
  if (void *onDevice = call.device.getWorkspace())
    return onDevice;
  static_assert(offsetof(Workspace, tickets) == sizeof(call.workspace));
  call.workspace[offsetof(Workspace, fault) / 8] =
      reinterpret_cast<uintptr_t>(&call.fault);
  return call.workspace.data();
}

static void checkFaults(Call &call) { record(call, call.fault.getStatus()); }

static void *allocate(Call &call, uint64_t bytes) {
  Storage storage;
  record(call, call.device.allocate(bytes, storage));
  if (storage)
    call.allocations.emplace(storage.get(), storage);
  return storage.get();
}

static void release(Call &call, void *memory) {
  call.allocations.erase(memory);
}

template <Status (Device::*Move)(void *, const void *, uint64_t)>
static void move(Call &call, void *to, const void *from, uint64_t bytes) {
  if (bytes != 0)
    record(call, (call.device.*Move)(to, from, bytes));
}

static void launch(Call &call, const char *binary, const char *kernel,
                   int64_t gridX, int64_t gridY, int64_t gridZ, int64_t blockX,
                   int64_t blockY, int64_t blockZ, void **parameters) {
  auto library = call.libraries.find(binary);
  if (library == call.libraries.end())
    return record(call, Status::error(std::string("no kernels are loaded under "
                                                  "the name ") +
                                      binary));
  record(call, library->second->launch(kernel, {{gridX, gridY, gridZ},
                                                {blockX, blockY, blockZ},
                                                parameters}));
}

static void parallelFor(Call &call, Device::Task task, void *environment,
                        int64_t items, int64_t grain) {
  call.device.parallelFor(task, environment, items, grain);
}

std::span<const Export> mlir::td::runtime::getExports() {
  static const auto exports = std::to_array<Export>({
      {"tdrt_has_failed", reinterpret_cast<void *>(hasFailed)},
      {"tdrt_report_value", reinterpret_cast<void *>(reportValue)},
      {"tdrt_fail", reinterpret_cast<void *>(fail)},
      {"tdrt_workspace", reinterpret_cast<void *>(getWorkspace)},
      {"tdrt_check_faults", reinterpret_cast<void *>(checkFaults)},
      {"tdrt_allocate", reinterpret_cast<void *>(allocate)},
      {"tdrt_free", reinterpret_cast<void *>(release)},
      {"tdrt_upload", reinterpret_cast<void *>(move<&Device::upload>)},
      {"tdrt_download", reinterpret_cast<void *>(move<&Device::download>)},
      {"tdrt_copy", reinterpret_cast<void *>(move<&Device::copy>)},
      {"tdrt_launch", reinterpret_cast<void *>(launch)},
      {"tdrt_parallel_for", reinterpret_cast<void *>(parallelFor)},
  });
  return exports;
}
