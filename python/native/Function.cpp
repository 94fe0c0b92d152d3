//===- Function.cpp - A compiled function, called from Python -------------===//

#include "Function.h"
#include "InlineBuffer.h"
#include "TorchMemory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

namespace td::python {

nb::handle getModesVariable() {
  // It is never dropped, so that nothing is left to do when Python has ended.
  static nb::handle variable = nb::module_::import_("contextvars")
                                   .attr("ContextVar")("tensor_dialect.modes")
                                   .release();
  return variable;
}

const Modes &getModes(nb::object &holder) {
  static const Modes &defaults = *new Modes;
  // The stable ABI has no function for a context variable.
  static nb::handle read = nb::getattr(getModesVariable(), "get").release();
  holder = read(nb::none());
  return holder.is_none() ? defaults : nb::cast<const Modes &>(holder);
}

Function::Function(Source source, TdDevice device)
    : source(std::move(source)), device(device) {
  nb::object holder;
  get(device.index, getModes(holder).capacity);
}

TdFunction *Function::getFirst() const {
  return compiled.front().function.get();
}

const Function::Compiled &Function::get(int32_t deviceIndex,
                                        std::optional<int64_t> capacity) {
  for (const Compiled &known : compiled)
    if (known.deviceIndex == deviceIndex && known.capacity == capacity)
      return known;
  TdCompileOptions options = source.options;
  options.name = source.name.c_str();
  options.entry = source.entry.c_str();
  options.cacheFolder = source.cacheFolder.c_str();
  options.fusion = source.fusion.c_str();
  options.schedule = source.schedule.c_str();
  options.isBounded = capacity.has_value();
  options.capacity = capacity.value_or(-1);
  TdFunction *function = nullptr;
  TdError *error = nullptr;
  {
    WithoutGil unlocked;
    error = tdCompile(source.text.data(), source.text.size(),
                      {device.type, deviceIndex}, &options, &function);
  }
  check(error, "CompileError");
  Compiled &added = compiled.emplace_back(
      Compiled{deviceIndex, capacity, {function, tdFunctionDestroy}});
  for (size_t index = 0; index < tdFunctionNumArguments(function); ++index)
    added.arguments.push_back(tdFunctionArgument(function, index));
  for (size_t index = 0; index < tdFunctionNumResults(function); ++index)
    added.results.push_back(tdFunctionResult(function, index));
  return added;
}

TdStatistics Function::getStatistics() const {
  TdStatistics total{};
  for (const Compiled &known : compiled) {
    TdStatistics own = [&] {
      WithoutGil unlocked;
      return tdFunctionStatistics(known.function.get());
    }();
    rethrowInterrupt();
    total.peakBytes = std::max(total.peakBytes, own.peakBytes);
    for (auto field : {&TdStatistics::variants, &TdStatistics::cacheHits,
                       &TdStatistics::graphsBuilt, &TdStatistics::graphLaunches,
                       &TdStatistics::graphUpdates})
      total.*field += own.*field;
  }
  return total;
}

nb::list Function::getTrueSizes() {
  nb::object holder;
  nb::list all;
  for (const TdParameter &result :
       get(device.index, getModes(holder).capacity).results) {
    nb::list places;
    for (int32_t d = 0; d < result.rank && result.trueSizes; ++d)
      places.append(result.trueSizes[d]);
    all.append(result.trueSizes ? nb::object(nb::tuple(places)) : nb::none());
  }
  return all;
}

/// What a Python allocator has raised on this thread, for its call to chain.
static thread_local PyObject *allocatorFailure = nullptr;

static void *allocateInPython(void *callable, const TdOutputRequest *request,
                              void **owner) {
  WithGil lock;
  try {
    nb::list shape;
    for (int32_t d = 0; d < request->rank; ++d)
      shape.append(request->sizes[d]);
    nb::object array = callHelper(
        "allocate", nb::handle(static_cast<PyObject *>(callable)),
        request->result, nb::tuple(shape), request->bytes, request->alignment,
        nb::make_tuple(request->device.type, request->device.index),
        reinterpret_cast<uintptr_t>(request->stream));
    TdTensor tensor{};
    nb::object capsule = importArray(array, {}, /*mustBeWritable=*/true,
                                     request->stream, tensor);
    int64_t count = 1;
    bool isDense = true;
    for (int32_t d = tensor.rank; d-- > 0; count *= tensor.sizes[d])
      isDense &= tensor.sizes[d] == 1 || tensor.strides[d] == count;
    if (tensor.device.type != request->device.type ||
        tensor.device.index != request->device.index ||
        (count != 0 && !isDense) ||
        std::cmp_less(count * (tensor.dtype.bits / 8), request->bytes))
      raiseError("ArgumentError",
                 "the allocator must return a contiguous array of at least " +
                     std::to_string(request->bytes) +
                     " bytes, on the request's device");
    *owner = (capsule ? capsule : array).release().ptr();
    return tensor.data;
  } catch (nb::python_error &error) {
    Py_XDECREF(std::exchange(allocatorFailure, error.value().inc_ref().ptr()));
    return nullptr;
  }
}

void releaseInPython(void *, void *, void *owner) {
  if (Py_IsInitialized() == 0)
    return;
  WithGil lock;
  Py_DECREF(static_cast<PyObject *>(owner));
}

class Function::Call {
public:
  Call(const Compiled &signature, const nb::args &given, const Modes &modes)
      : signature(signature), given(given), arguments(given.size()),
        keepers(given.size()), numbers(given.size()),
        results(signature.results.size()), returned(results.get().size()) {
    for (TdTensor &result : results.get())
      result.storage = nullptr;
    options = {.outputs = modes.outputs,
               .allocatesAll = modes.allocatesAll,
               .usesGraphs = modes.usesGraphs,
               .skipsGuards = !modes.hasGuards,
               .isOnHost = true};
    allocator = {modes.allocator.ptr(), allocateInPython, releaseInPython};
    options.allocator = modes.allocator.is_none() ? nullptr : &allocator;
    if (given.size() != signature.arguments.size())
      raiseError("ArgumentError",
                 "the function takes " +
                     std::to_string(signature.arguments.size()) +
                     " arguments, but got " + std::to_string(given.size()));
    for (size_t index = 0; index < given.size() && !like; ++index)
      if (signature.arguments[index].isTensor &&
          (isNumPy(given[index]) || nb::hasattr(given[index], "__dlpack__")))
        like = given[index];
    uintptr_t stream = modes.stream.value_or(0);
    isForTorch = like && TorchMemory::findFor(like);
    bool mayBeOnGpu = like && !isNumPy(like) && !isForTorch;
    if (!modes.stream && mayBeOnGpu)
      stream = nb::cast<uintptr_t>(callHelper("current_stream", like));
    options.stream = std::bit_cast<void *>(stream);
    for (size_t index = 0; index < given.size(); ++index)
      read(index);
    if (mayBeOnGpu)
      choosePool();
  }

