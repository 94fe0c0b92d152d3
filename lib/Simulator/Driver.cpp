//===- Driver.cpp - The simulator behind the driver's table ---------------===//

#include "TensorDialect/Execution/Simulator.h"

#include "Simulator/Grid.h"
#include "Simulator/Streams.h"

#include <mutex>
#include <set>

using namespace mlir::td;
using namespace mlir::td::sim;

using Address = CudaDriver::Address;
using Handle = CudaDriver::Handle;
using Result = CudaDriver::Result;

namespace {

/// As on a GPU, the next wait for its stream reports the fault of a kernel.
class Simulator : public Streams {
public:
  Simulator(uint64_t seed, LaunchObserver observe)
      : Streams(seed), random(seed), observe(std::move(observe)) {}

  Result getErrorString(Result, const char **text) {
    // Another thread may fail before this one has read it.
    thread_local std::string copy;
    *text = (copy = lastError).c_str();
    return CudaDriver::kSuccess;
  }

  Result allocate(Address *address, size_t bytes) {
    if (Result result = checkUnsafeCall("an allocation");
        result != CudaDriver::kSuccess)
      return result;
    *address = memory.allocate(bytes);
    if (*address == 0)
      return fail(CudaDriver::kOutOfMemory, "out of memory");
    allocated.insert(*address);
    return CudaDriver::kSuccess;
  }

  Result free(Address address) {
    if (Result result = checkUnsafeCall("freeing memory");
        result != CudaDriver::kSuccess)
      return result;
    if (allocated.erase(address) == 0)
      return fail(CudaDriver::kInvalidValue, "the address is not allocated");
    // The driver waits for the device. That would hide races here, so only
    // large blocks, which must not pile up, do it.
    constexpr uint64_t kLargeBytes = 1 << 20;
    if (memory.find(address, kLargeBytes))
      timeline.runUntil(timeline.getEnd());
    timeline.afterAll([this, address] { memory.free(address); });
    return CudaDriver::kSuccess;
  }

  Result allocateMapped(void **pointer, size_t bytes, unsigned) {
    Address address = 0;
    Result result = allocate(&address, bytes);
    if (result == CudaDriver::kSuccess)
      mapped[ *pointer = memory.find(address, bytes)] = address;
    return result;
  }

  Result getMappedAddress(Address *address, void *pointer, unsigned) {
    if (!mapped.contains(pointer))
      return fail(CudaDriver::kInvalidValue, "the host memory is not mapped");
    *address = mapped[pointer];
    return CudaDriver::kSuccess;
  }

  Result freeMapped(void *pointer) {
    auto entry = mapped.extract(pointer);
    return free(entry ? entry.mapped() : 0);
  }

  Result upload(Address to, const void *from, size_t bytes, Handle stream) {
    return enqueue(stream, [=, this] {
      return move(memory.find(to, bytes), from, bytes);
    });
  }
  Result download(void *to, Address from, size_t bytes, Handle stream) {
    return enqueue(stream, [=, this] {
      return move(to, memory.find(from, bytes), bytes);
    });
  }
  Result copy(Address to, Address from, size_t bytes, Handle stream) {
    return enqueue(stream, [=, this] {
      return move(memory.find(to, bytes), memory.find(from, bytes), bytes);
    });
  }

  Result load(Handle *handle, const void *image, unsigned, int *, void **) {
    auto loaded = std::make_shared<Loaded>();
    auto addGlobal = [&](llvm::ArrayRef<uint8_t> data) {
      Address address =
          loaded->globals.emplace_back(memory.allocate(data.size()));
      move(memory.find(address, data.size()), data.data(), data.size());
      return address;
    };
    llvm::Expected<sim::Module> module =
        parsePtx(static_cast<const char *>(image), addGlobal);
    if (!module)
      return fail(CudaDriver::kInvalidPtx, toString(module.takeError()));
    loaded->module = std::move(*module);
    auto text = std::make_shared<std::string>(static_cast<const char *>(image));
    for (auto &[name, kernel] : loaded->module.kernels) {
      kernel.name = name;
      kernel.text = text;
      kernel.ranks = rankInstructions(kernel.code);
      kernels[&kernel] = {loaded, &kernel};
    }
    *handle = loaded.get();
    modules[*handle] = std::move(loaded);
    return CudaDriver::kSuccess;
  }

