//===- Arrays.h - Python's arrays, as tensors -------------------*- C++ -*-===//
//
// NumPy's arrays are read and made directly, because a call must cost little.
// All others go through DLPack, and the helpers of `_arrays.py`.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_ARRAYS_H
#define TENSORDIALECT_PYTHON_NATIVE_ARRAYS_H

#include "Gil.h"
#include "TensorDialect/CAPI/Compiler.h"

#include <string>

namespace td::python {

namespace nb = nanobind;

void initializeArrays();

nb::object getErrorClass(const char *kind);
/// Throws the error class `kind` of `_errors.py`, or what has interrupted the
/// work.
[[noreturn]] void raiseError(const char *kind, const std::string &message,
                             int32_t code = 0);
void check(TdError *error, const char *kind);
nb::object getHelper(const char *name);
/// Calls a function of `_arrays.py`.
template <typename... Arguments>
nb::object callHelper(const char *name, Arguments &&...arguments) {
  nb::object helper = getHelper(name);
  return mayTakeGil(
      [&] { return helper(std::forward<Arguments>(arguments)...); });
}

bool isNumPy(nb::handle array);

/// Returns what keeps the memory alive, if `array` itself does not. NumPy's
/// integers and raw bytes stand for `wanted`, if that is a float which it
/// lacks.
nb::object importArray(nb::handle array, TdDType wanted, bool mustBeWritable,
                       void *stream, TdTensor &tensor);

/// Takes over the tensor's storage. Without one, `owner` keeps the memory
/// alive. `typed` may be a NumPy array of the right dtype.
nb::object exportNumPy(TdTensor &tensor, nb::handle owner, nb::handle typed);
/// The same for an array of the kind of `like`, which `stream` is writing.
nb::object exportLike(TdTensor &tensor, nb::handle owner, nb::handle like,
                      void *stream);

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_ARRAYS_H
