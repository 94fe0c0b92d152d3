//===- Array.h - A strided view of a device's memory ------------*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_ARRAY_H
#define TENSORDIALECT_RUNTIME_ARRAY_H

#include "TensorDialect/Runtime/Device.h"
#include "TensorDialect/Support/StridedLayout.h"

namespace mlir::td::runtime {

using Layout = StridedLayout<int64_t>;

struct Array {
  Storage storage;
  /// It counts from the start of the storage.
  Layout layout;
  int64_t elementBytes = 1;

  std::byte *at(int64_t offset) const {
    return static_cast<std::byte *>(storage.get()) + offset * elementBytes;
  }

  /// Fresh storage that holds every element of `layout`.
  static Status allocate(Device &device, Layout layout, int64_t elementBytes,
                         Array &array);
};

/// Moves all the memory that `from` spans between the host and a device. `to`
/// gets fresh storage and the same strides.
Status upload(const Array &from, Device &device, Array &to);
Status download(Device &device, const Array &from, Device &host, Array &to);

/// Calls `visit` with the offsets of each element in two layouts of the same
/// sizes, in row-major order, until it returns false. It is for input and
/// output, and is not tuned.
template <typename Visit>
void forEachElement(const Layout &a, const Layout &b, Visit visit) {
  std::vector<int64_t> at(a.rank(), 0);
  int64_t inA = a.offset, inB = b.offset;
  for (int64_t left = a.numElements(); left > 0; --left) {
    if (!visit(inA, inB))
      return;
    for (size_t d = at.size(); d-- > 0;) {
      int64_t step = ++at[d] < a.sizes[d] ? 1 : 1 - std::exchange(at[d], 0);
      inA += step * a.strides[d];
      inB += step * b.strides[d];
      if (step == 1)
        break;
    }
  }
}

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_ARRAY_H
