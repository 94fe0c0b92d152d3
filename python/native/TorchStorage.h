//===- TorchStorage.h - PyTorch's storages, on our pages --------*- C++ -*-===//
//
// PyTorch's allocator maps fresh pages for each large tensor on a CPU, which
// costs as much as the kernel that fills them. A tensor from DLPack could have
// ours, but cannot be resized, and the profiler does not see it. So PyTorch
// makes an ordinary storage, and we put the memory into it. No stable interface
// does that, so it relies on the layout of two classes, which it tests first.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_TORCHSTORAGE_H
#define TENSORDIALECT_PYTHON_NATIVE_TORCHSTORAGE_H

#include "Arrays.h"

namespace td::python {

/// Whether this PyTorch has that layout. `library` is the handle of its
/// extension module.
bool canLendToTorch(void *library);

/// The empty storage of `handle`, an `AtenTensorHandle`, takes over that of
/// `tensor`, from its first element on.
void lendToTorch(void *handle, TdTensor &tensor, int64_t bytes);

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_TORCHSTORAGE_H