  Result unload(Handle handle) {
    if (Result result = checkUnsafeCall("unloading a module");
        result != CudaDriver::kSuccess)
      return result;
    auto *loaded = static_cast<Loaded *>(handle);
    for (Address address : loaded->globals)
      memory.free(address);
    for (auto &[name, kernel] : loaded->module.kernels)
      kernels.erase(&kernel);
    modules.erase(handle);
    return CudaDriver::kSuccess;
  }

  Result getFunction(Handle *function, Handle handle, const char *name) {
    auto &named = static_cast<Loaded *>(handle)->module.kernels;
    auto found = named.find(name);
    if (found == named.end())
      return fail(CudaDriver::kNotFound, "the module has no such kernel");
    *function = &found->second;
    return CudaDriver::kSuccess;
  }

  Result launch(Handle function, unsigned gridX, unsigned gridY, unsigned gridZ,
                unsigned blockX, unsigned blockY, unsigned blockZ, unsigned,
                Handle stream, void **parameters, void **) {
    if (std::string error =
            checkLaunch(*kernels.at(function), {gridX, gridY, gridZ},
                        {blockX, blockY, blockZ});
        !error.empty())
      return fail(CudaDriver::kInvalidValue, error);
    return enqueue(stream, prepare({function,
                                    {gridX, gridY, gridZ},
                                    {blockX, blockY, blockZ},
                                    0,
                                    parameters,
                                    nullptr}));
  }

  Result addKernelNode(Handle *node, Handle graph, const Handle *dependencies,
                       size_t count, const CudaDriver::KernelNode *launch) {
    return addNode(node, graph, dependencies, count, prepare(*launch));
  }
  Result setKernelNode(Handle executable, Handle node,
                       const CudaDriver::KernelNode *launch) {
    return setNode(executable, node, prepare(*launch));
  }

  runtime::Mutex mutex;

private:
  struct Loaded {
    sim::Module module;
    std::vector<Address> globals;
  };

  /// As the driver does, it copies the parameters at once.
  Work prepare(const CudaDriver::KernelNode &launch) {
    std::shared_ptr<const Kernel> kernel = kernels.at(launch.function);
    std::vector<std::string> values;
    for (auto [index, parameter] : llvm::enumerate(kernel->parameters.list))
      values.emplace_back(static_cast<const char *>(launch.parameters[index]),
                          parameter.bytes);
    return [this, loaded = std::weak_ptr(kernel), values, grid = launch.grid,
            block = launch.block]() mutable -> std::string {
      if (loaded.expired())
        return "a kernel's module was unloaded before the kernel ran";
      std::vector<void *> pointers;
      pointers.reserve(values.size());
      for (std::string &value : values)
        pointers.push_back(value.data());
      return run(*loaded.lock(), {grid[0], grid[1], grid[2]},
                 {block[0], block[1], block[2]}, pointers.data());
    };
  }

  std::string run(const Kernel &kernel, Dim3 grid, Dim3 block,
                  void **parameters) {
    LaunchProfile profile{kernel.name, kernel.text, getVolume(grid),
                          getVolume(block)};
    Profiler profiler(profile);
    std::string error = Grid::run(kernel, grid, block, parameters, memory,
                                  random, observe ? &profiler : nullptr);
    if (!error.empty())
      return error;
    if (observe)
      observe(profile);
    return "";
  }

  static std::string move(void *to, const void *from, size_t bytes) {
    if (!to || !from)
      return "out-of-bounds copy";
    std::memmove(to, from, bytes);
    return "";
  }

  GlobalMemory memory;
  std::set<Address> allocated;
  std::map<void *, Address> mapped;
  std::map<Handle, std::shared_ptr<Loaded>> modules;
  std::map<Handle, std::shared_ptr<const Kernel>> kernels;
  std::mt19937_64 random;
  LaunchObserver observe;
};

} // namespace

