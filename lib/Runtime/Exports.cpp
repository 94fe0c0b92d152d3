//===- Exports.cpp - The functions that compiled code calls ---------------===//
//
// A function that fails records the reason in the call. The compiled code then
// learns of it from tdrt_has_failed, and returns.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Runtime/Call.h"

#include "Runtime/Messages.h"
#include "Runtime/Outputs.h"
#include "Runtime/Sort/Sort.h"
#include "TensorDialect/ABI/Routines.h"

#include <algorithm>
#include <cstring>

using namespace mlir::td::runtime;

static void record(Call &call, Status status) {
  if (!call.status.failed())
    call.status = std::move(status);
}

static int32_t hasFailed(Call &call, const char *location) {
  if (!call.status.failed() && call.interrupts.poll())
    call.status = Status::interrupted();
  if (!call.status.failed())
    return 0;
  if (call.status.getLocation().empty())
    call.status.setLocation(location);
  return 1;
}

static void reportValue(Call &call, int64_t value) {
  call.values.push_back(value);
}

/// Each `{}` in `message` takes one of the values reported before.
static void failWithCode(Call &call, const char *message, int32_t code) {
  record(call, Status::error(fillMessage(message, call.values), "", code));
}

static void fail(Call &call, const char *message) {
  failWithCode(call, message, TD_ERROR_CHECK);
}

static void *getWorkspace(Call &call) {
  if (void *onDevice = call.device.getWorkspace())
    return onDevice;
  static_assert(offsetof(Workspace, tickets) == sizeof(call.workspace));
  call.workspace[offsetof(Workspace, fault) / 8] =
      reinterpret_cast<uintptr_t>(&call.fault);
  return call.workspace.data();
}

static void checkFaults(Call &call) { record(call, toStatus(call.fault)); }

static void *keep(Call &call, Status status, Storage storage, uint64_t bytes) {
  record(call, std::move(status));
  if (!storage)
    return nullptr;
  call.heldBytes += call.sizes.emplace_back(bytes);
  call.peakBytes = std::max(call.peakBytes, call.heldBytes);
  return call.allocations.emplace_back(std::move(storage)).get();
}

static void *allocate(Call &call, uint64_t bytes) {
  Storage storage;
  if (call.outputs)
    call.outputs->allocateTemporary(bytes, storage);
  Status status = storage ? Status() : call.device.allocate(bytes, storage);
  return keep(call, std::move(status), std::move(storage), bytes);
}

static void setProvisional(Call &call, int64_t isProvisional) {
  call.isProvisional = isProvisional != 0;
}

static void *allocateResult(Call &call, uint64_t bytes, int64_t result,
                            const int64_t *sizes) {
  Storage storage;
  Status status;
  auto take = std::exchange(call.isProvisional, false) ? &Outputs::allocateRoom
                                                       : &Outputs::allocate;
  // A size that overflows is the pool's to report.
  if (call.outputs && bytes >> 63 == 0)
    status = (call.outputs->*take)(result, bytes, sizes, storage);
  return storage || status.failed() ? keep(call, status, storage, bytes)
                                    : allocate(call, bytes);
}

static void *getConstant(Call &call, uint64_t bytes, const void *data) {
  Storage storage;
  Status status = call.function.getConstant(data, bytes, storage);
  return keep(call, status, storage, bytes);
}

/// An empty one stays until the call's kernels are all launched.
static void closeMailboxes(Call &call, uintptr_t first, uint64_t bytes) {
  for (auto &[counter, mailbox] : call.mailboxes)
    if (counter - first < bytes)
      counter = 0;
  std::erase_if(call.mailboxes, [](const auto &entry) {
    return entry.first == 0 && !entry.second->isEmpty();
  });
}

/// Where the kernel that stores the `counter` is to store a copy; or 0.
static uint64_t openMailbox(Call &call, uintptr_t counter) {
  closeMailboxes(call, counter, sizeof(int64_t));
  std::shared_ptr<const Mailbox> mailbox = call.device.openMailbox();
  return mailbox ? call.mailboxes.emplace_back(counter, mailbox).second->address
                 : 0;
}

