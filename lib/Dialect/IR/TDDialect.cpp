//===- TDDialect.cpp - The dialect, and its attributes on functions -------===//

#include "TensorDialect/Dialect/IR/TDOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::td;

#include "TensorDialect/Dialect/IR/TDDialect.cpp.inc"

Operation *TDDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                          Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

int64_t td::getElementBytes(Type elementType) {
  if (auto complex = dyn_cast<ComplexType>(elementType)) {
    Type part = complex.getElementType();
    return isa<FloatType>(part) && part.getIntOrFloatBitWidth() >= 16
               ? 2 * getElementBytes(part)
               : 0;
  }
  if (elementType.isIndex())
    return 8;
  if (!elementType.isIntOrFloat())
    return 0;
  unsigned bits = elementType.getIntOrFloatBitWidth();
  if (bits == 1)
    return 1;
  return llvm::is_contained({8U, 16U, 32U, 64U}, bits) ? bits / 8 : 0;
}

// TableGen enforces common.C1 with this predicate.
bool td::isSupportedTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() &&
         getElementBytes(tensor.getElementType()) != 0;
}

using EmitErrorFn = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyLayout(EmitErrorFn emitError, Attribute value,
                                  Type type) {
  auto layout = dyn_cast<LayoutAttr>(value);
  // layout.C1
  if (!layout)
    return emitError() << "must be a #td.layout attribute, not " << value;
  // layout.C2
  if (!isSupportedTensor(type))
    return emitError() << "needs a ranked tensor of numbers, not " << type;
  auto tensor = cast<RankedTensorType>(type);
  // layout.C3
  if (std::ssize(layout.getValues()) != tensor.getRank())
    return emitError() << "has " << layout.getValues().size()
                       << " entries, but the tensor has rank "
                       << tensor.getRank();
  if (layout.getIsOrder())
    return success();

  StridedLayout<int64_t> known;
  for (auto [size, stride] : llvm::zip(tensor.getShape(), layout.getValues())) {
    known.sizes.push_back(ShapedType::isStatic(size) ? size : 2);
    known.strides.push_back(ShapedType::isStatic(stride) ? stride : 0);
  }
  int64_t bytes = getElementBytes(tensor.getElementType());
  // layout.C5
  if (fitsInMemory(known.sizes, bytes) &&
      !fitsInMemory<int64_t>({known.span()}, bytes))
    return emitError() << "has strides that overflow: a tensor must span "
                          "fewer than 2^63 bytes";
  return success();
}

/// A result cannot be written with strides under which two elements meet.
static LogicalResult verifyNoOverlap(EmitErrorFn emitError, LayoutAttr layout,
                                     RankedTensorType type) {
  if (layout.getIsOrder() || llvm::is_contained(type.getShape(), 0))
    return success();
  StridedLayout<int64_t> known;
  for (auto [size, stride] : llvm::zip(type.getShape(), layout.getValues())) {
    if (ShapedType::isStatic(size) && ShapedType::isStatic(stride)) {
      known.sizes.push_back(size);
      known.strides.push_back(stride);
    }
  }
  // layout.C6
  if (!known.isNested(known.strides))
    return emitError() << "has strides under which elements may overlap";
  return success();
}

static LogicalResult verifyAlias(EmitErrorFn emitError, Attribute value,
                                 FunctionOpInterface function, Type type) {
  auto number = dyn_cast<IntegerAttr>(value);
  // aliases.C1
  if (!number || number.getValue().uge(function.getNumArguments()))
    return emitError() << "must be the number of one of the "
                       << function.getNumArguments() << " arguments, not "
                       << value;
  Type argument = function.getArgumentTypes()[number.getValue().getZExtValue()];
  // aliases.C2
  if (!isa<TensorType>(type) || !isa<TensorType>(argument) ||
      getElementTypeOrSelf(argument) != getElementTypeOrSelf(type))
    return emitError() << "names an argument of type " << argument
                       << ", whose storage a " << type << " cannot share";
  return success();
}

