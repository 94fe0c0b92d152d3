//===- Parameter.cpp - What a compiled function accepts -------------------===//

#include "TensorDialect/Execution/Executable.h"

#include "TensorDialect/Dialect/IR/TDOps.h"

using namespace mlir;
using namespace mlir::td;
using runtime::Layout;

Type Parameter::getType() const {
  return isTensor ? RankedTensorType::get(sizes, elementType) : elementType;
}

static TdDType getDType(Type type) {
  auto bits = static_cast<uint8_t>(8 * getElementBytes(type));
  if (type.isIntOrIndex())
    return {static_cast<uint8_t>(type.isInteger(1)          ? TD_BOOL
                                 : type.isUnsignedInteger() ? TD_UINT
                                                            : TD_INT),
            bits};
  if (bits > 8)
    return {static_cast<uint8_t>(isa<ComplexType>(type) ? TD_COMPLEX
                                 : type.isBF16()        ? TD_BFLOAT
                                                        : TD_FLOAT),
            bits};
  // In the order of DLPack's codes.
  std::array matches = {
      isa<Float8E3M4Type>(type),        isa<Float8E4M3Type>(type),
      isa<Float8E4M3B11FNUZType>(type), isa<Float8E4M3FNType>(type),
      isa<Float8E4M3FNUZType>(type),    isa<Float8E5M2Type>(type),
      isa<Float8E5M2FNUZType>(type),    isa<Float8E8M0FNUType>(type)};
  return {static_cast<uint8_t>(TD_BOOL + 1 +
                               (llvm::find(matches, true) - matches.begin())),
          bits};
}

runtime::Guard Parameter::getGuard() const {
  runtime::Guard guard{.dtype = getDType(elementType),
                       .isSignless = elementType.isSignlessIntOrIndex() &&
                                     !elementType.isInteger(1),
                       .isTensor = isTensor,
                       .sizes = ArrayRef(sizes),
                       .strides = ArrayRef(strides),
                       .trueSizes = ArrayRef(trueSizes)};
  if (order)
    guard.order = ArrayRef(*order).vec();
  return guard;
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
