//===- CudaDevice.cpp - A GPU, through the driver's table -----------------===//

#include "TensorDialect/Runtime/CudaDriver.h"

#include "Runtime/BlockCache.h"
#include "TensorDialect/Runtime/Workspace.h"

#include <bit>

using namespace mlir::td::runtime;
using Handle = CudaDriver::Handle;

static CudaDriver::Address asAddress(const void *pointer) {
  return std::bit_cast<CudaDriver::Address>(pointer);
}

namespace {

/// All work goes to one stream, so a freed block can be reused at once.
class CudaDevice final : public Device {
public:
  explicit CudaDevice(CudaDriver table)
      : driver(std::move(table)),
        cache([this](uint64_t bytes) { return acquire(bytes); },
              [this](void *block, uint64_t) {
                enter().memFree(asAddress(block));
              },
              driver.cachesMemory) {}

  ~CudaDevice() override {
    cache.trim(0);
    if (workspace != 0)
      enter().memFree(workspace);
    if (fault)
      enter().memFreeHost(fault);
    if (stream)
      enter().streamDestroy(stream);
    if (context)
      driver.devicePrimaryCtxRelease(ordinal);
  }

  Status open() {
    std::array<char, 256> text{};
    CudaDriver::Result result = driver.init(0);
    auto then = [&](const auto &function, auto... arguments) {
      if (result == CudaDriver::kSuccess)
        result = function(arguments...);
    };
    then(driver.deviceGet, &ordinal, 0);
    then(driver.deviceGetName, text.data(), text.size() - 1, ordinal);
    then(driver.deviceGetAttribute, &major, CudaDriver::kCapabilityMajor,
         ordinal);
    then(driver.deviceGetAttribute, &minor, CudaDriver::kCapabilityMinor,
         ordinal);
    then(driver.devicePrimaryCtxRetain, &context, ordinal);
    then(driver.ctxSetCurrent, context);
    then(driver.streamCreate, &stream, 0);
    Workspace initial;
    then(driver.memHostAlloc, reinterpret_cast<void **>(&fault), sizeof(Fault),
         CudaDriver::kMapped);
    then(driver.memHostGetDevicePointer, &initial.fault, fault, 0);
    then(driver.memAlloc, &workspace, sizeof(Workspace));
    then(driver.memcpyHtoDAsync, workspace, &initial, sizeof(Workspace),
         stream);
    if (fault)
      *fault = {};
    name = text.data();
    return check(result, "cannot open a CUDA device");
  }

  std::string getName() const override { return name; }

  /// The driver compiles PTX for any later chip, and we use nothing newer.
  std::string getChip() const override {
    return "sm_" + std::to_string(major >= 9 ? 90 : 10 * major + minor);
  }

  Status allocate(uint64_t bytes, Storage &storage) override {
    Status status = cache.allocate(bytes, storage);
    // After a kernel's fault every call fails, and the fault is the cause.
    if (status.failed())
      if (Status earlier = synchronize(); earlier.failed())
        return earlier;
    return status;
  }

  Status upload(void *to, const void *from, uint64_t bytes) override {
    // The driver stages pageable memory before it returns.
    return check(enter().memcpyHtoDAsync(asAddress(to), from, bytes, stream),
                 "cannot copy to the device");
  }

  Status download(void *to, const void *from, uint64_t bytes) override {
    Status status =
        check(enter().memcpyDtoHAsync(to, asAddress(from), bytes, stream),
              "cannot copy from the device");
    return status.failed() ? status : synchronize();
  }

  Status copy(void *to, const void *from, uint64_t bytes) override {
    return check(
        enter().memcpyDtoDAsync(asAddress(to), asAddress(from), bytes, stream),
        "cannot copy on the device");
  }

  Status synchronize() override {
    wait();
    std::scoped_lock lock(mutex);
    return std::exchange(unreported, {});
  }

