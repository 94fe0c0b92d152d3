//===- Launcher.cpp - A function within a PyTorch graph -------------------===//

#include "Launcher.h"
#include "InlineBuffer.h"

#include <algorithm>
#include <array>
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
      exchange(findExchange(this->arrayType)), place(place),
      isOnGpu(nb::cast<Function &>(owner).isOnGpu()),
      results(std::move(results)),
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

/// These are PyTorch's for the dimensions of size 0 and 1 too. Returns the
/// number of elements, unless that is 0.
static int64_t findStrides(const std::vector<int32_t> &order,
                           const int64_t *sizes, int64_t *strides) {
  int64_t dense = 1;
  for (size_t i = order.size(); i-- > 0;)
    strides[order[i]] =
        std::exchange(dense, dense * std::max<int64_t>(sizes[order[i]], 1));
  return dense;
}

void *Launcher::allocate(void *launcher, const TdOutputRequest *request,
                         void **owner) {
  const Launcher &self = *static_cast<Launcher *>(launcher);
  if (request->result < 0)
    return self.torch.allocate(*request, request->dtype, owner);
  const auto &[dtype, order] = self.results[request->result];
  std::array<int64_t, TD_MAX_RANK>
      strides; // NOLINT(*-member-init): only the rank's are read.
  bool isResult =
      self.defaults.outputs == TD_OUTPUTS_FRESH && !self.isOnGpu &&
      std::cmp_equal(request->rank, order.size()) &&
      std::cmp_equal(request->bytes,
                     findStrides(order, request->sizes, strides.data()) *
                         (dtype.bits / 8));
  return self.torch.allocate(*request, dtype, owner,
                             isResult ? strides.data() : nullptr);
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
  findStrides(order, tensor.sizes, tensor.strides);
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

void Launcher::call(std::span<const nb::handle> given,
                    std::span<nb::object> wrapped) {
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
  options.usesGraphs |= isOnGpu && getModes(holder).usesGraphs;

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

  for (size_t index = 0; index < results.size(); ++index) {
    int32_t argument = returned[index].argument;
    bool isUpdate =
        argument >= 0 && tdFunctionUpdatesArgument(function, argument);
    if (isUpdate)
      torch.noteUpdate(given[argument]);
    wrapped[index] =
        isUpdate ? nb::borrow(given[argument]) : wrap(index, returned[index]);
  }
}

} // namespace td::python
