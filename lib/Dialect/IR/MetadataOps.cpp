//===- MetadataOps.cpp - Replaying an allocation layout -------------------===//
//
// A step is stored as a list of numbers: its kind, and then a permutation, or a
// dimension and a factor. The factor is the inner size, minus the outer one, or
// 0.
//
//===----------------------------------------------------------------------===//

#include "Dialect/IR/OpSupport.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::td;

namespace {
enum StepKind : uint8_t { kSplit, kMerge, kPermute };
} // namespace
static constexpr std::array<StringRef, 3> kStepNames = {"split", "merge",
                                                        "permute"};

static SymbolicLayout splitDim(const SymbolicLayout &layout, int64_t dim,
                               int64_t factor, Checks &checks) {
  Expr size = layout.sizes[dim], given = std::abs(factor),
       rest = divide(size, given);
  // metadata.C3
  checks.require(isEqual(rest * given, size),
                 "cannot split dimension {}: {} does not divide its size, {}",
                 dim, given, size);
  return factor > 0 ? layout.split(dim, rest, given)
                    : layout.split(dim, given, rest);
}

static SymbolicLayout mergeDims(const SymbolicLayout &layout, int64_t dim,
                                int64_t factor, Checks &checks) {
  int64_t fixed = factor > 0 ? dim + 1 : dim;
  // metadata.C4
  if (factor != 0)
    checks.require(isEqual(layout.sizes[fixed], std::abs(factor)),
                   "dimension {} has the size {}, not {}", fixed,
                   layout.sizes[fixed], std::abs(factor));
  // metadata.C5
  checks.require(layout.canMerge(dim),
                 "cannot merge dimension {} with the next: the sizes {} and "
                 "strides {} are not contiguous",
                 dim, Exprs{layout.sizes[dim], layout.sizes[dim + 1]},
                 Exprs{layout.strides[dim], layout.strides[dim + 1]});
  return layout.merged(dim);
}

static void requireContiguous(const SymbolicLayout &layout, Checks &checks) {
  Expr expected = 1;
  for (int64_t dim = std::ssize(layout.sizes); dim-- > 0;) {
    Expr size = layout.sizes[dim], stride = layout.strides[dim],
         isBroadcast = isEqual(stride, 0);
    // metadata.C6
    checks.require(either(either(isEqual(stride, expected), isBroadcast),
                          either(isEqual(size, 1), layout.isEmpty())),
                   "dimension {} of the allocation is not contiguous: its "
                   "stride is {}, not {}",
                   dim, stride, expected);
    expected = choose(isBroadcast, expected, expected * size);
  }
}

/// Null if `step` is malformed, or does not fit `layout`.
static std::optional<SymbolicLayout> applyStep(Attribute step, bool isInverse,
                                               const SymbolicLayout &layout,
                                               Checks &checks) {
  auto list = dyn_cast<DenseI64ArrayAttr>(step);
  if (!list || list.empty())
    return std::nullopt;
  ArrayRef<int64_t> numbers = list.asArrayRef().drop_front();
  int64_t rank = std::ssize(layout.sizes);
  if (list[0] == kPermute) {
    if (!std::ranges::is_permutation(numbers, llvm::to_vector(llvm::seq(rank))))
      return std::nullopt;
    return layout.permuted(isInverse ? invertPermutationVector(numbers)
                                     : llvm::to_vector(numbers));
  }
  bool splits = (list[0] == kSplit) != isInverse;
  if ((list[0] != kSplit && list[0] != kMerge) || numbers.size() != 2 ||
      numbers[0] < 0 || numbers[0] >= rank - (splits ? 0 : 1) ||
      numbers[1] < -kMaxInt ||
      (splits && (numbers[1] == 0 || rank == kMaxRank)))
    return std::nullopt;
  return (splits ? splitDim : mergeDims)(layout, numbers[0], numbers[1],
                                         checks);
}

