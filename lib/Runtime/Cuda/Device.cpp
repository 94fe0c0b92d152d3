//===- Device.cpp - A GPU, its streams and its kernels --------------------===//

#include "Runtime/Cuda/Queue.h"

#include <bit>
#include <thread>

using namespace mlir::td::runtime;

namespace {

/// It is itself the queue of a stream of its own.
class CudaDevice final : private QueueOwner, public CudaQueue {
public:
  explicit CudaDevice(const std::shared_ptr<CudaContext> &context)
      : QueueOwner(context), CudaQueue(context, *this, nullptr) {}

  ~CudaDevice() override {
    if (!stream)
      return;
    context->enterRelaxed()->ctxSynchronize();
    context->collect();
    context->enter()->streamDestroy(stream);
  }

  Status open(int ordinal) {
    Status status = context->open(ordinal);
    if (!status.failed())
      status = context->check(context->enterRelaxed()->streamCreate(&stream, 0),
                              "cannot create a stream");
    if (!status.failed())
      status = replayFaults.open();
    return status.failed() ? status : CudaQueue::open();
  }

  Status getQueue(void *wanted, Device *&queue) override {
    queue = this;
    if (wanted == stream)
      return {};
    auto number = std::bit_cast<uintptr_t>(wanted);
    StreamKey key = {number == kLegacyStream ? nullptr : wanted,
                     number == kPerThreadStream ? std::this_thread::get_id()
                                                : std::thread::id()};
    std::scoped_lock lock(queuesMutex);
    if (!queues.contains(key)) {
      auto created = std::make_unique<CudaQueue>(context, owner, key.first);
      if (Status status = created->open(); status.failed())
        return status;
      queues[key] = std::move(created);
    }
    queue = queues[key].get();
    return {};
  }

  Status load(const std::string &image,
              std::unique_ptr<KernelLibrary> &library) override;

  void retire(std::shared_ptr<void> remains, bool waits) override {
    Events calls;
    forEachQueue([&](CudaQueue &queue) {
      if (std::shared_ptr<const Event> last = queue.getLastCall())
        calls.push_back(std::move(last));
    });
    if (waits) {
      std::ranges::for_each(calls, &Event::wait);
      saveFaults();
    }
    context->bury(std::move(remains), std::move(calls));
  }

  void emptyCache() override {
    context->collect();
    trimPools();
  }

  /// The text of a fault lies in the host code that has launched its kernel.
  void saveFaults() {
    replayFaults.save();
    forEachQueue([](CudaQueue &queue) { queue.faults.save(); });
  }

private:
  /// CU_STREAM_LEGACY is the null stream, and CU_STREAM_PER_THREAD another one
  /// in each thread.
  static constexpr uintptr_t kLegacyStream = 1, kPerThreadStream = 2;
  using StreamKey = std::pair<Handle, std::thread::id>;

  void forEachQueue(const std::function<void(CudaQueue &)> &visit) {
    visit(*this);
    std::scoped_lock lock(queuesMutex);
    for (auto &entry : queues)
      visit(*entry.second);
  }
  void trimPools() override {
    forEachQueue([](CudaQueue &queue) { queue.trimPool(); });
  }

  Mutex queuesMutex;
  std::map<StreamKey, std::unique_ptr<CudaQueue>> queues;
};

class CudaLibrary final : public KernelLibrary {
public:
  CudaLibrary(CudaDevice &device, Handle module)
      : device(device), module(module) {}
  ~CudaLibrary() override {
    device.saveFaults();
    device.context->enterRelaxed()->moduleUnload(module);
  }

  Status find(const char *kernel, void *&handle) override {
    return device.context->check(
        device.context->enterRelaxed()->moduleGetFunction(&handle, module,
                                                          kernel));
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
  auto opened = std::make_unique<CudaDevice>(
      std::make_shared<CudaContext>(std::move(driver)));
  Status status = opened->open(ordinal);
  if (!status.failed())
    device = std::move(opened);
  return status;
}
