//===- TDOps.cpp - The ops' syntax and generated code ---------------------===//

#include "TensorDialect/Dialect/IR/TDOps.h"

#include "Dialect/IR/OpSupport.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::td;

using Operands = SmallVectorImpl<OpAsmParser::UnresolvedOperand>;

static ParseResult parseSigned(AsmParser &parser, int64_t &value) {
  SMLoc loc = parser.getCurrentLocation();
  APInt number;
  if (parser.parseInteger(number))
    return failure();
  // common.C4
  if (!number.isSignedIntN(64))
    return parser.emitError(loc,
                            "the number overflows a signed 64-bit integer");
  value = number.getSExtValue();
  return success();
}

ParseResult td::detail::parseStaticParam(AsmParser &parser, int64_t &value) {
  if (parseSigned(parser, value))
    return failure();
  value = asStaticParam(value);
  return success();
}

static ParseResult parseEntry(OpAsmParser &parser, Operands &operands,
                              int64_t &constant) {
  OpAsmParser::UnresolvedOperand operand;
  OptionalParseResult parsed = parser.parseOptionalOperand(operand);
  if (!parsed.has_value())
    return td::detail::parseStaticParam(parser, constant);
  operands.push_back(operand);
  constant = ShapedType::kDynamic;
  return *parsed;
}

/// `2` or `%n`.
static ParseResult parseNumber(OpAsmParser &parser, Operands &operands,
                               DenseI64ArrayAttr &constants) {
  int64_t constant = 0;
  if (parseEntry(parser, operands, constant))
    return failure();
  constants = parser.getBuilder().getDenseI64ArrayAttr(constant);
  return success();
}

static void printNumber(OpAsmPrinter &printer, Operation *,
                        OperandRange operands, ArrayRef<int64_t> constants) {
  auto operand = operands.begin();
  llvm::interleaveComma(constants, printer, [&](int64_t constant) {
    if (ShapedType::isStatic(constant))
      printer << constant;
    else
      printer << *operand++;
  });
}

/// `[2, %n]`.
static ParseResult parseNumbers(OpAsmParser &parser, Operands &operands,
                                DenseI64ArrayAttr &constants) {
  SmallVector<int64_t> list;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parseEntry(parser, operands, list.emplace_back());
      }))
    return failure();
  constants = parser.getBuilder().getDenseI64ArrayAttr(list);
  return success();
}

static void printNumbers(OpAsmPrinter &printer, Operation *op,
                         OperandRange operands, ArrayRef<int64_t> constants) {
  printer << '[';
  printNumber(printer, op, operands, constants);
  printer << ']';
}

/// `[1, %n, 2]`, or as in Python: `[1:%n:2]`, `[:5]` or `[::-1]`.
static ParseResult parseBounds(OpAsmParser &parser, Operands &operands,
                               DenseI64ArrayAttr &constants) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<std::optional<int64_t>> given;
  bool hasColons = false, hasCommas = false;
  if (parser.parseLSquare())
    return failure();
  while (failed(parser.parseOptionalRSquare())) {
    if (succeeded(parser.parseOptionalColon())) {
      hasColons = true;
      given.emplace_back();
      continue;
    }
    int64_t bound = 0;
    if (parseEntry(parser, operands, bound))
      return failure();
    given.emplace_back(bound);
    if (succeeded(parser.parseOptionalColon()))
      hasColons = true;
    else if (succeeded(parser.parseOptionalComma()))
      hasCommas = true;
    else if (parser.parseRSquare())
      return failure();
    else
      break;
  }
  if (hasColons && (hasCommas || given.size() > 3))
    return parser.emitError(loc, "expected [start:stop:step], of which any may "
                                 "be left out, or [start, stop, step]");
  if (hasColons) {
    given.resize(3);
    int64_t step = given[2].value_or(1);
    if (ShapedType::isDynamic(step) && !(given[0] && given[1]))
      return parser.emitError(loc, "a slice needs both ends unless its step is "
                                   "a constant, whose sign tells them");
    given = {given[0].value_or(step < 0 ? -1 : 0),
             given[1].value_or(step < 0 ? -kMaxInt : kMaxInt), step};
  }
  constants = parser.getBuilder().getDenseI64ArrayAttr(llvm::map_to_vector(
      given, [](std::optional<int64_t> bound) { return bound.value_or(0); }));
  return success();
}

static constexpr auto printBounds = printNumbers;

/// Types that are left out stay null, for `completeOp`.
template <typename... Types>
static ParseResult parseResults(OpAsmParser &parser, Type &first,
                                Types &...others) {
  if (failed(parser.parseOptionalArrow()))
    return success();
  return failure(
      failed(parser.parseType(first)) ||
      ((failed(parser.parseComma()) || failed(parser.parseType(others))) ||
       ...));
}

template <typename... Types>
static void printResults(OpAsmPrinter &printer, Operation *, Types... types) {
  printer << "-> ";
  llvm::interleaveComma(std::array<Type, sizeof...(Types)>{types...}, printer);
}

static ParseResult parseAliasing(OpAsmParser &parser, AliasingAttr &aliasing) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef keyword;
  (void)parser.parseOptionalKeyword(&keyword);
  std::optional<Aliasing> value = symbolizeAliasing(keyword);
  // reshape.C1
  if (!value)
    return parser.emitError(loc, "expected 'view', 'copy' or 'auto'");
  aliasing = AliasingAttr::get(parser.getContext(), *value);
  return success();
}

static void printAliasing(OpAsmPrinter &printer, Operation *,
                          AliasingAttr aliasing) {
  printer << stringifyAliasing(aliasing.getValue());
}

static ParseResult parseFill(OpAsmParser &parser, IntegerAttr &fill) {
  int64_t value = -1;
  if (succeeded(parser.parseOptionalKeyword("fill")) &&
      parseSigned(parser, value))
    return failure();
  fill = parser.getBuilder().getI64IntegerAttr(value);
  return success();
}

static void printFill(OpAsmPrinter &printer, Operation *, IntegerAttr fill) {
  printer << "fill " << (fill ? fill.getInt() : -1);
}

static ParseResult parseSameType(OpAsmParser &parser, Type &source,
                                 Type &result) {
  if (parser.parseType(source))
    return failure();
  result = source;
  return success();
}

static void printSameType(OpAsmPrinter &printer, Operation *, Type source,
                          Type) {
  printer << source;
}

#define GET_OP_CLASSES
#include "TensorDialect/Dialect/IR/TDOps.cpp.inc"
