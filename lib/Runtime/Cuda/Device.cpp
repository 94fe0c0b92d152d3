//===- Device.cpp - A GPU, its streams and its kernels --------------------===//

#include "Runtime/Cuda/Queue.h"

#include <bit>

using namespace mlir::td::runtime;

namespace {

/// It is itself the queue of a stream of its own.
class CudaDevice final : public CudaQueue {
public:
  explicit CudaDevice(CudaDriver driver)
      : CudaQueue(std::make_shared<CudaContext>(std::move(driver)), nullptr) {}

  ~CudaDevice() override {
    context->collect();
    if (stream)
      context->enter()->streamDestroy(stream);
  }

  Status open(int ordinal) {
    Status status = context->open(ordinal);
    if (!status.failed())
      status = context->check(context->enterRelaxed()->streamCreate(&stream, 0),
                              "cannot create a stream");
    return status.failed() ? status : CudaQueue::open();
  }

  Status getQueue(void *wanted, Device *&queue) override {
    queue = this;
    if (wanted == stream)
      return {};
    std::scoped_lock lock(queuesMutex);
    if (!queues.contains(wanted)) {
      auto created = std::make_unique<CudaQueue>(context, wanted);
      if (Status status = created->open(); status.failed())
        return status;
      queues[wanted] = std::move(created);
    }
    queue = queues[wanted].get();
    return {};
  }

  Status load(const std::string &image,
              std::unique_ptr<KernelLibrary> &library) override;

  void waitForAll() {
    context->enterRelaxed()->ctxSynchronize();
    takeFault();
    std::scoped_lock lock(queuesMutex);
    for (auto &entry : queues)
      entry.second->takeFault();
  }

private:
  std::mutex queuesMutex;
  std::map<Handle, std::unique_ptr<CudaQueue>> queues;
};

class CudaLibrary final : public KernelLibrary {
public:
  CudaLibrary(CudaDevice &device, Handle module)
      : device(device), module(module) {}
  ~CudaLibrary() override {
    device.waitForAll();
    device.context->enterRelaxed()->moduleUnload(module);
  }

  Status find(const char *kernel, void *&handle) override {
    return device.context->check(
        device.context->enterRelaxed()->moduleGetFunction(&handle, module,
                                                          kernel));
  }

  Status launch(const char *kernel, const Launch &launch) override {
    Handle function = nullptr;
    Status status = find(kernel, function);
    if (!status.failed())
      status = device.launch(function, launch);
    if (!status.failed())
      return status;
    return Status::error(std::string("cannot run the kernel ") + kernel + ": " +
                         status.getMessage());
  }

private:
  CudaDevice &device;
  Handle module;
};

} // namespace

Status CudaDevice::load(const std::string &image,
                        std::unique_ptr<KernelLibrary> &library) {
  std::array<char, 2048> log{};
  std::array options = {CudaDriver::kErrorLog, CudaDriver::kErrorLogSize};
  std::array<void *, 2> values = {log.data(),
                                  std::bit_cast<void *>(log.size() - 1)};
  Handle module = nullptr;
  Status status = context->check(context->enterRelaxed()->moduleLoadDataEx(
                                     &module, image.c_str(), options.size(),
                                     options.data(), values.data()),
                                 "cannot load the kernels");
  if (status.failed())
    return Status::error(status.getMessage() + (log[0] != 0 ? "\n" : "") +
                         log.data());
  library = std::make_unique<CudaLibrary>(*this, module);
  return {};
}

Status mlir::td::runtime::createCudaDevice(CudaDriver driver,
                                           std::unique_ptr<Device> &device,
                                           int ordinal) {
  auto opened = std::make_unique<CudaDevice>(std::move(driver));
  Status status = opened->open(ordinal);
  if (!status.failed())
    device = std::move(opened);
  return status;
}