  /// Keeps any failure for the next `synchronize`. A fault's text lives only as
  /// long as the code that raised it.
  void wait() {
    Status status =
        check(enter().streamSynchronize(stream), "the device has failed");
    std::scoped_lock lock(mutex);
    if (!status.failed() && fault->text) {
      status = std::exchange(*fault, {}).getStatus();
      uint32_t isClaimed = 0;
      driver.memcpyHtoDAsync(workspace, &isClaimed, sizeof(isClaimed), stream);
    }
    if (!unreported.failed())
      unreported = status;
  }

  void *getWorkspace() override { return std::bit_cast<void *>(workspace); }

  Status load(const std::string &ptx,
              std::unique_ptr<KernelLibrary> &library) override;

  /// The driver, with our context current on this thread.
  const CudaDriver &enter() const {
    driver.ctxSetCurrent(context);
    return driver;
  }

  Status check(CudaDriver::Result result, std::string_view action,
               std::string_view subject = "") const {
    if (result == CudaDriver::kSuccess)
      return {};
    const char *reason = nullptr;
    driver.getErrorString(result, &reason);
    return Status::error(
        std::string(action).append(subject) + ": " +
        (reason ? reason : "CUDA error " + std::to_string(result)));
  }

  Handle getStream() const { return stream; }

private:
  void *acquire(uint64_t bytes) const {
    CudaDriver::Address address = 0;
    if (enter().memAlloc(&address, bytes) != CudaDriver::kSuccess)
      return nullptr;
    return std::bit_cast<void *>(address);
  }

  CudaDriver driver;
  BlockCache cache;
  std::string name;
  int ordinal = 0, major = 0, minor = 0;
  Handle context = nullptr, stream = nullptr;
  CudaDriver::Address workspace = 0;
  Fault *fault = nullptr;
  std::mutex mutex;
  Status unreported;
};

class CudaLibrary final : public KernelLibrary {
public:
  CudaLibrary(CudaDevice &device, Handle module)
      : device(device), module(module) {}
  ~CudaLibrary() override {
    device.wait();
    device.enter().moduleUnload(module);
  }

  Status launch(const char *kernel, const Launch &launch) override {
    // A size that does not fit must not wrap around to a legal one.
    auto narrow = [](int64_t size) {
      return std::in_range<unsigned>(size) ? static_cast<unsigned>(size) : ~0U;
    };
    const CudaDriver &driver = device.enter();
    Handle function = nullptr;
    CudaDriver::Result result =
        driver.moduleGetFunction(&function, module, kernel);
    if (result == CudaDriver::kSuccess)
      result = driver.launchKernel(
          function, narrow(launch.grid[0]), narrow(launch.grid[1]),
          narrow(launch.grid[2]), narrow(launch.block[0]),
          narrow(launch.block[1]), narrow(launch.block[2]), 0,
          device.getStream(), launch.parameters, nullptr);
    return device.check(result, "cannot run the kernel ", kernel);
  }

private:
  CudaDevice &device;
  Handle module;
};

} // namespace

Status CudaDevice::load(const std::string &ptx,
                        std::unique_ptr<KernelLibrary> &library) {
  std::array<char, 2048> log{};
  std::array options = {CudaDriver::kErrorLog, CudaDriver::kErrorLogSize};
  std::array<void *, 2> values = {log.data(),
                                  std::bit_cast<void *>(log.size() - 1)};
  Handle module = nullptr;
  Status status =
      check(enter().moduleLoadDataEx(&module, ptx.c_str(), options.size(),
                                     options.data(), values.data()),
            "cannot load the kernels");
  if (status.failed())
    return Status::error(status.getMessage() + (log[0] != 0 ? "\n" : "") +
                         log.data());
  library = std::make_unique<CudaLibrary>(*this, module);
  return {};
}

Status mlir::td::runtime::createCudaDevice(CudaDriver driver,
                                           std::unique_ptr<Device> &device) {
  auto opened = std::make_unique<CudaDevice>(std::move(driver));
  Status status = opened->open();
  if (!status.failed())
    device = std::move(opened);
  return status;
}
