//===- Faults.cpp - The checks that kernels have failed -------------------===//

#include "Runtime/Cuda/Faults.h"

#include "Runtime/Messages.h"

using namespace mlir::td::runtime;

Faults::~Faults() {
  if (fault)
    context->enterRelaxed()->memFreeHost(fault);
}

Status Faults::open() {
  void *memory = nullptr;
  Status status =
      context->check(context->enterRelaxed()->memHostAlloc(
                         &memory, sizeof(Fault), CudaDriver::kMapped),
                     "cannot map host memory");
  if (!status.failed())
    fault = new (memory) Fault();
  return status;
}

Status Faults::createWorkspace(Storage &storage) {
  Workspace initial;
  Status status =
      context->check(context->enterRelaxed()->memHostGetDevicePointer(
                         &initial.fault, fault, 0),
                     "cannot map host memory");
  if (!status.failed())
    status = context->createConstant(&initial, sizeof(initial), storage);
  std::scoped_lock lock(mutex);
  std::erase_if(workspaces, std::mem_fn(&std::weak_ptr<void>::expired));
  workspaces.push_back(storage);
  return status;
}

bool Faults::hasAny() const {
  return hasSaved || (fault && std::atomic_ref(fault->text).load());
}

void Faults::save() {
  std::scoped_lock lock(mutex);
  if (!fault || !std::atomic_ref(fault->text).load())
    return;
  if (!hasSaved.exchange(true))
    saved = toStatus(*fault);
  std::atomic_ref(fault->text).store(nullptr);
  uint32_t isClaimed = 0;
  for (const std::weak_ptr<void> &known : workspaces)
    if (Storage live = known.lock())
      (void)context->uploadNow(live.get(), &isClaimed, sizeof(isClaimed));
}

Status Faults::take() {
  if (!hasAny())
    return {};
  save();
  std::scoped_lock lock(mutex);
  hasSaved = false;
  return std::exchange(saved, {});
}
