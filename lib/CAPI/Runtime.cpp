//===- Runtime.cpp - Running compiled functions from C --------------------===//

#include "CAPI/Support.h"
#include "Runtime/Outputs.h"
#include "TensorDialect/Runtime/Interrupts.h"

using namespace mlir::td;
using namespace mlir::td::runtime;

TdError *runtime::toError(const Status &status) {
  if (!status.failed())
    return nullptr;
  const std::string &location = status.getLocation();
  return new TdError{(location.empty() ? "" : location + ": error: ") +
                         status.getMessage(),
                     status.getCode()};
}

static Status open(TdDevice id, std::unique_ptr<Device> &device) {
  if (id.type == TD_CPU && id.index == 0) {
    const char *threads = std::getenv("TD_THREADS");
    device = createCpuDevice(
        threads ? std::min(std::strtoul(threads, nullptr, 10), 1024UL) : 0);
    return {};
  }
  if (id.type != TD_CUDA && id.type != TD_GPU_SIM)
    return Status::error("cannot run on " + describe(id));
  CudaDriver driver;
  Status status =
      id.type == TD_CUDA ? CudaDriver::load(driver) : loadSimulator(driver);
  return status.failed() ? status : createCudaDevice(driver, device, id.index);
}

namespace {
struct OpenDevices {
  static OpenDevices &get() {
    static auto &all = *new OpenDevices;
    return all;
  }

  Mutex mutex;
  std::map<std::pair<int32_t, int32_t>, std::unique_ptr<Device>> byId;
};
} // namespace

Status runtime::getDevice(TdDevice id, Device *&device) {
  OpenDevices &devices = OpenDevices::get();
  std::scoped_lock lock(devices.mutex);
  std::unique_ptr<Device> &known = devices.byId[{id.type, id.index}];
  Status status = known ? Status() : open(id, known);
  device = known.get();
  return status;
}

TdDevice tdCurrentGpu() {
  // Whoever opens the device hears why there is no driver.
  CudaDriver driver;
  int ordinal = 0;
  bool hasContext = !CudaDriver::load(driver).failed() &&
                    driver.ctxGetDevice(&ordinal) == CudaDriver::kSuccess;
  return {TD_CUDA, hasContext ? ordinal : 0};
}

void tdEmptyCache() {
  std::vector<Device *> all = {&getHostMemory()};
  {
    OpenDevices &devices = OpenDevices::get();
    std::scoped_lock lock(devices.mutex);
    for (auto &[id, device] : devices.byId)
      if (device)
        all.push_back(device.get());
  }
  std::ranges::for_each(all, &Device::emptyCache);
}

void tdSetInterruptHook(bool (*hook)()) { Interrupts::setHook(hook); }

const char *tdErrorMessage(const TdError *error) {
  return error->message.c_str();
}
int32_t tdErrorCode(const TdError *error) { return error->code; }

bool tdErrorIsMisuse(const TdError *error) {
  return error->code == TD_ERROR_MISUSE;
}
void tdErrorDestroy(TdError *error) { delete error; }
void tdStorageRelease(TdStorage *storage) {
  delete reinterpret_cast<Storage *>(storage);
}
void *tdStorageOwner(const TdStorage *storage, const TdAllocator *allocator) {
  const Loan *loan =
      storage
          ? std::get_deleter<Loan>(*reinterpret_cast<const Storage *>(storage))
          : nullptr;
  bool isItsOwn = loan && loan->allocator.allocate == allocator->allocate &&
                  loan->allocator.user == allocator->user;
  return isItsOwn ? loan->owner : nullptr;
}

TdError *tdFunctionLoad(const TdArtifact *artifact, TdDevice id,
                        TdFunction **function) {
  Artifact parsed;
  Device *device = nullptr;
  std::shared_ptr<Function> loaded;
  // The other fields mean nothing in a version that is not known.
  Status status = checkAbiVersion(artifact->abiVersion);
  if (!status.failed())
    status = Artifact::deserialize(
        {static_cast<const char *>(artifact->data), artifact->size}, parsed);
  if (!status.failed())
    status = getDevice(id, device);
  if (!status.failed())
    status = Function::load(parsed,
                            reinterpret_cast<Function::Entry>(artifact->entry),
                            nullptr, *device, loaded);
  *function = loaded ? new TdFunction{loaded} : nullptr;
  return toError(status);
}

void tdFunctionDestroy(TdFunction *function) { delete function; }

static TdParameter toParameter(std::span<const Guard> guards, size_t index) {
  if (index >= guards.size())
    return {};
  const Guard &guard = guards[index];
  return {guard.dtype,
          guard.isTensor,
          guard.isDataDependent,
          static_cast<int32_t>(guard.sizes.size()),
          guard.sizes.data(),
          guard.trueSizes.empty() ? nullptr : guard.trueSizes.data()};
}

size_t tdFunctionNumArguments(const TdFunction *function) {
  return function->callable->getArguments().size();
}
size_t tdFunctionNumResults(const TdFunction *function) {
  return function->callable->getResults().size();
}

TdParameter tdFunctionArgument(const TdFunction *function, size_t index) {
  return toParameter(function->callable->getArguments(), index);
}

TdParameter tdFunctionResult(const TdFunction *function, size_t index) {
  return toParameter(function->callable->getResults(), index);
}

bool tdFunctionUpdatesArgument(const TdFunction *function, size_t index) {
  std::span<const Guard> guards = function->callable->getArguments();
  return index < guards.size() && guards[index].isUpdated;
}

TdStatistics tdFunctionStatistics(const TdFunction *function) {
  TdStatistics statistics{};
  function->callable->count(statistics);
  return statistics;
}

TdError *tdFunctionCall(TdFunction *function, const TdTensor *arguments,
                        size_t numArguments, TdTensor *results,
                        const TdCallOptions *options) {
  return toError(
      function->callable->call({arguments, numArguments}, results,
                               options ? *options : TdCallOptions{}));
}

TdError *tdSynchronize(TdDevice id, void *stream) {
  Device *device = nullptr, *queue = nullptr;
  Status status = getDevice(id, device);
  if (!status.failed())
    status = device->getQueue(stream, queue);
  return toError(status.failed() ? status : queue->synchronize());
}

TdError *tdShareThreads(const char *library) {
  return toError(shareThreads(library));
}

TdError *tdComplyWith(const TdTensor *tensor, const TdTensor *profiled) {
  if (profiled->rank < 0 || profiled->rank > TD_MAX_RANK ||
      profiled->dtype.bits < 8)
    return new TdError{"the profiled tensor has an invalid rank or dtype"};
  std::string why;
  return complyWith(*tensor, Guard::profile(*profiled), profiled->device, &why)
             ? nullptr
             : new TdError{"it " + why};
}
