//===- DLPack.h - The structures of dlpack.h --------------------*- C++ -*-===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_DLPACK_H
#define TENSORDIALECT_PYTHON_NATIVE_DLPACK_H

#include "TensorDialect/CAPI/Runtime.h"

#include <nanobind/nanobind.h>

namespace td::python {

struct DLTensor {
  void *data;
  TdDevice device;
  int32_t rank;
  TdDType dtype;
  uint16_t lanes;
  int64_t *sizes, *strides;
  uint64_t byteOffset;
};

struct DLManagedTensor {
  DLTensor tensor;
  void *context;
  void (*deleter)(DLManagedTensor *);
};

struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(DLManagedTensorVersioned *);
  uint64_t flags;
  DLTensor tensor;

  static constexpr uint64_t kReadOnly = 1, kIsCopied = 2;
};

/// What an array type has in `__dlpack_c_exchange_api__`. Each function returns
/// 0, or sets Python's error.
struct DLPackExchange {
  uint32_t major, minor;
  void *older, *allocate, *share;
  int (*adopt)(DLManagedTensorVersioned *tensor, void **array);
  int (*read)(void *array, DLTensor *tensor);
  int (*getStream)(int32_t deviceType, int32_t deviceIndex, void **stream);
};

/// Null unless the type speaks version 1 of it.
const DLPackExchange *findExchange(nanobind::handle arrayType);
void readTensor(const DLTensor &found, TdTensor &tensor);

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_DLPACK_H
