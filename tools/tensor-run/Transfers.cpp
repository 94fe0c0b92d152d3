//===- Transfers.cpp - From the command line to the device ----------------===//

#include "tensor-run/Transfers.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "tensor-run/Text.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::td;
using runtime::Array;

static LogicalResult check(const Parameter &parameter,
                           const runtime::Status &status) {
  return status.failed() ? emitError(parameter.loc, status.getMessage())
                         : success();
}

FailureOr<NpyArray> Transfers::readFile(const Parameter &parameter,
                                        size_t index, StringRef path) {
  auto cannotRead = [&](const Twine &reason) {
    return emitError(parameter.loc)
           << "cannot read '" << path << "' for argument " << index << ": "
           << reason;
  };
  auto file =
      llvm::MemoryBuffer::getFileOrSTDIN(path, /*IsText=*/false,
                                         /*RequiresNullTerminator=*/false);
  if (!file)
    return cannotRead(file.getError().message());
  llvm::Expected<NpyArray> npy = readNpy((*file)->getBuffer(), host);
  if (!npy)
    return cannotRead(toString(npy.takeError()));
  if (!npy->type.canHold(parameter.elementType))
    return emitError(parameter.loc)
           << "argument " << index << " has the type " << parameter.getType()
           << ", but '" << path << "' holds " << npy->type.getName()
           << "; expected " << NpyType::of(parameter.elementType).getName();
  if (failed(parameter.verifySizes(index, npy->array.layout.sizes)))
    return failure();

  auto &known =
      inputTypes.try_emplace(parameter.elementType, npy->type).first->second;
  if (known != npy->type)
    known.reset();
  return *npy;
}

FailureOr<Array> Transfers::wrap(const Parameter &parameter,
                                 const Scalar &scalar) {
  Array array;
  if (failed(check(parameter,
                   Array::allocate(host, {},
                                   getElementBytes(parameter.elementType),
                                   array))))
    return failure();
  std::memcpy(array.at(0), scalar.bytes.data(), array.elementBytes);
  return array;
}

FailureOr<Array> Transfers::layOut(const Parameter &parameter, size_t index,
                                   const Array &values) {
  runtime::Layout layout = parameter.getLayoutFor(values.layout.sizes);
  if (values.layout.hasStridesOf(layout))
    return values;
  Array array;
  size_t bytes = values.elementBytes;
  if (failed(check(parameter,
                   Array::allocate(host, layout, values.elementBytes, array))))
    return failure();
  runtime::forEachElement(values.layout, array.layout,
                          [&](int64_t from, int64_t to) {
                            std::memcpy(array.at(to), values.at(from), bytes);
                            return true;
                          });
  if (layout.isNested(layout.strides))
    return array;

  // Elements may share memory, and must then be equal.
  bool isFaithful = true;
  runtime::forEachElement(
      values.layout, array.layout, [&](int64_t from, int64_t to) {
        return isFaithful =
                   std::memcmp(array.at(to), values.at(from), bytes) == 0;
      });
  if (!isFaithful)
    return emitError(parameter.loc)
           << "argument " << index << " has the strides ["
           << ArrayRef(layout.strides) << "], under which elements share "
           << "memory, but the array has different values for them";
  return array;
}

FailureOr<Argument> Transfers::read(const Parameter &parameter, size_t index,
                                    StringRef text) {
  FailureOr<Array> values;
  std::optional<Scalar> number;
  if (parameter.sizes.empty())
    number = parseNumber(text, parameter.elementType);
  if (number) {
    values = wrap(parameter, *number);
  } else if (parameter.sizes.empty() && !text.ends_with(".npy") &&
             !llvm::sys::fs::exists(text)) {
    return emitError(parameter.loc)
           << "argument " << index << " has the type " << parameter.getType()
           << ", but '" << text << "' is neither such a number nor a file";
  } else if (FailureOr<NpyArray> npy = readFile(parameter, index, text);
             succeeded(npy)) {
    values = layOut(parameter, index, npy->array);
  }
  if (failed(values))
    return failure();

  if (!parameter.isTensor) {
    Scalar scalar;
    std::memcpy(scalar.bytes.data(), values->at(0), values->elementBytes);
    if (parameter.elementType.isInteger(1) && scalar.bytes[0] != std::byte{0})
      scalar.bytes[0] = std::byte{1};
    return Argument(scalar);
  }
  Array placed = *values;
  if (&device != &host &&
      failed(check(parameter, runtime::upload(*values, device, placed))))
    return failure();
  return Argument(placed);
}

FailureOr<NpyArray> Transfers::fetch(const Parameter &parameter,
                                     const Argument &result) {
  NpyArray npy{NpyType::of(parameter.elementType), {}};
  // Bytes that came as uint8 go back as uint8. Coordinates are always signed.
  if (!parameter.elementType.isIndex() && !parameter.elementType.isInteger(64))
    npy.type = inputTypes.lookup(parameter.elementType).value_or(npy.type);

  if (const auto *scalar = std::get_if<Scalar>(&result)) {
    FailureOr<Array> array = wrap(parameter, *scalar);
    if (failed(array))
      return failure();
    npy.array = *array;
  } else if (&device == &host) {
    npy.array = std::get<Array>(result);
  } else if (failed(check(parameter,
                          runtime::download(device, std::get<Array>(result),
                                            host, npy.array)))) {
    return failure();
  }
  return npy;
}
