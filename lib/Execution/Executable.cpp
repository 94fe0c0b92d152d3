//===- Executable.cpp - A function, compiled for a device -----------------===//

#include "TensorDialect/Execution/Executable.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Execution/Artifacts.h"

using namespace mlir;
using namespace mlir::td;
using runtime::Array;

Executable::Executable(Location loc, runtime::Device &device)
    : loc(loc), device(device) {}
Executable::~Executable() = default;

std::unique_ptr<Executable> Executable::compile(ModuleOp module,
                                                StringRef entry,
                                                runtime::Device &device,
                                                CompileOptions options) {
  options.chip = device.getChip();
  options.capability = device.getCapability();
  std::optional<CompiledFunction> compiled =
      compileFunction(module, entry, options);
  if (!compiled)
    return nullptr;
  std::unique_ptr<Executable> executable(new Executable(compiled->loc, device));
  executable->arguments = compiled->arguments;
  executable->results = compiled->results;
  runtime::Status status =
      loadFunction(compiled->artifact, device, executable->function);
  if (!status.failed())
    return executable;
  emitError(module.getLoc(), status.getMessage());
  return nullptr;
}

/// Reads `file:line:column`.
static Location parseLocation(StringRef text, Location fallback) {
  auto [place, column] = text.rsplit(':');
  auto [file, line] = place.rsplit(':');
  unsigned lineNumber = 0, columnNumber = 0;
  if (line.getAsInteger(10, lineNumber) ||
      column.getAsInteger(10, columnNumber))
    return fallback;
  return FileLineColLoc::get(fallback.getContext(), file, lineNumber,
                             columnNumber);
}

LogicalResult Executable::report(const runtime::Status &status) const {
  if (!status.failed())
    return success();
  return emitError(parseLocation(status.getLocation(), loc),
                   status.getMessage());
}

LogicalResult Executable::wait() const { return report(device.synchronize()); }

static TdTensor toTensor(const Argument &value, const runtime::Guard &guard,
                         TdDevice device) {
  TdTensor tensor{.dtype = guard.dtype, .device = device};
  if (const auto *scalar = std::get_if<Scalar>(&value)) {
    tensor.data = const_cast<std::byte *>(scalar->bytes.data());
    return tensor;
  }
  const auto &array = std::get<Array>(value);
  tensor.data = array.at(array.layout.offset);
  tensor.rank = static_cast<int32_t>(array.layout.rank());
  llvm::copy(array.layout.sizes, tensor.sizes);
  llvm::copy(array.layout.strides, tensor.strides);
  return tensor;
}

static Argument fromTensor(const TdTensor &tensor, bool isTensor,
                           ArrayRef<Argument> arguments) {
  std::unique_ptr<runtime::Storage> storage(
      reinterpret_cast<runtime::Storage *>(tensor.storage));
  int64_t bytes = tensor.dtype.bits / 8;
  if (!isTensor) {
    Scalar scalar;
    std::memcpy(scalar.bytes.data(), tensor.data, bytes);
    return scalar;
  }
  Array array{storage ? *storage
              : tensor.argument >= 0
                  ? std::get<Array>(arguments[tensor.argument]).storage
                  : runtime::Storage(runtime::Storage(), tensor.data),
              runtime::getLayout(tensor), bytes};
  array.layout.offset =
      (static_cast<std::byte *>(tensor.data) - array.at(0)) / bytes;
  return array;
}

FailureOr<std::vector<Argument>>
Executable::call(ArrayRef<Argument> values) const {
  return call(values, {.stream = device.getStream()});
}

FailureOr<std::vector<Argument>> Executable::call(ArrayRef<Argument> values,
                                                  TdCallOptions options) const {
  if (values.size() != arguments.size())
    return emitError(loc) << "the function takes " << arguments.size()
                          << " arguments, but got " << values.size();
  TdDevice place = options.isOnHost ? TdDevice{TD_CPU, 0} : device.getId();
  std::vector<TdTensor> tensors, outputs(results.size());
  for (auto [index, parameter, value] : llvm::enumerate(arguments, values)) {
    if (!options.skipsGuards && failed(parameter.verify(index, value)))
      return failure();
    tensors.push_back(toTensor(value, function->getArguments()[index], place));
  }
  options.skipsGuards = true;
  if (failed(report(function->call(tensors, outputs.data(), options))))
    return failure();
  std::vector<Argument> returned;
  for (auto [result, tensor] : llvm::zip_equal(results, outputs))
    returned.push_back(fromTensor(tensor, result.isTensor, values));
  return returned;
}