  ~Call() {
    for (TdTensor &result : results.get())
      tdStorageRelease(result.storage);
  }

  void supply(nb::handle out) {
    outputs = nb::isinstance<nb::tuple>(out) || nb::isinstance<nb::list>(out)
                  ? nb::tuple(out)
                  : nb::make_tuple(out);
    if (outputs.size() != signature.results.size())
      raiseError("ArgumentError", "the function has " +
                                      std::to_string(signature.results.size()) +
                                      " results, but out has " +
                                      std::to_string(outputs.size()));
    suppliedTensors.resize(outputs.size());
    supplied.resize(outputs.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (outputs[index].is_none())
        continue;
      supplied[index] = &suppliedTensors[index];
      returned[index] = importArray(
          outputs[index], signature.results[index].dtype,
          /*mustBeWritable=*/true, options.stream, suppliedTensors[index]);
    }
    options.supplied = supplied.data();
  }

  nb::object run(TdFunction *function) {
    // PyTorch's memory belongs to the stream that is current when it is taken.
    nb::object previous =
        torch ? callHelper("enter_stream", like,
                           reinterpret_cast<uintptr_t>(options.stream))
              : nb::none();
    TdError *error = nullptr;
    {
      WithoutGil unlocked;
      error = tdFunctionCall(function, arguments.get().data(), given.size(),
                             results.get().data(), &options);
    }
    if (!previous.is_none())
      mayTakeGil([&] { previous.attr("close")(); });
    nb::object cause = options.allocator || options.pool
                           ? nb::steal(std::exchange(allocatorFailure, nullptr))
                           : nb::object();
    std::unique_ptr<TdError, void (*)(TdError *)> failure(error,
                                                          tdErrorDestroy);
    // A call that fails may have launched kernels too.
    if (deviceIndex)
      callHelper("keep_in_use", given, outputs,
                 reinterpret_cast<uintptr_t>(options.stream));
    if (failure) {
      if (cause)
        callHelper("fail_from", tdErrorMessage(error), cause);
      raiseError(tdErrorIsMisuse(error) ? "ArgumentError" : "RunError",
                 tdErrorMessage(error), tdErrorCode(error));
    }
    size_t count = signature.results.size();
    if (count <= 1)
      return count == 0 ? nb::none() : wrap(0);
    nb::object all = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(count)));
    for (size_t index = 0; index < count; ++index)
      NB_TUPLE_SET_ITEM(all.ptr(), static_cast<Py_ssize_t>(index),
                        wrap(index).release().ptr());
    return all;
  }

  /// The GPU that the arguments are on, if any.
  std::optional<int32_t> deviceIndex;

