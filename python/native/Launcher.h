//===- Launcher.h - A function within a PyTorch graph -----------*- C++ -*-===//
//
// The graph's compiler knows every type and layout, so a call checks less than
// `Function` does, and runs no Python.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_LAUNCHER_H
#define TENSORDIALECT_PYTHON_NATIVE_LAUNCHER_H

#include "DLPack.h"
#include "Function.h"
#include "TorchMemory.h"

#include <span>

namespace td::python {

class Launcher {
public:
  /// A dense tensor, or with a `dtype` of 0 bits a number.
  struct Result {
    TdDType dtype;
    /// The dimensions, outermost first.
    std::vector<int32_t> order;
  };

  /// Results of more than `torchLimit` bytes, unless that is 0, come from the
  /// runtime's pool, and the others from PyTorch.
  Launcher(nb::object function, nb::object arrayType, TdDevice place,
           uint64_t torchLimit, std::vector<Result> results,
           const Modes &modes);
  Launcher(const Launcher &) = delete;

  size_t getNumResults() const { return results.size(); }
  void call(std::span<const nb::handle> given, std::span<nb::object> wrapped);

private:
  void read(nb::handle value, const TdParameter &parameter, TdTensor &tensor,
            int64_t &number) const;
  nb::object wrap(size_t index, TdTensor &tensor) const;
  static void *allocate(void *launcher, const TdOutputRequest *request,
                        void **owner);

  const TorchMemory &torch = TorchMemory::get();
  nb::object owner, arrayType;
  TdFunction *function;
  const DLPackExchange *exchange;
  TdDevice place;
  /// Where the kernels run, and not where the tensors are.
  bool isOnGpu;
  std::vector<TdParameter> parameters;
  std::vector<Result> results;
  TdAllocator allocator;
  TdCallOptions defaults;
};

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_LAUNCHER_H
