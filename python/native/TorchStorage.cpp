//===- TorchStorage.cpp - PyTorch's storages, on pages of our pool --------===//

#include "TorchStorage.h"

#include <bit>
#include <dlfcn.h>
#include <mutex>
#include <pthread.h>
#include <unordered_map>
#include <utility>

namespace td::python {

namespace {
/// How `c10::StorageImpl` and `c10::TensorImpl` begin.
struct StorageHead {
  void *methods;
  uint64_t references;
  void *data;
  void (*deleter)(void *);
  void *context;
  int16_t device;
  int64_t bytes;
};
struct TensorHead {
  void *methods;
  uint64_t references;
  StorageHead *storage;
};

/// A deleter is given only the address: PyTorch's lazy copies need the context
/// to be that.
struct Loans {
  std::mutex mutex;
  /// Results may start at one address.
  std::unordered_multimap<void *, TdStorage *> byAddress;

  /// `c10::ProfiledCPUMemoryReporter`, which PyTorch's own allocator tells too.
  void *(*getReporter)() = nullptr;
  void (*reportNew)(void *reporter, void *memory, size_t bytes) = nullptr;
  void (*reportDelete)(void *reporter, void *memory) = nullptr;
};
} // namespace

/// It is never destroyed, since results may outlive everything else.
static Loans *loans = nullptr;

static bool hasKnownLayout() {
  constexpr int64_t kBytes = 24;
  nb::object sample = callHelper("sample_torch", kBytes);
  auto *head = std::bit_cast<StorageHead *>(nb::cast<uintptr_t>(sample[2]));
  auto *data = std::bit_cast<void *>(nb::cast<uintptr_t>(sample[3]));
  return std::bit_cast<TensorHead *>(nb::cast<uintptr_t>(sample[1]))->storage ==
             head &&
         head->data == data && head->context == data && head->bytes == kBytes;
}

bool canLendToTorch(void *library) {
  auto *found = new Loans;
  auto bind = [&]<typename Function>(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(dlsym(library, name));
    return function != nullptr;
  };
  bool can =
      bind(found->getReporter, "_ZN3c1025profiledCPUMemoryReporterEv") &&
      bind(found->reportNew, "_ZN3c1025ProfiledCPUMemoryReporter3NewEPvm") &&
      bind(found->reportDelete,
           "_ZN3c1025ProfiledCPUMemoryReporter6DeleteEPv") &&
      hasKnownLayout();
  if (!can || loans) {
    delete found;
    return can;
  }
  loans = found;
  auto unlock = [] { loans->mutex.unlock(); };
  pthread_atfork([] { loans->mutex.lock(); }, unlock, unlock);
  return true;
}

static void takeBack(void *memory) {
  std::unique_lock lock(loans->mutex);
  TdStorage *storage =
      loans->byAddress.extract(loans->byAddress.find(memory)).mapped();
  bool isLast = !loans->byAddress.contains(memory);
  lock.unlock();
  if (isLast)
    loans->reportDelete(loans->getReporter(), memory);
  tdStorageRelease(storage);
}

void lendToTorch(void *handle, TdTensor &tensor, int64_t bytes) {
  std::unique_lock lock(loans->mutex);
  bool isFirst = !loans->byAddress.contains(tensor.data);
  loans->byAddress.emplace(tensor.data, std::exchange(tensor.storage, nullptr));
  lock.unlock();
  StorageHead &head = *(*static_cast<TensorHead **>(handle))->storage;
  if (head.context)
    head.deleter(head.context);
  head.data = head.context = tensor.data;
  head.deleter = takeBack;
  head.bytes = bytes;
  if (isFirst)
    loans->reportNew(loans->getReporter(), tensor.data, bytes);
}

} // namespace td::python
