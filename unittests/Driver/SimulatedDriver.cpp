//===- SimulatedDriver.cpp - The simulator, under the driver's names ------===//
//
// A stand-in for libcuda, for tests of programs that call the driver
// themselves.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Execution/Simulator.h"

using mlir::td::runtime::CudaDriver;
using Handle = CudaDriver::Handle;
using Address = CudaDriver::Address;

static const CudaDriver &getDriver() {
  static const CudaDriver driver = mlir::td::createSimulatedDriver();
  return driver;
}

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
#pragma GCC visibility push(default)
extern "C" {
int cuInit(unsigned flags) { return getDriver().init(flags); }
int cuGetErrorString(CudaDriver::Result result, const char **text) {
  return getDriver().getErrorString(result, text);
}
int cuDeviceGet(int *device, int ordinal) {
  return getDriver().deviceGet(device, ordinal);
}
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  return getDriver().deviceGetAttribute(value, attribute, device);
}
int cuDevicePrimaryCtxRetain(Handle *context, int device) {
  return getDriver().devicePrimaryCtxRetain(context, device);
}
int cuCtxSetCurrent(Handle context) {
  return getDriver().ctxSetCurrent(context);
}
int cuStreamCreate(Handle *stream, unsigned flags) {
  return getDriver().streamCreate(stream, flags);
}
int cuStreamSynchronize(Handle stream) {
  return getDriver().streamSynchronize(stream);
}
int cuMemAlloc_v2(Address *address, size_t bytes) {
  return getDriver().memAlloc(address, bytes);
}
int cuMemFree_v2(Address address) { return getDriver().memFree(address); }
int cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t bytes,
                         Handle stream) {
  return getDriver().memcpyHtoDAsync(to, from, bytes, stream);
}
int cuMemcpyDtoHAsync_v2(void *to, Address from, size_t bytes, Handle stream) {
  return getDriver().memcpyDtoHAsync(to, from, bytes, stream);
}
int cuModuleLoadData(Handle *module, const void *image) {
  return getDriver().moduleLoadDataEx(module, image, 0, nullptr, nullptr);
}
int cuModuleGetFunction(Handle *function, Handle module, const char *name) {
  return getDriver().moduleGetFunction(function, module, name);
}
int cuLaunchKernel(Handle function, unsigned gridX, unsigned gridY,
                   unsigned gridZ, unsigned blockX, unsigned blockY,
                   unsigned blockZ, unsigned sharedBytes, Handle stream,
                   void **parameters, void **extra) {
  return getDriver().launchKernel(function, gridX, gridY, gridZ, blockX, blockY,
                                  blockZ, sharedBytes, stream, parameters,
                                  extra);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