static LogicalResult verifyUpdate(EmitErrorFn emitError,
                                  FunctionOpInterface function,
                                  unsigned index) {
  Attribute value = function.getResultAttr(index, TDDialect::kUpdates);
  Type type = function.getResultTypes()[index];
  if (failed(verifyAlias(emitError, value, function, type)))
    return failure();
  Type argument = function.getArgumentTypes()
                      [cast<IntegerAttr>(value).getValue().getZExtValue()];
  // updates.C1
  if (!isSupportedTensor(type) || !isSupportedTensor(argument) ||
      failed(verifyCompatibleShape(type, argument)))
    return emitError() << "names an argument of type " << argument
                       << ", which cannot hold a " << type;
  // updates.C2
  for (unsigned other : llvm::seq(index))
    if (auto earlier = function.getResultAttrOfType<IntegerAttr>(
            other, TDDialect::kUpdates);
        earlier && APInt::isSameValue(earlier.getValue(),
                                      cast<IntegerAttr>(value).getValue()))
      return emitError() << "names the same argument as result " << other;
  // updates.C3
  if (function.getResultAttr(index, TDDialect::kLayout))
    return emitError() << "gives the result its argument's strides, so it can "
                          "have no "
                       << TDDialect::kLayout;
  return success();
}

LogicalResult TDDialect::verifyOperationAttribute(Operation *op,
                                                  NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  // Ops on tensors are merged and removed, so a schedule on one would be lost.
  bool isKernel = op->getNumResults() == 0 &&
                  llvm::is_contained({"linalg", "tdk"},
                                     op->getName().getDialectNamespace());
  if (name == kSchedule && isa<StringAttr>(value) &&
      (isKernel || isa<ModuleOp, FunctionOpInterface>(op)))
    return success();
  if (llvm::is_contained({kGpu, kCpu}, name) && isa<ModuleOp>(op) &&
      isa<DictionaryAttr>(value))
    return success();
  // attributes.C1
  return op->emitOpError() << "cannot carry " << attribute.getName()
                           << ": the attributes of td belong on a function's "
                              "arguments and results, except for the string "
                           << kSchedule
                           << " on a module, a function or a kernel on "
                              "buffers, and a module's dictionaries "
                           << kGpu << " and " << kCpu;
}

LogicalResult TDDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                  unsigned index,
                                                  NamedAttribute attribute) {
  auto emitError = [&] {
    return op->emitOpError()
           << "argument " << index << ": " << attribute.getName() << " ";
  };
  auto function = dyn_cast<FunctionOpInterface>(op);
  // attributes.C2
  if (!function || attribute.getName() != kLayout)
    return emitError() << "is not an argument attribute; did you mean "
                       << kLayout << "?";
  return verifyLayout(emitError, attribute.getValue(),
                      function.getArgumentTypes()[index]);
}

LogicalResult TDDialect::verifyRegionResultAttribute(Operation *op, unsigned,
                                                     unsigned index,
                                                     NamedAttribute attribute) {
  auto emitError = [&] {
    return op->emitOpError()
           << "result " << index << ": " << attribute.getName() << " ";
  };
  auto function = dyn_cast<FunctionOpInterface>(op);
  StringRef name = attribute.getName();
  // attributes.C3
  if (!function ||
      !llvm::is_contained({kLayout, kAliases, kMayAlias, kUpdates}, name))
    return emitError() << "is not a result attribute; those are " << kLayout
                       << ", " << kAliases << ", " << kMayAlias << " and "
                       << kUpdates;
  if (name == kUpdates)
    return verifyUpdate(emitError, function, index);
  Type type = function.getResultTypes()[index];
  if (name != kLayout)
    return verifyAlias(emitError, attribute.getValue(), function, type);
  if (failed(verifyLayout(emitError, attribute.getValue(), type)))
    return failure();
  return verifyNoOverlap(emitError, cast<LayoutAttr>(attribute.getValue()),
                         cast<RankedTensorType>(type));
}
