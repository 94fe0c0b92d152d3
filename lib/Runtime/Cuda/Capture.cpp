//===- Capture.cpp - A call within the caller's capture -------------------===//
//
// The caller's graph may be replayed at any time, on any stream. So it gets a
// workspace of its own, and keeps the code and all the call's memory alive.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Cuda/Queue.h"

using namespace mlir::td::runtime;

/// The pool's blocks will not do: earlier kernels may still use them when a
/// replay starts. The calls within one capture of a stream run in order, so
/// they can share these.
class mlir::td::runtime::CapturedMemory {
public:
  Status allocate(const CudaContext &context, uint64_t bytes,
                  Storage &storage) {
    uint64_t most = context.driver.cachesMemory ? 2 * bytes : bytes;
    std::scoped_lock lock(mutex);
    auto found = std::find_if(
        blocks.lower_bound(bytes), blocks.end(), [&](const auto &entry) {
          return entry.first > most || entry.second.lease.expired();
        });
    if (found == blocks.end() || found->first > most) {
      Storage memory;
      if (Status status = context.allocate(bytes, memory); status.failed())
        return status;
      found = blocks.emplace(bytes, Block{memory, {}});
    }
    Block &block = found->second;
    // A result may outlive the graph.
    storage =
        Storage(block.memory.get(),
                [memory = block.memory](void *) mutable { memory.reset(); });
    block.lease = storage;
    return {};
  }

  Storage workspace;

private:
  struct Block {
    Storage memory;
    std::weak_ptr<void> lease;
  };

  Mutex mutex;
  std::multimap<uint64_t, Block> blocks;
};

namespace {

class CaptureGuest final : public StandIn {
public:
  CaptureGuest(CudaQueue &queue, Handle graph,
               std::shared_ptr<CapturedMemory> shared,
               std::shared_ptr<const void> code)
      : StandIn(queue), graph(graph), memory(*shared) {
    held = {std::move(shared), std::move(code)};
  }

  bool isCaptured() const override { return true; }
  void *getWorkspace() override { return memory.workspace.get(); }
  Status allocate(uint64_t bytes, Storage &storage) override {
    return memory.allocate(context, bytes, storage);
  }
  Status launch(void *kernel, const Launch &launch) override {
    return queue.launch(kernel, launch);
  }
  Status copy(void *to, const void *from, uint64_t bytes) override {
    return queue.copy(to, from, bytes);
  }

  // These fail before the driver sees them, so the capture stays valid.
  Status upload(void *, const void *, uint64_t) override {
    return Status::error(
        "the host cannot write an element while its stream is captured");
  }
  Status download(void *, const void *, uint64_t) override {
    return synchronize();
  }
  Status synchronize() override {
    return Status::error("the host cannot wait for a count while its stream is "
                         "captured; use bounded mode");
  }

  Status finishCall() override {
    struct Holdings {
      std::shared_ptr<CudaContext> context;
      std::vector<std::shared_ptr<const void>> held;
    };
    auto destroy = [](void *pointer) {
      std::shared_ptr<Holdings> holdings(static_cast<Holdings *>(pointer));
      CudaContext &owner = *holdings->context;
      owner.bury(std::move(holdings));
    };
    // If the driver refuses them, they are never freed: the kernels are in the
    // graph.
    auto *holdings = new Holdings{queue.context, std::move(held)};
    Handle object = nullptr;
    CudaContext::Scope driver = context.enter();
    CudaDriver::Result result = driver->userObjectCreate(
        &object, holdings, destroy, 1, CudaDriver::kNoDestructorSync);
    if (result == CudaDriver::kSuccess)
      result = driver->graphRetainUserObject(graph, object, 1,
                                             CudaDriver::kMoveObject);
    return context.check(result, "cannot hand memory to the captured graph");
  }

private:
  Handle graph;
  CapturedMemory &memory;
};

} // namespace

Status mlir::td::runtime::joinCapture(CudaQueue &queue, const CallMode &mode,
                                      uint64_t id, Handle graph,
                                      std::unique_ptr<Device> &stand) {
  std::scoped_lock lock(queue.capture.mutex);
  std::shared_ptr<CapturedMemory> memory =
      queue.capture.id == id ? queue.capture.memory.lock() : nullptr;
  if (!memory) {
    memory = std::make_shared<CapturedMemory>();
    if (Status status =
            queue.owner.replayFaults.createWorkspace(memory->workspace);
        status.failed())
      return status;
    queue.capture.id = id;
    queue.capture.memory = memory;
  }
  stand = std::make_unique<CaptureGuest>(queue, graph, memory, mode.code);
  return {};
}
