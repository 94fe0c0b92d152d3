//===- Selections.cpp - The ops that take a mask --------------------------===//

#include "Conversion/TDToLinalg/Families/Families.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::td;

using arith::CmpIPredicate;

static Value loadColumn(FusedBody &body, CountOp count, size_t dim,
                        const Index &row) {
  Expr size = body.context.analysis.getSizes(count.getFlags())[dim];
  Value coordinate = size == 1
                         ? arith::ConstantIntOp::create(body.b, 0, 64)
                         : body.load(body.context.getColumn(count, dim), {row});
  body.indexBounds[coordinate] = size;
  return coordinate;
}

static Value evaluateSelection(FusedBody &body, Operation *op,
                               const Point &point) {
  CountOp count = getCountOp(op);
  size_t rank = count.getFlags().getType().getRank();
  if (auto select = dyn_cast<MaskedSelectOp>(op)) {
    Point place;
    for (size_t dim : llvm::seq(rank))
      place.push_back(
          {0,
           {},
           arith::IndexCastOp::create(body.b, body.b.getIndexType(),
                                      loadColumn(body, count, dim, point[0]))});
    place.append(point.begin() + 1, point.end());
    return body.evaluate(select.getSource(), place);
  }
  std::function<Value(size_t)> from = [&](size_t dim) {
    auto here = [&] { return loadColumn(body, count, dim, point[0]); };
    return dim + 1 == rank
               ? here()
               : body.ifBelow(point[1], static_cast<int64_t>(dim) + 1, here,
                              [&] { return from(dim + 1); });
  };
  return rank == 0 ? arith::ConstantIntOp::create(body.b, 0, 64) : from(0);
}

static Value evaluateFlag(FusedBody &body, Operation *op, const Point &point) {
  return isNonzero(body.b, body.evaluate(op->getOperand(0), point));
}

static void checkCount(Operation *op, const Exprs &, LayoutAnalysis &analysis,
                       Checks &checks) {
  auto count = cast<CountOp>(op);
  Expr capacity =
      count.getCapacity() ? analysis.importIndex(count.getCapacity()) : 0;
  // count.C2
  checks.require(isAtMost(0, capacity), "the capacity {} is negative",
                 capacity);
}

/// The dimensions at the end along which the mask is repeated form rows. Each
/// row that is replaced takes the next one of the source.
static void emitMaskedScatter(FusionContext &context, MaskedScatterOp op,
                              const Strided &target) {
  BufferBuilder &host = context.host;
  const Exprs &sizes = target.layout.sizes;
  if (isProved(target.layout.isEmpty()))
    return;
  SymbolicLayout mask =
      context.analysis.getInfo(op.getMask()).layout.expanded(sizes);
  size_t leading = sizes.size();
  while (leading > 1 &&
         (sizes[leading - 1] == 1 || mask.strides[leading - 1] == 0))
    --leading;
  Exprs rows = ArrayRef(sizes).drop_front(leading);
  Expr width = productOf(rows);
  Expr available = productOf(context.analysis.getSizes(op.getSource()));
  rows.insert(rows.begin(),
              divideExactly(available, width)
                  .value_or(divide(available, maximum(width, Expr(1)))));

  auto requireEnough = [&](FusedBody &body, Value holds) {
    // masked_scatter.C3
    body.require(op, holds, TD_ERROR_CHECK,
                 "the mask selects more elements than the {} of the source",
                 host.exprs.emit(available));
  };
  // The source's row for a point, or -1.
  auto findRow = [&](FusedBody &body, Point point) -> Value {
    ImplicitLocOpBuilder &b = body.b;
    point.resize(sizes.size());
    Value isSet =
        isNonzero(b, body.evaluateBroadcast(op.getMask(), sizes, point));
    Value row = arith::IndexCastOp::create(b, b.getIndexType(), body.total);
    body.accumulate(arith::ExtUIOp::create(b, b.getI64Type(), isSet));
    Value none = host.exprs.emit(-1);
    row = arith::SelectOp::create(b, isSet, row, none);
    Value exists = arith::CmpIOp::create(b, CmpIPredicate::slt, row,
                                         host.exprs.emit(rows[0]));
    requireEnough(body, exists);
    return arith::SelectOp::create(b, exists, row, none);
  };
  auto take = [&](FusedBody &body, Value row, const Point &point) {
    auto replacement = [&] {
      Point place = {{0, {}, row}};
      place.append(point.begin() + leading, point.end());
      return body.evaluateReshaped(op.getSource(), rows, place);
    };
    auto kept = [&] { return body.evaluate(op.getDest(), point); };
    if (available == 0)
      return kept();
    return body.choose(arith::CmpIOp::create(body.b, CmpIPredicate::slt, row,
                                             host.exprs.emit(0)),
                       kept, replacement);
  };

  // Nothing branches on an element, which could not be predicted.
  auto takeElement = [&](FusedBody &body, const Point &point) -> Value {
    ImplicitLocOpBuilder &b = body.b;
    Value kept = body.evaluate(op.getDest(), point),
          count = host.exprs.emit(available);
    Value isSet =
        isNonzero(b, body.evaluateBroadcast(op.getMask(), sizes, point));
    Value row = arith::IndexCastOp::create(b, b.getIndexType(), body.total);
    Value taken = arith::IndexCastOp::create(
        b, b.getIndexType(),
        body.accumulate(arith::ExtUIOp::create(b, b.getI64Type(), isSet)));
    requireEnough(body,
                  arith::CmpIOp::create(b, CmpIPredicate::sle, taken, count));
    if (available == 0)
      return kept;
    auto load = [&] {
      Point place = {
          {0,
           {},
           arith::MinSIOp::create(b, row, host.exprs.emit(available - 1))}};
      place.append(point.begin() + leading, point.end());
      return body.evaluateReshaped(op.getSource(), rows, place);
    };
    Expr exists = isLess(0, available);
    Value replacement = isProved(exists)
                            ? load()
                            : body.choose(host.exprs.emitCondition(exists),
                                          load, [&] { return kept; });
    return arith::SelectOp::create(b, isSet, replacement, kept);
  };

  auto along = llvm::to_vector(llvm::seq(static_cast<int64_t>(leading)));
  if (width == 1)
    return emitScan(context, target, host.getI64Type(), along, takeElement);
  // Empty rows have no element of the mask to read.
  Exprs places = ArrayRef(sizes).take_front(leading);
  places[0] = places[0] * minimum(width, Expr(1));
  SymbolicLayout layout = SymbolicLayout::rowMajor(places);
  Strided found{host.allocate(host.getIndexType(), layout), layout};
  emitScan(context, found, host.getI64Type(), along, findRow);
  emitFusedCopy(context, target, [&](FusedBody &body, const Point &point) {
    return take(body,
                body.load(found, Point(point.begin(), point.begin() + leading)),
                point);
  });
}

static Value storeMaskedScatter(FusionContext &context, Operation *op,
                                Operation *, const SymbolicLayout &layout) {
  Strided target = allocateResult(context, op, layout);
  emitMaskedScatter(context, cast<MaskedScatterOp>(op), target);
  return target.storage;
}

void td::addSelectionRules(LoweringRules &rules) {
  rules.add<NonzeroOp, MaskedSelectOp>({evaluateSelection});
  rules.add<CountOp>({.evaluate = evaluateFlag, .check = checkCount});
  rules.add<MaskedScatterOp>({.store = storeMaskedScatter});
}
