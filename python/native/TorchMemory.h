//===- TorchMemory.h - Memory from PyTorch's allocator ----------*- C++ -*-===//
//
// PyTorch keeps only its own memory safe across streams: `record_stream`
// ignores a tensor from DLPack. Its C shim, which compiled models use,
// allocates without the GIL and without Python.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_TORCHMEMORY_H
#define TENSORDIALECT_PYTHON_NATIVE_TORCHMEMORY_H

#include "Arrays.h"
#include "DLPack.h"

#include <vector>

namespace td::python {

class TorchMemory {
public:
  /// It imports PyTorch.
  static const TorchMemory &get();
  /// Null unless `get` has run, and `array` is a `torch.Tensor` on the CPU.
  static const TorchMemory *findFor(nb::handle array);

  /// Of such a tensor. It fails if a helper in Python must look at it first.
  bool read(nb::handle array, TdTensor &tensor) const;

  /// The functions of a `TdAllocator`. The memory belongs to PyTorch's current
  /// stream. With `strides`, the tensor that holds it can be the result itself.
  void *allocate(const TdOutputRequest &request, TdDType dtype, void **owner,
                 const int64_t *strides = nullptr) const;
  static void release(void *user, void *memory, void *owner);
  /// It takes the dtypes of the requests.
  const TdAllocator *getAllocator() const { return &allocator; }

  /// Before a call, and after one that has failed. That raises PyTorch's own
  /// error, if the call's last allocation has failed and still does.
  static void forgetFailure();
  static void explainFailure();

  /// A tensor over the memory of `owner`; null if PyTorch cannot express it.
  nb::object wrap(void *owner, const TdTensor &tensor) const;
  /// Whether `adopt` works with this PyTorch.
  bool canAdopt() const { return adopts; }
  /// An ordinary tensor that takes over the storage of one on the CPU; null if
  /// PyTorch cannot express it.
  nb::object adopt(TdTensor &tensor) const;
  /// A tensor without elements.
  nb::object createEmpty(const TdTensor &like) const;
  /// Tells autograd of a write.
  void noteUpdate(nb::handle tensor) const {
    incrementVersion(nb::make_tuple(tensor));
  }

private:
  /// `AtenTensorHandle`.
  using Handle = void *;
  struct Block;

  TorchMemory();
  /// -1 if PyTorch has none.
  int32_t findType(TdDType dtype) const;
  Handle create(int64_t rank, const int64_t *sizes, const int64_t *strides,
                int32_t type, TdDevice device) const;
  nb::object view(Handle base, int64_t rank, const int64_t *sizes,
                  const int64_t *strides, int64_t offset) const;
  nb::object toPython(Handle taken) const;

  /// Each returns 0 on success.
  int32_t (*emptyStrided)(int64_t, const int64_t *, const int64_t *, int32_t,
                          int32_t, int32_t, Handle *) = nullptr;
  int32_t (*reinterpret)(Handle, int64_t, const int64_t *, const int64_t *,
                         int64_t, Handle *) = nullptr;
  int32_t (*getData)(Handle, void **) = nullptr;
  int32_t (*destroy)(Handle) = nullptr;
  /// `THPVariable_Wrap`, if this PyTorch has it.
  PyObject *(*share)(Handle) = nullptr;
  int32_t cpu = 0, cuda = 0;
  bool adopts = false;
  std::vector<std::pair<TdDType, int32_t>> types;
  nb::object tensorType, steal, incrementVersion;
  const DLPackExchange *exchange = nullptr;
  TdAllocator allocator;
};

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_TORCHMEMORY_H
