//===- Device.h - Where buffers live and kernels run ------------*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_DEVICE_H
#define TENSORDIALECT_RUNTIME_DEVICE_H

#include "TensorDialect/Runtime/Status.h"

#include <array>
#include <cstdint>
#include <memory>

namespace mlir::td::runtime {

/// Owns a block of a device's memory. The device must outlive it.
using Storage = std::shared_ptr<void>;

struct Launch {
  std::array<int64_t, 3> grid, block;
  /// A pointer to each of the kernel's parameters.
  void **parameters;
};

/// Loaded device code. The device must outlive it.
class KernelLibrary {
public:
  virtual ~KernelLibrary() = default;
  virtual Status launch(const char *kernel, const Launch &launch) = 0;
};

/// Work happens in the order in which it is asked for. Only `download` and
/// `synchronize` wait for it, and they report a check that a kernel has failed.
class Device {
public:
  virtual ~Device() = default;

  virtual std::string getName() const = 0;
  /// The chip to compile kernels for, such as `sm_90`; empty for the CPU.
  virtual std::string getChip() const { return ""; }

  /// Aligned to at least 64 bytes, and not null for 0 bytes either.
  virtual Status allocate(uint64_t bytes, Storage &storage) = 0;
  virtual Status upload(void *to, const void *from, uint64_t bytes) = 0;
  virtual Status download(void *to, const void *from, uint64_t bytes) = 0;
  virtual Status copy(void *to, const void *from, uint64_t bytes) = 0;
  virtual Status synchronize() = 0;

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
};

/// With 0 threads, one for each core that the process may use.
std::unique_ptr<Device> createCpuDevice(unsigned threads = 0);

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_DEVICE_H
