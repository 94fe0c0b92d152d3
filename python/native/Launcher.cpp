//===- Launcher.cpp - A function within a PyTorch graph -------------------===//

#include "Launcher.h"
#include "InlineBuffer.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace td::python {

namespace {
struct Released {
  ~Released() {
    for (TdTensor &tensor : tensors)
      tdStorageRelease(tensor.storage);
  }
  std::span<TdTensor> tensors;
};
} // namespace

static void checkExchange(int status) {
  if (status != 0)
    throw nb::python_error();
}

Launcher::Launcher(nb::object function, nb::object arrayType, TdDevice place,
                   uint64_t torchLimit, std::vector<Result> results,
                   const Modes &modes)
    : owner(std::move(function)), arrayType(std::move(arrayType)),
      function(nb::cast<Function &>(owner).getFirst()),
      exchange(static_cast<DLPackExchange *>(PyCapsule_GetPointer(
          this->arrayType.attr("__dlpack_c_exchange_api__").ptr(),
          "dlpack_exchange_api"))),
      place(place), results(std::move(results)),
      allocator{this, allocate, TorchMemory::release},
      defaults{.allocator = &allocator,
               .outputs = modes.outputs,
               .allocatesAll = true,
               .usesGraphs = modes.usesGraphs,
               .skipsGuards = !modes.hasGuards,
               .isOnHost = place.type == TD_CPU,
               .allocatorLimit = torch.canAdopt() ? torchLimit : 0,
               .pool = place.type == TD_CUDA ? &allocator : nullptr} {
  if (!exchange)
    throw nb::python_error();
  if (exchange->major != 1 || !exchange->read)
    raiseError("Error",
               "the arrays do not speak version 1 of DLPack's exchange");
  if (this->results.size() != tdFunctionNumResults(this->function))
    raiseError("ArgumentError", "each result needs a description");
  for (size_t index = 0; index < tdFunctionNumArguments(this->function);
       ++index)
    parameters.push_back(tdFunctionArgument(this->function, index));
}

void Launcher::read(nb::handle value, const TdParameter &parameter,
                    TdTensor &tensor, int64_t &number) const {
  if (parameter.isTensor) {
    if (PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject *>(
                                            arrayType.ptr())) == 0)
      raiseError("ArgumentError", std::string("expected a tensor, but got a ") +
                                      nb::inst_name(value).c_str());
    DLTensor found{};
    checkExchange(exchange->read(value.ptr(), &found));
    readTensor(found, tensor);
    if (!found.data &&
        std::count(tensor.sizes, tensor.sizes + tensor.rank, 0) == 0)
      raiseError("ArgumentError", "a tensor has elements, but no memory");
    return;
  }
  number = parameter.dtype.code == TD_FLOAT
               ? std::bit_cast<int64_t>(PyFloat_AsDouble(value.ptr()))
               : PyLong_AsLongLong(value.ptr());
  if (PyErr_Occurred())
    throw nb::python_error();
  tensor.data = &number;
  tensor.dtype = parameter.dtype;
  tensor.device = {TD_CPU, 0};
  tensor.rank = 0;
}

void *Launcher::allocate(void *launcher, const TdOutputRequest *request,
                         void **owner) {
  const Launcher &self = *static_cast<Launcher *>(launcher);
  return self.torch.allocate(*request,
                             request->result < 0
                                 ? request->dtype
                                 : self.results[request->result].dtype,
                             owner);
}

static nb::object toNumber(const TdTensor &tensor) {
  if (tensor.dtype.code == TD_BOOL)
    return nb::bool_(*static_cast<bool *>(tensor.data));
  if (tensor.dtype.code == TD_FLOAT)
    return nb::float_(*static_cast<double *>(tensor.data));
  return nb::int_(*static_cast<int64_t *>(tensor.data));
}

nb::object Launcher::wrap(size_t index, TdTensor &tensor) const {
  const auto &[dtype, order] = results[index];
  if (dtype.bits == 0)
    return toNumber(tensor);
  tensor.dtype = dtype;
  tensor.device = place;
  // These strides are PyTorch's for the dimensions of size 0 and 1 too.
  int64_t dense = 1;
  for (size_t i = order.size(); i-- > 0;) {
    int64_t size = tensor.sizes[order[i]];
    tensor.strides[order[i]] =
        std::exchange(dense, dense * std::max<int64_t>(size, 1));
  }
  if (std::count(tensor.sizes, tensor.sizes + tensor.rank, 0) != 0)
    return torch.createEmpty(tensor);
  nb::object array =
      torch.wrap(tdStorageOwner(tensor.storage, &allocator), tensor);
  if (!array && place.type == TD_CPU)
    array = torch.adopt(tensor);
  if (!array)
    raiseError("RunError", "PyTorch cannot make the tensor of a result");
  return array;
}

nb::object Launcher::call(const nb::args &given) {
  if (given.size() != parameters.size())
    raiseError("ArgumentError",
               "the function takes " + std::to_string(parameters.size()) +
                   " arguments, but got " + std::to_string(given.size()));
  InlineBuffer<TdTensor> arguments(given.size()), returned(results.size());
  InlineBuffer<int64_t> numbers(given.size());
  for (size_t index = 0; index < given.size(); ++index)
    read(given[index], parameters[index], arguments[index], numbers[index]);
  TdCallOptions options = defaults;
  if (place.type == TD_CUDA) {
    checkExchange(
        exchange->getStream(place.type, place.index, &options.stream));
  }
  nb::object holder;
  options.usesGraphs |= getModes(holder).usesGraphs;

  for (TdTensor &tensor : returned.get())
    tensor.storage = nullptr;
  Released released{returned.get()};
  TorchMemory::forgetFailure();
  TdError *error = nullptr;
  {
    WithoutGil unlocked;
    error = tdFunctionCall(function, arguments.get().data(), given.size(),
                           returned.get().data(), &options);
  }
  if (error) {
    std::string message = tdErrorMessage(error);
    int32_t code = tdErrorCode(error);
    tdErrorDestroy(error);
    TorchMemory::explainFailure();
    raiseError("RunError", message, code);
  }

  nb::object all = nb::steal(PyTuple_New(std::ssize(results)));
  for (size_t index = 0; index < results.size(); ++index) {
    int32_t argument = returned[index].argument;
    nb::object result =
        argument >= 0 && tdFunctionUpdatesArgument(function, argument)
            ? nb::borrow(given[argument])
            : wrap(index, returned[index]);
    NB_TUPLE_SET_ITEM(all.ptr(), static_cast<Py_ssize_t>(index),
                      result.release().ptr());
  }
  return all;
}

} // namespace td::python