private:
  /// On a GPU, a library's results come from its own allocator.
  void choosePool() {
    isForTorch = nb::cast<bool>(callHelper("is_torch", like));
    nb::object found = callHelper("find_pool", like,
                                  reinterpret_cast<uintptr_t>(options.stream));
    if (nb::isinstance<nb::str>(found)) {
      torch = &TorchMemory::get();
      options.pool = torch->getAllocator();
    } else if (!found.is_none()) {
      // It is a function of the module, and lives as long.
      pool = {found.ptr(), allocateInPython, releaseInPython};
      options.pool = &pool;
    }
  }

  void read(size_t index) {
    const TdParameter &parameter = signature.arguments[index];
    TdTensor &tensor = arguments[index];
    nb::handle value = given[index];
    int overflows = 0;
    bool isFloat =
        parameter.dtype.code == TD_FLOAT && PyFloat_CheckExact(value.ptr());
    bool isInteger =
        parameter.dtype.code == TD_INT && PyLong_CheckExact(value.ptr());
    if (!parameter.isTensor && parameter.dtype.bits == 64 &&
        (isFloat || isInteger)) {
      numbers[index] =
          isFloat ? std::bit_cast<int64_t>(PyFloat_AsDouble(value.ptr()))
                  : PyLong_AsLongLongAndOverflow(value.ptr(), &overflows);
      tensor.data = &numbers[index];
      tensor.dtype = parameter.dtype;
      tensor.device = {TD_CPU, 0};
      tensor.rank = 0;
      if (overflows == 0)
        return;
    }
    if (!parameter.isTensor || (parameter.rank == 0 && !isNumPy(value) &&
                                !nb::hasattr(value, "__dlpack__")))
      value = keepers[index] =
          callHelper("as_number", index, value, parameter.dtype.code,
                     parameter.dtype.bits);
    bool isUpdated = tdFunctionUpdatesArgument(signature.function.get(), index);
    if (const TorchMemory *library = TorchMemory::findFor(value);
        library && library->read(value, tensor))
      return isUpdated ? library->noteUpdate(value) : void();
    if (isUpdated)
      callHelper("prepare_update", index, given[index]);
    if (nb::object capsule = importArray(value, parameter.dtype, isUpdated,
                                         options.stream, tensor))
      keepers[index] = capsule;
    if (tensor.device.type == TD_CUDA && !deviceIndex) {
      deviceIndex = tensor.device.index;
      options.isOnHost = false;
    }
  }

  nb::object wrap(size_t index) {
    TdTensor &result = results[index];
    nb::handle source, owner = nb::none();
    const TdTensor *from = nullptr;
    if (result.argument >= 0) {
      source = given[result.argument];
      owner = keepers[result.argument] ? nb::handle(keepers[result.argument])
                                       : source;
      from = &arguments[result.argument];
    } else if (!result.storage) {
      source = outputs[index];
      if (!signature.results[index].isDataDependent)
        return nb::borrow(source);
      owner = returned[index] ? nb::handle(returned[index]) : source;
      from = &suppliedTensors[index];
    }
    if (!signature.results[index].isTensor)
      return exportNumPy(result, owner, {}).attr("item")();
    nb::handle kind = source && !isNumPy(owner) ? source
                      : source                  ? owner
                                                : like;
    if (!kind || isNumPy(kind))
      return exportNumPy(result, owner, findTyped(result.dtype));
    if (from)
      if (nb::object view = viewOf(source, *from, result); !view.is_none())
        return view;
    if (torch)
      if (nb::object tensor =
              torch->wrap(tdStorageOwner(result.storage, options.pool), result))
        return tensor;
    if (isForTorch && result.storage && result.device.type == TD_CPU)
      if (nb::object tensor = TorchMemory::get().adopt(result))
        return tensor;
    return exportLike(result, owner, kind, options.stream);
  }

  nb::handle findTyped(TdDType dtype) {
    for (size_t index = 0; index < given.size(); ++index)
      if (arguments[index].dtype.code == dtype.code &&
          arguments[index].dtype.bits == dtype.bits && isNumPy(given[index]))
        return given[index];
    return {};
  }

  static nb::object viewOf(nb::handle source, const TdTensor &from,
                           const TdTensor &result) {
    nb::list sizes, strides;
    for (int32_t d = 0; d < result.rank; ++d) {
      sizes.append(result.sizes[d]);
      strides.append(result.strides[d]);
    }
    int64_t offset =
        (static_cast<char *>(result.data) - static_cast<char *>(from.data)) /
        (result.dtype.bits / 8);
    return callHelper("view", source, sizes, strides, offset);
  }

  const Compiled &signature;
  const nb::args &given;
  /// The first array, whose kind the results get.
  nb::handle like;
  TdCallOptions options;
  TdAllocator allocator, pool = {};
  /// Set if that is the pool.
  const TorchMemory *torch = nullptr;
  bool isForTorch = false;

  InlineBuffer<TdTensor> arguments;
  InlineBuffer<nb::object> keepers;
  InlineBuffer<int64_t> numbers;
  InlineBuffer<TdTensor> results;

  nb::tuple outputs;
  std::vector<TdTensor> suppliedTensors;
  std::vector<const TdTensor *> supplied;
  /// What keeps each supplied output's memory alive.
  InlineBuffer<nb::object> returned;
};

nb::object Function::call(const nb::args &arguments, nb::handle out) {
  nb::object holder;
  const Modes &modes = getModes(holder);
  const Compiled &signature = get(device.index, modes.capacity);
  Call call(signature, arguments, modes);
  if (!out.is_none())
    call.supply(out);
  bool isElsewhere = device.type == TD_CUDA && call.deviceIndex;
  return call.run(
      (isElsewhere ? get(*call.deviceIndex, modes.capacity) : signature)
          .function.get());
}

} // namespace td::python