static int64_t getMultiprocessors(Call &call) {
  return call.device.getMultiprocessors();
}

static void releaseAt(Call &call, ptrdiff_t index) {
  closeMailboxes(call,
                 reinterpret_cast<uintptr_t>(call.allocations[index].get()),
                 call.sizes[index]);
  call.heldBytes -= call.sizes[index];
  call.sizes.erase(call.sizes.begin() + index);
  call.allocations.erase(call.allocations.begin() + index);
}

static void release(Call &call, void *memory) {
  if (Storage *found = call.find(memory))
    releaseAt(call, found - call.allocations.data());
}

static int64_t markAllocations(Call &call) {
  return std::ssize(call.allocations);
}

static void retain(Call &call, const void *memory) {
  call.retained.push_back(memory);
}

/// Frees what has been allocated since `mark`, unless it was just retained.
static void sweep(Call &call, int64_t mark) {
  for (int64_t index = std::ssize(call.allocations); index-- > mark;)
    if (std::ranges::count(call.retained, call.allocations[index].get()) == 0)
      releaseAt(call, index);
  call.retained.clear();
}

template <Status (Device::*Move)(void *, const void *, uint64_t)>
static void move(Call &call, void *to, const void *from, uint64_t bytes) {
  if (bytes != 0)
    record(call, (call.device.*Move)(to, from, bytes));
}

/// Counters come through their mailboxes, and the rest by a copy.
static void fetch(Call &call, char *to, const char *from, uint64_t bytes) {
  for (; bytes >= sizeof(int64_t); bytes -= sizeof(int64_t)) {
    auto found =
        std::ranges::find(call.mailboxes, reinterpret_cast<uintptr_t>(from),
                          [](const auto &entry) { return entry.first; });
    if (found == call.mailboxes.end())
      break;
    record(call, call.device.await(*found->second));
    int64_t count = found->second->read();
    if (call.status.failed())
      return;
    if (count == Mailbox::kEmpty)
      break;
    std::memcpy(to, &count, sizeof(count));
    to += sizeof(count);
    from += sizeof(count);
  }
  move<&Device::download>(call, to, from, bytes);
}

static void launch(Call &call, const char *library, const char *name,
                   int64_t gridX, int64_t gridY, int64_t gridZ, int64_t blockX,
                   int64_t blockY, int64_t blockZ, void **parameters,
                   size_t numSlots) {
  void *kernel = nullptr;
  Status status = call.function.findKernel(library, name, kernel);
  if (!status.failed())
    status = call.device.launch(kernel, {{gridX, gridY, gridZ},
                                         {blockX, blockY, blockZ},
                                         parameters,
                                         numSlots});
  if (status.failed())
    record(call, Status::error(std::string("cannot run the kernel ") + name +
                               ": " + status.getMessage()));
}

static void parallelFor(Call &call, Device::Task task, void *environment,
                        int64_t items, int64_t grain) {
  call.device.parallelFor(task, environment, items, grain);
}

static void sortRows(Call &call, const SortJob *job) {
  auto borrow = [&](uint64_t bytes) {
    void *memory = allocate(call, bytes);
    return memory ? Storage(memory, [&](void *own) { release(call, own); })
                  : Storage();
  };
  sorting::sort(
      *job, {call.device, borrow, [&] { return hasFailed(call, "") != 0; }});
}

static const Routines *findRoutines(Call &) { return &getRoutines().back(); }

void *const *mlir::td::runtime::getExports() {
  static const std::array exports = {
#define TD_EXPORT(NAME, SYMBOL, FUNCTION, MAY_FAIL)                            \
  reinterpret_cast<void *>(&(::FUNCTION)),
#include "TensorDialect/ABI/Exports.def"
  };
  return exports.data();
}
