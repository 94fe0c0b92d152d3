//===- Sorting.cpp - Sorts, searches and suppressions ---------------------===//

#include "Conversion/TDToLinalg/Families/Families.h"

#include "Conversion/TDToLinalg/Families/Search.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::td;

using arith::CmpIPredicate;

Value td::emitSearch(FusedBody &body, Value first, Value length,
                     function_ref<Value(Value)> isBefore) {
  ImplicitLocOpBuilder &b = body.b;
  auto add = [&](Value x, Value y) {
    return b.createOrFold<arith::AddIOp>(x, y);
  };
  auto subtract = [&](Value x, Value y) {
    return b.createOrFold<arith::SubIOp>(x, y);
  };
  Value zero = body.emitOnHost(0), one = body.emitOnHost(1);
  auto halve = [&](Value x) { return b.createOrFold<arith::ShRUIOp>(x, one); };
  auto passes = [&](Value place) -> Value {
    return arith::IndexCastUIOp::create(b, b.getIndexType(), isBefore(place));
  };
  // So many steps have a place to probe, whichever way they go. One place at
  // most is left then.
  Value zeros = b.createOrFold<math::CountLeadingZerosOp>(
      b.createOrFold<arith::IndexCastOp>(b.getI64Type(), add(length, one)));
  Value steps =
      subtract(body.emitOnHost(63),
               b.createOrFold<arith::IndexCastOp>(b.getIndexType(), zeros));
  // Arithmetic, and no choice: LLVM would make that a branch, and half of those
  // would be mispredicted.
  SmallVector<Value> rest = body.loop(
      zero, steps, {first, length},
      [&](Value, ValueRange range) -> SmallVector<Value> {
        Value half = halve(range[1]), goesOn = passes(add(range[0], half));
        Value left = subtract(range[1], goesOn), next = halve(left);
        return {add(range[0], arith::MulIOp::create(b, goesOn, add(half, one))),
                next};
      });
  Value last = subtract(add(first, length), one);
  return add(rest[0],
             b.createOrFold<arith::AndIOp>(
                 rest[1], passes(arith::MinSIOp::create(b, rest[0], last))));
}

static Value evaluateSearch(FusedBody &body, Operation *op,
                            const Point &point) {
  auto search = cast<SearchsortedOp>(op);
  ImplicitLocOpBuilder &b = body.b;
  Exprs sizes = body.context.analysis.getSizes(search.getSorted());
  Value sought = body.evaluate(search.getValues(), point);
  Type type = sought.getType();
  auto isBefore = [&](Value place) -> Value {
    Point at(point.begin(), point.begin() + std::ssize(sizes) - 1);
    at.push_back({0, {}, place});
    Value element = body.evaluate(search.getSorted(), at);
    if (isa<FloatType>(type))
      return arith::CmpFOp::create(b,
                                   search.getRight()
                                       ? arith::CmpFPredicate::ULE
                                       : arith::CmpFPredicate::ULT,
                                   element, sought);
    using enum CmpIPredicate;
    return arith::CmpIOp::create(b,
                                 type.isInteger(1)
                                     ? (search.getRight() ? ule : ult)
                                     : (search.getRight() ? sle : slt),
                                 element, sought);
  };
  Value zero = body.emitOnHost(0);
  auto none = [&] { return zero; };
  auto found = [&] {
    return emitSearch(body, zero, body.emitOnHost(sizes.back()), isBefore);
  };
  Expr isEmpty = isEqual(sizes.back(), 0);
  Value place =
      isProved(isEmpty) ? zero
      : isRefuted(isEmpty)
          ? found()
          : body.choose(body.context.host.exprs.emitCondition(isEmpty), none,
                        found);
  return arith::IndexCastOp::create(b, b.getI64Type(), place);
}

