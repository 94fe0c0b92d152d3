//===- Parameter.cpp - What a compiled function accepts -------------------===//

#include "TensorDialect/Execution/Executable.h"

#include "TensorDialect/Dialect/IR/TDOps.h"

using namespace mlir;
using namespace mlir::td;
using runtime::Layout;

Type Parameter::getType() const {
  return isTensor ? RankedTensorType::get(sizes, elementType) : elementType;
}

Layout Parameter::getLayoutFor(std::vector<int64_t> actualSizes) const {
  if (order)
    return Layout::dense(std::move(actualSizes), *order);
  std::vector<std::optional<int64_t>> given(strides.size());
  for (auto [slot, stride] : llvm::zip_equal(given, strides))
    if (ShapedType::isStatic(stride))
      slot = stride;
  return Layout::withStrides(std::move(actualSizes), given);
}

LogicalResult Parameter::verifySizes(size_t index,
                                     ArrayRef<int64_t> actual) const {
  if (failed(verifyCompatibleShape(sizes, actual)))
    return emitError(loc) << "argument " << index << " has the type "
                          << getType() << ", but the array has the shape ["
                          << actual << "]";
  if (!fitsInMemory(actual.vec(), getElementBytes(elementType)))
    return emitError(loc) << "argument " << index << " has the shape ["
                          << actual << "], whose size overflows";
  return success();
}

LogicalResult Parameter::verify(size_t index, const Argument &argument) const {
  auto error = [&] { return emitError(loc) << "argument " << index << " "; };
  const auto *array = std::get_if<runtime::Array>(&argument);
  if (isTensor != (array != nullptr))
    return error() << "has the type " << getType() << ", but got "
                   << (array ? "an array" : "a number");
  if (!array)
    return success();
  if (array->elementBytes != getElementBytes(elementType))
    return error() << "has the type " << getType() << ", but the array's "
                   << "elements have " << array->elementBytes << " bytes";
  const Layout &actual = array->layout;
  if (failed(verifySizes(index, actual.sizes)))
    return failure();

  Layout expected = getLayoutFor(actual.sizes);
  for (auto [dim, stride] : llvm::enumerate(strides))
    if (!order && ShapedType::isDynamic(stride))
      expected.strides[dim] = actual.strides[dim];
  if (!actual.hasStridesOf(expected))
    return error() << "must have the strides [" << ArrayRef(expected.strides)
                   << "], but the array has [" << ArrayRef(actual.strides)
                   << "]; declare those with td.layout";
  return success();
}
