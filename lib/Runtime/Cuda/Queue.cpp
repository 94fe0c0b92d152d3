//===- Queue.cpp - A stream of a GPU, and its memory pool -----------------===//

#include "Runtime/Cuda/Queue.h"

using namespace mlir::td::runtime;

CudaQueue::CudaQueue(std::shared_ptr<CudaContext> shared, Handle stream)
    : context(std::move(shared)), stream(stream),
      cache([this](uint64_t bytes) { return context->allocate(bytes); },
            [this](void *block, uint64_t) { context->free(block); },
            context->driver.cachesMemory) {}

CudaQueue::~CudaQueue() {
  if (fault)
    context->enterRelaxed()->memFreeHost(fault);
}

Status CudaQueue::open() {
  void *memory = nullptr;
  Status status =
      context->check(context->enterRelaxed()->memHostAlloc(
                         &memory, sizeof(Fault), CudaDriver::kMapped),
                     "cannot map host memory");
  if (status.failed())
    return status;
  fault = new (memory) Fault();
  return createWorkspace(workspace);
}

Status CudaQueue::createWorkspace(Storage &storage) {
  Workspace initial;
  Status status =
      context->check(context->enterRelaxed()->memHostGetDevicePointer(
                         &initial.fault, fault, 0),
                     "cannot map host memory");
  if (!status.failed())
    status = createConstant(&initial, sizeof(initial), storage);
  std::scoped_lock lock(mutex);
  std::erase_if(workspaces, std::mem_fn(&std::weak_ptr<void>::expired));
  workspaces.push_back(storage);
  return status;
}

Status CudaQueue::createConstant(const void *from, uint64_t bytes,
                                 Storage &storage) {
  void *memory = context->allocate(bytes);
  if (!memory)
    return Status::error("out of memory: cannot allocate " +
                         std::to_string(bytes) + " bytes");
  Storage created(memory,
                  [context = context](void *freed) { context->free(freed); });
  Status status =
      bytes == 0 ? Status() : context->uploadNow(memory, from, bytes);
  if (!status.failed())
    storage = created;
  return status;
}

Status CudaQueue::startCall(const CallMode &mode,
                            std::unique_ptr<Device> &stand) {
  int state = CudaDriver::kNotCapturing;
  Handle graph = nullptr;
  Status status =
      context->check(context->enter()->streamGetCaptureInfo(
                         stream, &state, nullptr, &graph, nullptr, nullptr),
                     "cannot use the stream");
  if (status.failed())
    return status;
  if (state == CudaDriver::kCaptureFailed)
    return Status::error("the stream's capture has failed already");
  if (state == CudaDriver::kCapturing)
    return joinCapture(*this, mode, graph, stand);

  context->collect();
  // A caller that never waits must still hear of it.
  if (std::atomic_ref(fault->text).load(std::memory_order_relaxed))
    if (Status earlier = synchronize(); earlier.failed())
      return Status::error(earlier.getMessage() +
                               " (in an earlier call on this stream)",
                           earlier.getLocation());
  if (mode.graphs)
    stand = createGraphLauncher(*this, mode);
  return {};
}

Status CudaQueue::launch(void *kernel, const Launch &launch) {
  auto [function, grid, block, sharedBytes, parameters, extra] =
      toNode(kernel, launch);
  return context->check(context->enter()->launchKernel(
      function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
      sharedBytes, stream, parameters, extra));
}

Status CudaQueue::allocate(uint64_t bytes, Storage &storage) {
  Status status = cache.allocate(bytes, storage);
  // After a kernel's fault every call fails, and the fault is the cause.
  if (status.failed())
    if (Status earlier = synchronize(); earlier.failed())
      return earlier;
  return status;
}

Status CudaQueue::upload(void *to, const void *from, uint64_t bytes) {
  // The driver stages pageable memory before it returns.
  return context->check(
      context->enter()->memcpyHtoDAsync(asAddress(to), from, bytes, stream),
      "cannot copy to the device");
}

Status CudaQueue::download(void *to, const void *from, uint64_t bytes) {
  Status status = context->check(
      context->enter()->memcpyDtoHAsync(to, asAddress(from), bytes, stream),
      "cannot copy from the device");
  return status.failed() ? status : synchronize();
}

Status CudaQueue::copy(void *to, const void *from, uint64_t bytes) {
  return context->check(context->enter()->memcpyDtoDAsync(
                            asAddress(to), asAddress(from), bytes, stream),
                        "cannot copy on the device");
}

Status CudaQueue::synchronize() {
  Status status = context->check(context->enter()->streamSynchronize(stream),
                                 "the device has failed");
  if (status.failed())
    return status;
  takeFault();
  std::scoped_lock lock(mutex);
  return std::exchange(unreported, {});
}

void CudaQueue::takeFault() {
  std::scoped_lock lock(mutex);
  if (!fault || !fault->text)
    return;
  Status status = std::exchange(*fault, {}).getStatus();
  if (!unreported.failed())
    unreported = status;
  uint32_t isClaimed = 0;
  for (const std::weak_ptr<void> &known : workspaces)
    if (Storage live = known.lock())
      (void)context->uploadNow(live.get(), &isClaimed, sizeof(isClaimed));
}
