//===- Queue.h - A stream of a GPU, and its memory pool ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_CUDA_QUEUE_H
#define TENSORDIALECT_LIB_RUNTIME_CUDA_QUEUE_H

#include "Runtime/Cuda/Faults.h"
#include "Runtime/Cuda/Mailboxes.h"
#include "Runtime/Memory/BlockCache.h"

namespace mlir::td::runtime {

class CapturedMemory;

/// What a queue needs of the device that it belongs to.
class QueueOwner {
public:
  explicit QueueOwner(std::shared_ptr<CudaContext> context)
      : replayFaults(std::move(context)) {}
  /// Gives the idle memory of every queue back to the driver.
  virtual void trimPools() = 0;

  /// A caller's graph may be replayed on any stream, so every queue reports
  /// its faults.
  Faults replayFaults;

protected:
  ~QueueOwner() = default;
};

/// All its work is in order, so a freed block can be reused at once.
class CudaQueue : public Device {
public:
  CudaQueue(std::shared_ptr<CudaContext> context, QueueOwner &owner,
            Handle stream);
  Status open();

  std::string getName() const override { return context->name; }
  /// The driver compiles PTX for any later chip, and we use nothing newer.
  std::string getChip() const override {
    return "sm_" + std::to_string(std::min(context->capability, 90));
  }
  int getCapability() const override { return context->capability; }
  int getMultiprocessors() const override { return context->multiprocessors; }
  TdDevice getId() const override {
    return {context->driver.deviceType, context->ordinal};
  }
  void *getStream() const override { return stream; }
  void *getWorkspace() override { return workspace.get(); }

  bool isCaptured() const override;
  Status startCall(const CallMode &mode,
                   std::unique_ptr<Device> &stand) override;
  Status finishCall() override;
  Status createConstant(const void *from, uint64_t bytes,
                        Storage &storage) override;
  Status launch(void *kernel, const Launch &launch) override;
  Status allocate(uint64_t bytes, Storage &storage) override;
  Status upload(void *to, const void *from, uint64_t bytes) override;
  Status download(void *to, const void *from, uint64_t bytes) override;
  Status copy(void *to, const void *from, uint64_t bytes) override;
  Status synchronize() override;
  std::shared_ptr<const Mailbox> openMailbox() override {
    return mailboxes.take();
  }
  Status await(const Mailbox &mailbox) override;
  Status load(const std::string &, std::unique_ptr<KernelLibrary> &) override {
    return Status::error("kernels are loaded by a device, not by its streams");
  }

  void trimPool() { cache.trim(0); }
  /// The end of its last call, or null.
  std::shared_ptr<const Event> getLastCall();

  const std::shared_ptr<CudaContext> context;
  QueueOwner &owner;
  Faults faults;

  /// What the calls within one capture of the stream share.
  struct {
    Mutex mutex;
    uint64_t id = 0;
    std::weak_ptr<CapturedMemory> memory;
  } capture;

protected:
  Handle stream;

private:
  /// Tries `allocate`, and once more with all the memory that can be freed.
  Status withAllMemory(const std::function<Status()> &allocate);
  bool hasFault() const {
    return faults.hasAny() || owner.replayFaults.hasAny();
  }

  BlockCache cache;
  Storage workspace;
  Mailboxes mailboxes{*context};
  Mutex lastCallMutex;
  std::shared_ptr<Event> lastCall;
};

/// Stands in for a queue during one call.
class StandIn : public Device {
public:
  explicit StandIn(CudaQueue &queue) : queue(queue), context(*queue.context) {}

  std::string getName() const override { return queue.getName(); }
  int getMultiprocessors() const override { return context.multiprocessors; }
  TdDevice getId() const override { return queue.getId(); }
  Status load(const std::string &ptx,
              std::unique_ptr<KernelLibrary> &library) override {
    return queue.load(ptx, library);
  }
  /// What is allocated stays so for as long as `held` does.
  Status allocate(uint64_t bytes, Storage &storage) override {
    Status status = queue.allocate(bytes, storage);
    hold(storage);
    return status;
  }
  void hold(const Storage &storage) override { held.push_back(storage); }

protected:
  CudaQueue &queue;
  CudaContext &context;
  std::vector<std::shared_ptr<const void>> held;
};

/// Launches the kernels between two other pieces of work as one graph.
std::unique_ptr<Device> createGraphLauncher(CudaQueue &queue,
                                            const CallMode &mode);
/// Works within the caller's capture `id`, of `graph`.
Status joinCapture(CudaQueue &queue, const CallMode &mode, uint64_t id,
                   Handle graph, std::unique_ptr<Device> &stand);

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_CUDA_QUEUE_H