Exprs MetadataOp::replay(const SymbolicLayout &layout, Checks &checks) {
  SymbolicLayout other = layout;
  for (int64_t i : llvm::seq(std::ssize(getSteps()))) {
    int64_t index = getInverse() ? std::ssize(getSteps()) - 1 - i : i;
    std::optional<SymbolicLayout> next =
        applyStep(getSteps()[index], getInverse(), other, checks);
    // metadata.C1
    checks.require(
        next.has_value(),
        "step {} does not fit a layout of rank {}, or lacks its factor", index,
        std::ssize(other.sizes));
    other = next.value_or(other);
  }
  const SymbolicLayout &logical = getInverse() ? other : layout,
                       &allocation = getInverse() ? layout : other;
  if (getContiguous())
    requireContiguous(allocation, checks);
  Exprs numbers;
  for (const Exprs *part : {&logical.sizes, &logical.strides, &allocation.sizes,
                            &allocation.strides})
    llvm::append_range(numbers, *part);
  return numbers;
}

LogicalResult MetadataOp::verify() {
  if (failed(td::detail::verifyLimits(*this)))
    return failure();
  ExprContext context;
  SymbolicLayout layout{context.getSizes(getSource()), {}};
  for (size_t dim : llvm::seq(layout.rank()))
    layout.strides.push_back(
        context.getLeaf(AtomKind::Stride, getSource(), dim));
  Checks checks;
  size_t count = replay(layout, checks).size();
  if (const Check *check = checks.findRefuted())
    return emitOpError(check->format());
  // metadata.C7
  if (count != getNumResults())
    return emitOpError() << "has " << getNumResults()
                         << " results, but its steps give " << count;
  return success();
}

static ParseResult parseStep(OpAsmParser &parser,
                             SmallVectorImpl<int64_t> &step) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef word;
  (void)parser.parseOptionalKeyword(&word, kStepNames);
  if (word.empty())
    return parser.emitError(loc, "expected 'split', 'merge' or 'permute'");
  step.push_back(llvm::find(kStepNames, word) - kStepNames.begin());
  auto parseNext = [&] {
    return td::detail::parseStaticParam(parser, step.emplace_back());
  };
  if (step[0] == kPermute)
    return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                          parseNext);
  if (parseNext())
    return failure();
  if (parser.parseOptionalKeyword(&word, {"inner", "outer"})) {
    step.push_back(0);
    return success();
  }
  loc = parser.getCurrentLocation();
  if (parseNext())
    return failure();
  // metadata.C2
  if (step.back() < 1)
    return parser.emitError(loc, "a factor must be at least 1");
  step.back() *= word == "inner" ? 1 : -1;
  return success();
}

ParseResult MetadataOp::parse(OpAsmParser &parser, OperationState &state) {
  Builder &b = parser.getBuilder();
  Properties &properties = state.getOrAddProperties<Properties>();
  if (succeeded(parser.parseOptionalKeyword("inverse")))
    properties.inverse = b.getUnitAttr();
  if (succeeded(parser.parseOptionalKeyword("contiguous")))
    properties.contiguous = b.getUnitAttr();
  OpAsmParser::UnresolvedOperand source;
  RankedTensorType type;
  SmallVector<Attribute> steps;
  int64_t growth = 0;
  auto parseOne = [&]() -> ParseResult {
    SmallVector<int64_t> step;
    if (parseStep(parser, step))
      return failure();
    growth += step[0] == kPermute                          ? 0
              : (step[0] == kSplit) == !properties.inverse ? 1
                                                           : -1;
    steps.push_back(b.getDenseI64ArrayAttr(step));
    return success();
  };
  if (parser.parseOperand(source) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalSquare,
                                     parseOne) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type) ||
      parser.resolveOperand(source, type, state.operands))
    return failure();
  properties.steps = b.getArrayAttr(steps);
  state.types.append(
      2 * (type.getRank() + std::max<int64_t>(type.getRank() + growth, 0)),
      b.getIndexType());
  return success();
}

void MetadataOp::print(OpAsmPrinter &printer) {
  printer << (getInverse() ? " inverse" : "")
          << (getContiguous() ? " contiguous " : " ") << getSource() << " [";
  llvm::interleaveComma(getSteps().getAsRange<DenseI64ArrayAttr>(), printer,
                        [&](DenseI64ArrayAttr step) {
                          printer << kStepNames[step[0]] << ' ';
                          if (step[0] == kPermute) {
                            printer << '[' << step.asArrayRef().drop_front()
                                    << ']';
                            return;
                          }
                          printer << step[1];
                          if (step[2] != 0)
                            printer << (step[2] > 0 ? " inner " : " outer ")
                                    << std::abs(step[2]);
                        });
  printer << ']';
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
  printer << " : " << getSource().getType();
}
