//===- Device.h - Where buffers live and kernels run ------------*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_DEVICE_H
#define TENSORDIALECT_RUNTIME_DEVICE_H

#include "TensorDialect/ABI/Types.h"
#include "TensorDialect/Runtime/Locks.h"
#include "TensorDialect/Runtime/Status.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

namespace mlir::td::runtime {

/// Owns a block of a device's memory. The device must outlive it.
using Storage = std::shared_ptr<void>;

struct Launch {
  std::array<int64_t, 3> grid, block;
  /// A pointer to each of the kernel's parameters.
  void **parameters;
  /// Set if each of those points to `kParameterBytes`, so that a graph can copy
  /// them.
  size_t numSlots = 0;
};

/// Loaded device code. The device must outlive it, and so must its launches:
/// see `Device::retire`.
class KernelLibrary {
public:
  virtual ~KernelLibrary() = default;
  /// A handle for `Device::launch`.
  virtual Status find(const char *kernel, void *&handle) = 0;
};

/// A word of host memory in which one kernel stores a count. The host sees that
/// sooner than the end of a copy.
struct Mailbox {
  static constexpr int64_t kEmpty = -1;

  int64_t read() const { return std::atomic_ref(*word).load(); }
  bool isEmpty() const { return read() == kEmpty; }

  int64_t *word;
  /// For the kernel.
  uint64_t address;
};

/// The CUDA graphs of one function.
struct GraphStore {
  Mutex mutex;
  std::shared_ptr<void> graphs;
  std::atomic<int64_t> built = 0, launches = 0, updates = 0;
};

/// How one call wants its work done.
struct CallMode {
  /// Null to launch the kernels one by one.
  GraphStore *graphs = nullptr;
  /// Tells the shapes apart that get graphs of their own.
  uint64_t key = 0;
  /// What a graph of the caller's must keep alive.
  std::shared_ptr<const void> code;
};

/// Work happens in the order in which it is asked for. `download`, `await` and
/// `synchronize` wait for it, and they report a check that a kernel has failed.
class Device {
public:
  virtual ~Device() = default;

  virtual std::string getName() const = 0;
  /// The chip to compile kernels for, such as `sm_90`; empty for the CPU.
  virtual std::string getChip() const { return ""; }

  /// 90 for sm_90; 0 for the CPU.
  virtual int getCapability() const { return 0; }
  /// For the CPU, the threads that a loop gets now.
  virtual int getMultiprocessors() const { return 1; }
  virtual TdDevice getId() const { return {TD_CPU, 0}; }

  /// The same device, working on `stream`, with a memory pool in that stream's
  /// order. It lives as long as this one.
  virtual Status getQueue(void *stream, Device *&queue) {
    queue = this;
    return {};
  }
  virtual void *getStream() const { return nullptr; }
  /// Whether the stream's work goes into a graph of the caller's.
  virtual bool isCaptured() const { return false; }
  /// Reports a failure of earlier work that is known by now. Where the call
  /// needs it, `stand` becomes a device for this call alone. `finishCall` is
  /// then for that one.
  virtual Status startCall(const CallMode &mode,
                           std::unique_ptr<Device> &stand) {
    return {};
  }
  virtual Status finishCall() { return {}; }
  /// Keeps memory that it did not allocate alive for the work of this call.
  virtual void hold(const Storage &storage) {}
  /// Drops `remains` once the calls that have been finished so far have run,
  /// and where no capture forbids it. With `waits`, they have run on return.
  virtual void retire(std::shared_ptr<void> remains, bool waits) {}
  /// Frees the memory that is kept for reuse, and what is retired and unused.
  virtual void emptyCache() {}

  /// A copy of `bytes` that is complete on return, for every stream.
  virtual Status createConstant(const void *from, uint64_t bytes,
                                Storage &storage) {
    Status status = allocate(bytes, storage);
    return status.failed() ? status : upload(storage.get(), from, bytes);
  }
  virtual Status launch(void *kernel, const Launch &launch) {
    return Status::error("this device runs no GPU kernels");
  }

  /// Aligned to at least 64 bytes, and not null for 0 bytes either.
  virtual Status allocate(uint64_t bytes, Storage &storage) = 0;
  virtual Status upload(void *to, const void *from, uint64_t bytes) = 0;
  virtual Status download(void *to, const void *from, uint64_t bytes) = 0;
  virtual Status copy(void *to, const void *from, uint64_t bytes) = 0;
  virtual Status synchronize() = 0;

  /// Null if there is none to be had.
  virtual std::shared_ptr<const Mailbox> openMailbox() { return nullptr; }
  /// Waits until it is filled, or else for all work.
  virtual Status await(const Mailbox &mailbox) { return synchronize(); }

  /// The `Workspace` of its kernels; null for the CPU.
  virtual void *getWorkspace() { return nullptr; }

  virtual Status load(const std::string &ptx,
                      std::unique_ptr<KernelLibrary> &library) = 0;

  /// Handles the items from `begin` up to `end`.
  using Task = void (*)(void *environment, int64_t begin, int64_t end);
  /// Runs host code over `items`, in runs of at least `grain`, and waits.
  virtual void parallelFor(Task task, void *environment, int64_t items,
                           int64_t grain) {
    task(environment, 0, items);
  }

  /// Held by a call that copies its tensors from the host, until it has its
  /// results. Its allocator may make another call.
  Turn hostCalls;
};

/// With 0 threads, one for each core that the process may use.
std::unique_ptr<Device> createCpuDevice(unsigned threads = 0);
/// The pool for the results that a GPU copies to the host.
Device &getHostMemory();
/// Makes every CPU device use the OpenMP runtime of a library that is loaded.
Status shareThreads(const char *library);

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_DEVICE_H
