//===- Queue.cpp - A stream of a GPU, and its memory pool -----------------===//

#include "Runtime/Cuda/Queue.h"

#include <chrono>

using namespace mlir::td::runtime;

CudaQueue::CudaQueue(std::shared_ptr<CudaContext> shared, QueueOwner &owner,
                     Handle stream)
    : context(std::move(shared)), owner(owner), faults(context), stream(stream),
      cache([this](uint64_t bytes) { return context->allocate(bytes); },
            [this](void *block, uint64_t) { context->free(block); },
            context->driver.cachesMemory) {}

Status CudaQueue::open() {
  Status status = faults.open();
  if (!status.failed())
    status = mailboxes.open();
  return status.failed() ? status : faults.createWorkspace(workspace);
}

Status CudaQueue::withAllMemory(const std::function<Status()> &allocate) {
  Status status = allocate();
  if (!status.failed() || isCaptured())
    return status;
  // After a kernel's fault every call fails, and the fault is the cause.
  if (Status earlier = synchronize(); earlier.failed())
    return earlier;
  context->collect();
  owner.trimPools();
  return allocate();
}

Status CudaQueue::createConstant(const void *from, uint64_t bytes,
                                 Storage &storage) {
  return withAllMemory(
      [&] { return context->createConstant(from, bytes, storage); });
}

bool CudaQueue::isCaptured() const {
  int state = CudaDriver::kNotCapturing;
  context->enter()->streamGetCaptureInfo(stream, &state, nullptr, nullptr,
                                         nullptr, nullptr);
  return state != CudaDriver::kNotCapturing;
}

Status CudaQueue::startCall(const CallMode &mode,
                            std::unique_ptr<Device> &stand) {
  int state = CudaDriver::kNotCapturing;
  uint64_t id = 0;
  Handle graph = nullptr;
  Status status =
      context->check(context->enter()->streamGetCaptureInfo(
                         stream, &state, &id, &graph, nullptr, nullptr),
                     "cannot use the stream");
  if (status.failed())
    return status;
  if (state == CudaDriver::kCaptureFailed)
    return Status::error("the stream's capture has failed already");
  if (state == CudaDriver::kCapturing)
    return joinCapture(*this, mode, id, graph, stand);

  context->collect();
  // A caller that never waits must still hear of it.
  if (hasFault())
    if (Status earlier = synchronize(); earlier.failed())
      return Status::error(earlier.getMessage() +
                               " (in an earlier call on this stream)",
                           earlier.getLocation(), earlier.getCode());
  if (mode.graphs)
    stand = createGraphLauncher(*this, mode);
  return {};
}

Status CudaQueue::finishCall() {
  std::scoped_lock lock(lastCallMutex);
  // What waits for an earlier call must not wait for this one too.
  if (lastCall.use_count() != 1)
    lastCall = std::make_shared<Event>(*context);
  return lastCall->record(stream);
}

std::shared_ptr<const Event> CudaQueue::getLastCall() {
  std::scoped_lock lock(lastCallMutex);
  return lastCall;
}

Status CudaQueue::launch(void *kernel, const Launch &launch) {
  auto [function, grid, block, sharedBytes, parameters, extra] =
      toNode(kernel, launch);
  return context->check(context->enter()->launchKernel(
      function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
      sharedBytes, stream, parameters, extra));
}

Status CudaQueue::allocate(uint64_t bytes, Storage &storage) {
  auto take = [&] { return cache.allocate(bytes, storage); };
  return withAllMemory(std::ref(take));
}

Status CudaQueue::upload(void *to, const void *from, uint64_t bytes) {
  // The driver does not promise to have read pageable memory when it returns.
  CudaContext::Scope driver = context->enterRelaxed();
  CudaDriver::Result result =
      driver->memcpyHtoDAsync(asAddress(to), from, bytes, stream);
  return context->check(result == CudaDriver::kSuccess
                            ? driver->streamSynchronize(stream)
                            : result,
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

Status CudaQueue::await(const Mailbox &mailbox) {
  // A kernel that has crashed fills no mailbox, and only the driver knows. To
  // ask it all the time would delay the count.
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kPatience{50};
  for (Clock::time_point asked = Clock::now(); mailbox.isEmpty();) {
    if (Clock::now() - asked < kPatience)
      continue;
    if (context->enterRelaxed()->streamQuery(stream) != CudaDriver::kNotReady)
      return synchronize();
    asked = Clock::now();
  }
  return hasFault() ? synchronize() : Status();
}

Status CudaQueue::synchronize() {
  Mailboxes::Set abandoned = mailboxes.claimAbandoned();
  // Another thread's capture would forbid the wait.
  Status status =
      context->check(context->enterRelaxed()->streamSynchronize(stream),
                     "the device has failed");
  mailboxes.giveBack(abandoned);
  if (!status.failed())
    status = faults.take();
  return status.failed() ? status : owner.replayFaults.take();
}
