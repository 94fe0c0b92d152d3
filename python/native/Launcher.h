//===- Launcher.h - A function within a PyTorch graph -----------*- C++ -*-===//
//
// The graph's compiler knows every type and layout, so a call checks less than
// `Function` does, and runs no Python but the factory of its results.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_LAUNCHER_H
#define TENSORDIALECT_PYTHON_NATIVE_LAUNCHER_H

#include "DLPack.h"
#include "Function.h"

namespace td::python {

class Launcher {
public:
  /// A dense tensor, or with a `dtype` of None a number.
  struct Result {
    nb::object dtype;
    TdDType code;
    /// The dimensions, outermost first.
    std::vector<int32_t> order;
  };

  /// `create(sizes, strides, dtype)` makes an array of `arrayType` on `place`.
  /// Results of more than `createLimit` bytes, unless that is 0, come from the
  /// runtime's pool.
  Launcher(nb::object function, nb::object arrayType, TdDevice place,
           nb::object create, uint64_t createLimit, std::vector<Result> results,
           const Modes &modes);
  Launcher(const Launcher &) = delete;

  nb::object call(const nb::args &given);

private:
  void read(nb::handle value, const TdParameter &parameter, TdTensor &tensor,
            int64_t &number) const;
  void setStrides(size_t index, const int64_t *sizes, int64_t *strides) const;
  nb::object createResult(size_t index, const int64_t *sizes) const;
  nb::object adopt(size_t index, TdTensor &tensor) const;
  void *getData(nb::handle array) const;
  static void *allocate(void *launcher, const TdOutputRequest *request,
                        void **owner);

  nb::object owner, arrayType, create;
  TdFunction *function;
  const DLPackExchange *exchange;
  TdDevice place;
  std::vector<TdParameter> parameters;
  std::vector<Result> results;
  TdAllocator allocator;
  TdCallOptions defaults;
};

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_LAUNCHER_H
