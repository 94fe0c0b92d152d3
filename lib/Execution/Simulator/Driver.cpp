//===- Driver.cpp - The simulator behind the driver's table ---------------===//

#include "TensorDialect/Execution/Simulator.h"

#include "Execution/Simulator/Grid.h"

#include <mutex>

using namespace mlir::td;
using namespace mlir::td::sim;
using runtime::CudaDriver;
using Address = CudaDriver::Address;
using Handle = CudaDriver::Handle;
using Result = CudaDriver::Result;

namespace {

/// Work is done when it is asked for, so a fault is reported by its own launch.
class Simulator {
public:
  explicit Simulator(uint64_t seed) : random(seed) {}

  Result getErrorString(Result, const char **text) {
    *text = lastError.c_str();
    return CudaDriver::kSuccess;
  }

  Result allocate(Address *address, size_t bytes) {
    *address = memory.allocate(bytes);
    return *address != 0 ? CudaDriver::kSuccess
                         : fail(CudaDriver::kOutOfMemory, "out of memory");
  }

  Result free(Address address) {
    return memory.free(address) ? CudaDriver::kSuccess
                                : fail(CudaDriver::kInvalidValue,
                                       "the address is not allocated");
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

  Result upload(Address to, const void *from, size_t bytes, Handle) {
    return move(memory.find(to, bytes), from, bytes);
  }
  Result download(void *to, Address from, size_t bytes, Handle) {
    return move(to, memory.find(from, bytes), bytes);
  }
  Result copy(Address to, Address from, size_t bytes, Handle) {
    return move(memory.find(to, bytes), memory.find(from, bytes), bytes);
  }

  Result load(Handle *handle, const void *image, unsigned, int *, void **) {
    auto loaded = std::make_unique<Loaded>();
    auto addGlobal = [&](llvm::ArrayRef<uint8_t> data) {
      Address address =
          loaded->globals.emplace_back(memory.allocate(data.size()));
      upload(address, data.data(), data.size(), nullptr);
      return address;
    };
    llvm::Expected<Module> module =
        parsePtx(static_cast<const char *>(image), addGlobal);
    if (!module)
      return fail(CudaDriver::kInvalidPtx, toString(module.takeError()));
    loaded->module = std::move(*module);
    *handle = loaded.get();
    modules[*handle] = std::move(loaded);
    return CudaDriver::kSuccess;
  }

  Result unload(Handle handle) {
    for (Address address : static_cast<Loaded *>(handle)->globals)
      memory.free(address);
    modules.erase(handle);
    return CudaDriver::kSuccess;
  }

  Result getFunction(Handle *function, Handle handle, const char *name) {
    auto &kernels = static_cast<Loaded *>(handle)->module.kernels;
    auto found = kernels.find(name);
    if (found == kernels.end())
      return fail(CudaDriver::kNotFound, "the module has no such kernel");
    *function = &found->second;
    return CudaDriver::kSuccess;
  }

  Result launch(Handle function, unsigned gridX, unsigned gridY, unsigned gridZ,
                unsigned blockX, unsigned blockY, unsigned blockZ, unsigned,
                Handle, void **parameters, void **) {
    std::string error =
        Grid::run(*static_cast<const Kernel *>(function), {gridX, gridY, gridZ},
                  {blockX, blockY, blockZ}, parameters, memory, random);
    return error.empty() ? CudaDriver::kSuccess
                         : fail(CudaDriver::kLaunchFailed, error);
  }

  std::mutex mutex;

private:
  struct Loaded {
    Module module;
    std::vector<Address> globals;
  };

  Result fail(Result result, std::string message) {
    lastError = std::move(message);
    return result;
  }

  Result move(void *to, const void *from, size_t bytes) {
    if (!to || !from)
      return fail(CudaDriver::kInvalidValue, "out-of-bounds copy");
    std::memmove(to, from, bytes);
    return CudaDriver::kSuccess;
  }

  GlobalMemory memory;
  std::map<void *, Address> mapped;
  std::map<Handle, std::unique_ptr<Loaded>> modules;
  std::mt19937_64 random;
  std::string lastError;
};

} // namespace

CudaDriver mlir::td::createSimulatedDriver(uint64_t seed) {
  auto simulator = std::make_shared<Simulator>(seed);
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
    *value = attribute == CudaDriver::kCapabilityMajor ? 9 : 0;
    return CudaDriver::kSuccess;
  };
  driver.devicePrimaryCtxRetain = giveHandle;
  driver.devicePrimaryCtxRelease = succeed;
  driver.ctxSetCurrent = succeed;
  driver.streamCreate = giveHandle;
  driver.streamDestroy = succeed;
  driver.streamSynchronize = succeed;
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
