//===- Context.h - What the streams of one GPU share ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_CUDA_CONTEXT_H
#define TENSORDIALECT_LIB_RUNTIME_CUDA_CONTEXT_H

#include "TensorDialect/Runtime/CudaDriver.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace mlir::td::runtime {

using Handle = CudaDriver::Handle;

inline CudaDriver::Address asAddress(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

class Event;
using Events = std::vector<std::shared_ptr<const Event>>;

class CudaContext : public std::enable_shared_from_this<CudaContext> {
public:
  explicit CudaContext(CudaDriver driver) : driver(std::move(driver)) {}
  ~CudaContext();
  Status open(int ordinal);

  /// The driver, with this context current until the end of the expression. The
  /// caller's is current again after that.
  class Scope {
  public:
    Scope(const CudaContext &context, bool isRelaxed);
    Scope(const Scope &) = delete;
    ~Scope();
    const CudaDriver *operator->() const { return &driver; }

  private:
    const CudaDriver &driver;
    std::optional<Handle> previous;
    std::optional<int> captureMode;
  };
  Scope enter() const { return {*this, false}; }
  /// The same, for what a capture would forbid although it is no part of it.
  Scope enterRelaxed() const { return {*this, true}; }

  Status check(CudaDriver::Result result, std::string_view action = "") const;

  /// Memory outside the pools; null if there is none.
  void *allocate(uint64_t bytes) const;
  void free(void *memory) const;
  Status allocate(uint64_t bytes, Storage &storage) const;
  Status createConstant(const void *from, uint64_t bytes,
                        Storage &storage) const;
  /// Complete on return, whatever the other streams do.
  Status uploadNow(void *to, const void *from, uint64_t bytes) const;

  /// A destructor may run where the driver forbids calls: in its own callbacks,
  /// and during a capture. So it leaves its `remains` here, and `collect` drops
  /// them once all of `after` has happened.
  void bury(std::shared_ptr<void> remains, Events after = {});
  void collect();

  const CudaDriver driver;
  std::string name;
  int ordinal = 0, capability = 0, multiprocessors = 0;

private:
  struct Grave {
    std::shared_ptr<void> remains;
    Events after;
  };

  int device = 0;
  Handle context = nullptr, sideStream = nullptr;
  Mutex mutex;
  std::vector<Grave> buried;
  std::atomic<bool> hasBuried = false;
};

/// A place in the work of a stream. It outlasts the stream, which is the
/// caller's to destroy.
class Event {
public:
  explicit Event(const CudaContext &context) : context(context) {}
  Event(const Event &) = delete;
  ~Event();

  Status record(Handle stream);
  /// After a failure of the device, nothing runs any more either.
  bool hasHappened() const;
  void wait() const;

private:
  const CudaContext &context;
  Handle handle = nullptr;
};

/// A size that does not fit must not wrap around to a legal one.
inline CudaDriver::KernelNode toNode(Handle kernel, const Launch &launch) {
  CudaDriver::KernelNode node{.function = kernel,
                              .parameters = launch.parameters};
  auto narrow = [](int64_t size) {
    return std::in_range<unsigned>(size) ? static_cast<unsigned>(size) : ~0U;
  };
  std::ranges::transform(launch.grid, node.grid.begin(), narrow);
  std::ranges::transform(launch.block, node.block.begin(), narrow);
  return node;
}

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_CUDA_CONTEXT_H
