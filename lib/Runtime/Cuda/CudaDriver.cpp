//===- CudaDriver.cpp - Loading the CUDA driver ---------------------------===//

#include "TensorDialect/Runtime/CudaDriver.h"

#include "Runtime/Memory/BlockCache.h"

#include <dlfcn.h>

using namespace mlir::td::runtime;

namespace {
struct Binder {
  void *library;
  const char *missing = nullptr;

  template <typename Signature>
  void operator()(std::function<Signature> &function, const char *name) {
    function = reinterpret_cast<Signature *>(dlsym(library, name));
    if (!function)
      missing = name;
  }
};
} // namespace

Status CudaDriver::load(CudaDriver &driver, const char *library) {
  // The driver starts threads of its own, so it is never unloaded.
  Binder bind{dlopen(library, RTLD_NOW | RTLD_LOCAL)};
  if (!bind.library)
    return Status::error(std::string("cannot load the CUDA driver (") +
                         dlerror() +
                         "); install NVIDIA's driver, or use the target cpu or "
                         "gpu-sim");
  // The names without `_v2` are older functions, with 32-bit sizes.
  bind(driver.init, "cuInit");
  bind(driver.getErrorString, "cuGetErrorString");
  bind(driver.deviceGet, "cuDeviceGet");
  bind(driver.deviceGetName, "cuDeviceGetName");
  bind(driver.deviceGetAttribute, "cuDeviceGetAttribute");
  bind(driver.devicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain");
  bind(driver.devicePrimaryCtxRelease, "cuDevicePrimaryCtxRelease_v2");
  bind(driver.ctxSetCurrent, "cuCtxSetCurrent");
  bind(driver.streamCreate, "cuStreamCreate");
  bind(driver.streamDestroy, "cuStreamDestroy_v2");
  bind(driver.streamSynchronize, "cuStreamSynchronize");
  bind(driver.streamQuery, "cuStreamQuery");
  bind(driver.streamWaitEvent, "cuStreamWaitEvent");
  bind(driver.eventCreate, "cuEventCreate");
  bind(driver.eventDestroy, "cuEventDestroy_v2");
  bind(driver.eventRecord, "cuEventRecord");
  bind(driver.eventQuery, "cuEventQuery");
  bind(driver.eventSynchronize, "cuEventSynchronize");
  bind(driver.memAlloc, "cuMemAlloc_v2");
  bind(driver.memFree, "cuMemFree_v2");
  bind(driver.memHostAlloc, "cuMemHostAlloc");
  bind(driver.memHostGetDevicePointer, "cuMemHostGetDevicePointer_v2");
  bind(driver.memFreeHost, "cuMemFreeHost");
  bind(driver.memcpyHtoDAsync, "cuMemcpyHtoDAsync_v2");
  bind(driver.memcpyDtoHAsync, "cuMemcpyDtoHAsync_v2");
  bind(driver.memcpyDtoDAsync, "cuMemcpyDtoDAsync_v2");
  bind(driver.moduleLoadDataEx, "cuModuleLoadDataEx");
  bind(driver.moduleUnload, "cuModuleUnload");
  bind(driver.moduleGetFunction, "cuModuleGetFunction");
  bind(driver.launchKernel, "cuLaunchKernel");
  bind(driver.ctxGetCurrent, "cuCtxGetCurrent");
  bind(driver.ctxGetDevice, "cuCtxGetDevice");
  bind(driver.ctxSynchronize, "cuCtxSynchronize");
  bind(driver.threadExchangeStreamCaptureMode,
       "cuThreadExchangeStreamCaptureMode");
  bind(driver.streamBeginCapture, "cuStreamBeginCapture_v2");
  bind(driver.streamEndCapture, "cuStreamEndCapture");
  bind(driver.streamGetCaptureInfo, "cuStreamGetCaptureInfo_v2");
  bind(driver.graphCreate, "cuGraphCreate");
  bind(driver.graphDestroy, "cuGraphDestroy");
  bind(driver.graphAddKernelNode, "cuGraphAddKernelNode");
  bind(driver.graphInstantiateWithFlags, "cuGraphInstantiateWithFlags");
  bind(driver.graphExecKernelNodeSetParams, "cuGraphExecKernelNodeSetParams");
  bind(driver.graphLaunch, "cuGraphLaunch");
  bind(driver.graphExecDestroy, "cuGraphExecDestroy");
  bind(driver.userObjectCreate, "cuUserObjectCreate");
  bind(driver.graphRetainUserObject, "cuGraphRetainUserObject");
  if (bind.missing)
    return Status::error(std::string("the CUDA driver in ") + library +
                         " lacks " + bind.missing + "; install a newer one");
  driver.cachesMemory = BlockCache::isWanted();
  return {};
}