CudaDriver mlir::td::createSimulatedDriver(uint64_t seed,
                                           LaunchObserver observe) {
  auto simulator = std::make_shared<Simulator>(seed, std::move(observe));
  auto bind = [&](auto method) {
    return [simulator, method](auto... arguments) {
      std::scoped_lock lock(simulator->mutex);
      return ((*simulator).*method)(arguments...);
    };
  };
  auto succeed = [](auto...) { return CudaDriver::kSuccess; };
  auto giveHandle = [self = simulator.get()](Handle *handle, auto) {
    *handle = self;
    return CudaDriver::kSuccess;
  };

  CudaDriver driver;
  driver.cachesMemory = false;
  driver.deviceType = TD_GPU_SIM;
  driver.init = succeed;
  driver.getErrorString = bind(&Simulator::getErrorString);
  driver.deviceGet = [](int *device, int ordinal) {
    *device = ordinal;
    return CudaDriver::kSuccess;
  };
  driver.deviceGetName = [](char *name, int size, int) {
    std::snprintf(name, size, "gpu-sim");
    return CudaDriver::kSuccess;
  };
  driver.deviceGetAttribute = [](int *value, int attribute, int) {
    // Those of an H100.
    *value = attribute == CudaDriver::kCapabilityMajor   ? 9
             : attribute == CudaDriver::kMultiprocessors ? 132
                                                         : 0;
    return CudaDriver::kSuccess;
  };
  driver.devicePrimaryCtxRetain = giveHandle;
  driver.devicePrimaryCtxRelease = succeed;
  driver.ctxSetCurrent = succeed;
  driver.ctxGetCurrent = [giveHandle](Handle *context) {
    return giveHandle(context, 0);
  };
  driver.ctxGetDevice = [](int *device) {
    *device = 0;
    return CudaDriver::kSuccess;
  };
  driver.ctxSynchronize = bind(&Simulator::synchronizeAll);
  driver.streamCreate = bind(&Simulator::create);
  driver.streamDestroy = bind(&Simulator::destroy);
  driver.streamSynchronize = bind(&Simulator::synchronize);
  driver.streamQuery = bind(&Simulator::query);
  driver.streamWaitEvent = bind(&Simulator::waitForEvent);
  driver.eventCreate = bind(&Simulator::createEvent);
  driver.eventDestroy = bind(&Simulator::destroyEvent);
  driver.eventRecord = bind(&Simulator::recordEvent);
  driver.eventQuery = bind(&Simulator::queryEvent);
  driver.eventSynchronize = bind(&Simulator::synchronizeEvent);
  driver.threadExchangeStreamCaptureMode = bind(&Simulator::exchangeMode);
  driver.streamBeginCapture = bind(&Simulator::beginCapture);
  driver.streamEndCapture = bind(&Simulator::endCapture);
  driver.streamGetCaptureInfo = bind(&Simulator::getCaptureInfo);
  driver.graphCreate = bind(&Simulator::createGraph);
  driver.graphDestroy = bind(&Simulator::destroyGraph);
  driver.graphAddKernelNode = bind(&Simulator::addKernelNode);
  driver.graphInstantiateWithFlags = bind(&Simulator::instantiate);
  driver.graphExecKernelNodeSetParams = bind(&Simulator::setKernelNode);
  driver.graphLaunch = bind(&Simulator::launchGraph);
  driver.graphExecDestroy = bind(&Simulator::destroyGraph);
  driver.userObjectCreate = bind(&Simulator::createObject);
  driver.graphRetainUserObject = bind(&Simulator::retainObject);
  driver.memAlloc = bind(&Simulator::allocate);
  driver.memFree = bind(&Simulator::free);
  driver.memHostAlloc = bind(&Simulator::allocateMapped);
  driver.memHostGetDevicePointer = bind(&Simulator::getMappedAddress);
  driver.memFreeHost = bind(&Simulator::freeMapped);
  driver.memcpyHtoDAsync = bind(&Simulator::upload);
  driver.memcpyDtoHAsync = bind(&Simulator::download);
  driver.memcpyDtoDAsync = bind(&Simulator::copy);
  driver.moduleLoadDataEx = bind(&Simulator::load);
  driver.moduleUnload = bind(&Simulator::unload);
  driver.moduleGetFunction = bind(&Simulator::getFunction);
  driver.launchKernel = bind(&Simulator::launch);
  return driver;
}