/// The kernel's rows are contiguous, so another dimension than the last takes a
/// transposition after it.
std::pair<Value, Value> td::storeSort(FusionContext &context, SortOp op) {
  BufferBuilder &host = context.host;
  LayoutAnalysis &analysis = context.analysis;
  Exprs sizes = analysis.getSizes(op.getValues());
  auto dim = static_cast<int64_t>(op.getDim());
  std::vector<int64_t> order;
  for (int64_t other : llvm::seq<int64_t>(std::ssize(sizes)))
    if (other != dim)
      order.push_back(other);
  order.push_back(dim);
  SymbolicLayout layout = SymbolicLayout::rowMajor(sizes),
                 inRows = SymbolicLayout::dense(sizes, order);
  Exprs loops = SymbolicLayout::rowMajor(analysis.getSizes(op.getSource()))
                    .permuted(order)
                    .sizes;
  SymbolicLayout table = SymbolicLayout::rowMajor(
      {productOf(ArrayRef(loops).drop_back().vec()), sizes[dim]});
  bool isLast = isProved(inRows.isRowMajor());
  std::array<Value, 2> storages;
  for (auto [storage, result] : llvm::zip_equal(storages, op->getResults()))
    storage =
        host.allocate(getElementTypeOrSelf(result), isLast ? layout : table);
  if (!isProved(layout.isEmpty()))
    forEachPiece(
        context, loops, FusedBody::Freedom::SplitLoops,
        [&](FusedBody &body) {
          Point at(order.size());
          for (auto [own, index] : llvm::zip_equal(order, body.space.point))
            at[own] = index;
          return body.evaluate(op.getSource(), at);
        },
        [&](FusedBody &body, Value element) {
          body.createSort(element, {storages[0], table}, {storages[1], table},
                          loops.back(),
                          op.getSkip() ? analysis.importIndex(op.getSkip()) : 0,
                          op.getDescending());
        });
  for (auto [storage, result] : llvm::zip_equal(storages, op->getResults())) {
    if (isLast || result.use_empty())
      continue;
    Value turned = host.allocate(getElementTypeOrSelf(result), layout);
    host.copy(std::exchange(storage, turned), inRows, turned, layout);
  }
  return {host.view(storages[0], layout), host.view(storages[1], layout)};
}

/// The largest number of the float `type` that is at most `wide`. A number of
/// that type is above both, or above neither.
static Value roundDown(ImplicitLocOpBuilder &b, Value wide, Type type) {
  if (wide.getType() == type)
    return wide;
  Value nearest = arith::TruncFOp::create(b, type, wide);
  Value bits = arith::BitcastOp::create(b, b.getI32Type(), nearest);
  Value one = arith::ConstantIntOp::create(b, 1, 32),
        signs = arith::ShRSIOp::create(b, bits,
                                       arith::ConstantIntOp::create(b, 31, 32));
  Value below =
      arith::SubIOp::create(b, bits, arith::OrIOp::create(b, signs, one));
  Value isAbove = arith::CmpFOp::create(
      b, arith::CmpFPredicate::OGT,
      arith::ExtFOp::create(b, wide.getType(), nearest), wide);
  return arith::SelectOp::create(
      b, isAbove, arith::BitcastOp::create(b, type, below), nearest);
}

/// The place of the element at `point` if it starts a run of `groups`, or 0.
static Value markStart(FusedBody &body, Value groups, const Point &point) {
  ImplicitLocOpBuilder &b = body.b;
  Value place = body.materialize(point[0]), zero = body.emitOnHost(0);
  Value before = arith::MaxSIOp::create(
      b, arith::SubIOp::create(b, place, body.emitOnHost(1)), zero);
  Value own = body.evaluate(groups, point);
  Value differs = arith::CmpIOp::create(
      b, CmpIPredicate::ne, own, body.evaluate(groups, {{0, {}, before}}));
  return arith::IndexCastOp::create(
      b, b.getI64Type(), arith::SelectOp::create(b, differs, place, zero));
}

static Value storeSuppression(FusionContext &context, Operation *op,
                              Operation *, const SymbolicLayout &layout) {
  auto suppression = cast<SuppressOp>(op);
  BufferBuilder &host = context.host;
  Strided kept = allocateResult(context, op, layout);
  if (isProved(layout.isEmpty()))
    return kept.storage;
  Type element = getElementTypeOrSelf(suppression.getBoxes());
  SymbolicLayout rows = SymbolicLayout::rowMajor({layout.sizes[0], 4});
  Strided boxes{host.allocate(element, rows), rows},
      starts{host.allocate(host.getI64Type(), layout), layout};
  copyTensor(context, suppression.getBoxes(), boxes);
  emitScan(
      context, starts, host.getI64Type(), 0,
      [&](FusedBody &body, const Point &point) {
        return body.accumulate(markStart(body, suppression.getGroups(), point));
      },
      arith::AtomicRMWKind::maxs);
  SmallVector<Value> operands = {
      host.view(boxes.storage, rows), host.view(starts.storage, layout),
      roundDown(host, suppression.getThreshold(), element),
      host.view(kept.storage, layout)};
  tdk::SuppressOp::create(host, TypeRange(), operands);
  return kept.storage;
}

void td::addSortingRules(LoweringRules &rules) {
  rules.add<SuppressOp>({.store = storeSuppression});
  rules.add<SearchsortedOp>({evaluateSearch});
}
