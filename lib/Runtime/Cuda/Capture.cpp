//===- Capture.cpp - A call within the caller's capture -------------------===//
//
// The caller's graph may be replayed at any time, on any stream. So it gets a
// workspace of its own, and keeps the code and all the call's memory alive.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Cuda/Queue.h"

using namespace mlir::td::runtime;

namespace {

class CaptureGuest final : public StandIn {
public:
  CaptureGuest(CudaQueue &queue, Handle graph, Storage workspace,
               std::shared_ptr<const void> code)
      : StandIn(queue), graph(graph), workspace(workspace.get()) {
    held = {std::move(workspace), std::move(code)};
  }

  void *getWorkspace() override { return workspace; }
  /// Earlier kernels may still use the pool's blocks when a replay starts.
  Status allocate(uint64_t bytes, Storage &storage) override {
    Status status = context.allocate(bytes, storage);
    hold(storage);
    return status;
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
  void *workspace;
};

} // namespace

Status mlir::td::runtime::joinCapture(CudaQueue &queue, const CallMode &mode,
                                      Handle graph,
                                      std::unique_ptr<Device> &stand) {
  Storage workspace;
  Status status = queue.owner.replayFaults.createWorkspace(workspace);
  if (!status.failed())
    stand = std::make_unique<CaptureGuest>(queue, graph, workspace, mode.code);
  return status;
}
