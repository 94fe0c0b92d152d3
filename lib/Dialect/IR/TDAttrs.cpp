//===- TDAttrs.cpp - Attributes of the td dialect -------------------------===//

#include "TensorDialect/Dialect/IR/TDOps.h"

#include "Dialect/IR/OpSupport.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;

#include "TensorDialect/Dialect/IR/TDEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "TensorDialect/Dialect/IR/TDAttrs.cpp.inc"

void TDDialect::registerAttributes() {
  // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): inside upstream.
  addAttributes<
#define GET_ATTRDEF_LIST
#include "TensorDialect/Dialect/IR/TDAttrs.cpp.inc"
      >();
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseLess())
    return {};
  bool isOrder = succeeded(parser.parseOptionalKeyword("order"));
  SmallVector<int64_t> values;
  auto parseEntry = [&]() -> ParseResult {
    int64_t &value = values.emplace_back(ShapedType::kDynamic);
    if (!isOrder && succeeded(parser.parseOptionalQuestion()))
      return success();
    return td::detail::parseStaticParam(parser, value);
  };
  // layout.C1
  if ((!isOrder && parser.parseKeyword("strides", " or 'order'")) ||
      parser.parseEqual() ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     parseEntry) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<LayoutAttr>(loc, parser.getContext(), isOrder,
                                       values);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << (getIsOrder() ? "<order = [" : "<strides = [");
  llvm::interleaveComma(getValues(), printer, [&](int64_t value) {
    if (ShapedType::isStatic(value))
      printer << value;
    else
      printer << '?';
  });
  printer << "]>";
}

LogicalResult LayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 bool isOrder, ArrayRef<int64_t> values) {
  // layout.C4
  if (isOrder && !isPermutationVector(values))
    return emitError() << "the order [" << values
                       << "] must list each dimension once, counting from 0";
  return success();
}

LayoutAttr LayoutAttr::getRowMajor(MLIRContext *context, int64_t rank) {
  return get(context, /*isOrder=*/true, llvm::to_vector(llvm::seq(rank)));
}

Exprs LayoutAttr::getStrides(const Exprs &sizes,
                             function_ref<Expr(unsigned)> strideOf) const {
  if (getIsOrder())
    return allocate(sizes).strides;
  Exprs strides;
  for (auto [dim, stride] : llvm::enumerate(getValues()))
    strides.push_back(ShapedType::isStatic(stride) ? stride : strideOf(dim));
  return strides;
}

SymbolicLayout LayoutAttr::allocate(const Exprs &sizes) const {
  if (getIsOrder())
    return SymbolicLayout::dense(sizes, getValues());
  std::vector<std::optional<int64_t>> given(sizes.size());
  for (auto [dim, stride] : llvm::enumerate(getValues()))
    if (ShapedType::isStatic(stride))
      given[dim] = stride;
  return SymbolicLayout::withStrides(sizes, given);
}
