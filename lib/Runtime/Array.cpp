//===- Array.cpp - A strided view of a device's memory --------------------===//

#include "TensorDialect/Runtime/Array.h"

using namespace mlir::td;
using namespace mlir::td::runtime;

/// How far the lowest element lies before the first one.
static int64_t getReachBackwards(const Layout &layout) {
  int64_t reach = 0;
  for (size_t d = 0; d < layout.rank() && !layout.isEmpty(); ++d)
    reach += (layout.sizes[d] - 1) * std::max<int64_t>(-layout.strides[d], 0);
  return reach;
}

Status Array::allocate(Device &device, Layout layout, int64_t elementBytes,
                       Array &array) {
  int64_t bytes = saturatingProduct(layout.span(), elementBytes);
  if (bytes == kMaxInt)
    return Status::error("the array would span 2^63 bytes or more");
  layout.offset = getReachBackwards(layout);
  array = {nullptr, std::move(layout), elementBytes};
  return device.allocate(bytes, array.storage);
}

static Status transfer(const Array &from, Device &owner, Array &to,
                       Device &device,
                       Status (Device::*move)(void *, const void *, uint64_t)) {
  Status status = Array::allocate(owner, from.layout, from.elementBytes, to);
  if (status.failed() || from.layout.isEmpty())
    return status;
  return (device.*move)(to.at(0),
                        from.at(from.layout.offset - to.layout.offset),
                        from.layout.span() * from.elementBytes);
}

Status runtime::upload(const Array &from, Device &device, Array &to) {
  return transfer(from, device, to, device, &Device::upload);
}

Status runtime::download(Device &device, const Array &from, Device &host,
                         Array &to) {
  return transfer(from, host, to, device, &Device::download);
}
