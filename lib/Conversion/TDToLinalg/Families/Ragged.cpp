//===- Ragged.cpp - Repeats and segments ----------------------------------===//
//
// An element of a repeat_interleave is found by a search in the running sums of
// the counts, so the work is divided by the output. A table has the result at
// every 64th place, which leaves a short search or none.
//
//===----------------------------------------------------------------------===//

#include "Conversion/TDToLinalg/Families/Families.h"

#include "Conversion/TDToLinalg/Families/Search.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::td;

using arith::CmpIPredicate;

static constexpr int64_t kMarkShift = 6;

static Value toIndexType(FusedBody &body, Value number) {
  return arith::IndexCastOp::create(body.b, body.b.getIndexType(), number);
}

Value td::evaluateCount(FusedBody &body, Operation *op, const Point &point) {
  ImplicitLocOpBuilder &b = body.b;
  Value counts = op->getOperand(0);
  // Their sum then cannot wrap.
  Value most = body.emitOnHost(
      divide(kMaxInt, maximum(productOf(body.context.analysis.getSizes(counts)),
                              Expr(1))));
  Value count = toIndexType(body, body.evaluate(counts, point));
  Value fits = arith::CmpIOp::create(b, CmpIPredicate::ule, count, most);
  // total.C2, repeat_interleave.C4
  body.require(op, fits, TD_ERROR_CHECK,
               "the count {} is negative, or too large", count);
  return arith::IndexCastOp::create(
      b, b.getI64Type(),
      arith::SelectOp::create(b, fits, count, body.emitOnHost(0)));
}

/// The row among the `length` from `first` on that has the element at `place`.
static Value findRow(FusedBody &body, const Strided &ends, Value first,
                     Value length, Value place) {
  return emitSearch(body, first, length, [&](Value row) {
    return arith::CmpIOp::create(
        body.b, CmpIPredicate::sle,
        toIndexType(body, body.load(ends, {{0, {}, row}})), place);
  });
}

static SmallVector<Strided, 0> prepareRepeats(FusionContext &context,
                                              Operation *op) {
  BufferBuilder &host = context.host;
  Expr rows = context.analysis.getSizes(op->getOperand(0))[0],
       size = context.analysis.getSizes(op->getResult(0))[0];
  auto allocate = [&](Type type, Expr count) -> Strided {
    SymbolicLayout layout = SymbolicLayout::rowMajor({count});
    return {host.allocate(type, layout), layout};
  };
  Strided ends = allocate(host.getI64Type(), rows),
          marks = allocate(host.getIndexType(),
                           (divide(size, 1 << kMarkShift) + 2) *
                               minimum(rows, Expr(1)));
  emitScan(context, ends, host.getI64Type(), 0,
           [&](FusedBody &body, const Point &point) {
             return body.accumulate(evaluateCount(body, op, point));
           });
  emitFusedCopy(context, marks, [&](FusedBody &body, const Point &point) {
    Value sum = toIndexType(body, body.load(ends, {{rows - 1}})),
          given = body.emitOnHost(size);
    // repeat_interleave.C3
    body.require(op,
                 arith::CmpIOp::create(body.b, CmpIPredicate::eq, sum, given),
                 TD_ERROR_CHECK, "the counts add up to {}, but the size is {}",
                 {sum, given});
    Value row = findRow(body, ends, body.emitOnHost(0), body.emitOnHost(rows),
                        body.materialize(point[0] * (1 << kMarkShift)));
    return arith::MinSIOp::create(body.b, row, body.emitOnHost(rows - 1));
  });
  return {ends, marks};
}

static Value evaluateRepeat(FusedBody &body, Operation *op,
                            const Point &point) {
  ImplicitLocOpBuilder &b = body.b;
  const Strided ends = body.context.tables[op][0],
                marks = body.context.tables[op][1];
  Value place = body.materialize(point[0]);
  Value mark = arith::ShRUIOp::create(b, place, body.emitOnHost(kMarkShift));
  Value first = body.load(marks, {{0, {}, mark}}),
        last = body.load(marks, {{1, {}, mark}});
  Value row = body.choose(
      arith::CmpIOp::create(b, CmpIPredicate::eq, first, last),
      [&] { return first; },
      [&] {
        return findRow(body, ends, first, arith::SubIOp::create(b, last, first),
                       place);
      });
  row.getDefiningOp()->setAttr(kRepeat, b.getUnitAttr());
  row = arith::IndexCastOp::create(b, b.getI64Type(), row);
  body.indexBounds[row] = ends.layout.sizes[0];
  return row;
}

static Value evaluateSegment(FusedBody &body, Operation *op,
                             const Point &point) {
  auto segments = cast<SegmentReduceOp>(op);
  ImplicitLocOpBuilder &b = body.b;
  Expr rows = body.context.analysis.getSizes(segments.getSource())[0];
  auto getOffset = [&](int64_t step) {
    return toIndexType(
        body, body.evaluate(segments.getOffsets(), {point[0] + Index{step}}));
  };
  Value first = getOffset(0), last = getOffset(1), end = body.emitOnHost(rows);
  Value ascends = arith::CmpIOp::create(b, CmpIPredicate::ule, first, last);
  Value fits = arith::AndIOp::create(
      b, ascends, arith::CmpIOp::create(b, CmpIPredicate::ule, last, end));
  // segment_reduce.C4
  body.require(op, fits, TD_ERROR_INDEX,
               "the offsets {} and {} do not ascend within the {} rows",
               {first, last, end});

  Type element = getElementTypeOrSelf(segments.getSource());
  Type type = element.isF16() || element.isBF16() ? b.getF32Type() : element;
  arith::AtomicRMWKind kind = getAtomicKind(segments.getCombiner(), type);
  Value total = arith::getIdentityValue(kind, type, b, b.getLoc());
  auto addRow = [&](Value row, ValueRange before) -> SmallVector<Value> {
    Point at = point;
    at[0] = {0, {}, row};
    Value term = body.evaluate(segments.getSource(), at);
    if (type != element)
      term = arith::ExtFOp::create(b, type, term);
    return {arith::getReductionOp(kind, b, b.getLoc(), before[0], term)};
  };
  if (rows != 0)
    total = body.loop(first, arith::SelectOp::create(b, fits, last, first),
                      total, addRow)[0];
  return type == element ? total : arith::TruncFOp::create(b, element, total);
}

static void checkTotal(Operation *op, const Exprs &, LayoutAnalysis &analysis,
                       Checks &checks) {
  auto total = cast<TotalOp>(op);
  // total.C3
  for (Value number : {total.getAtLeast(), total.getCapacity()})
    if (number)
      checks.require(isAtMost(0, analysis.importIndex(number)),
                     "the size {} is negative", analysis.importIndex(number));
}

void td::addRaggedRules(LoweringRules &rules) {
  rules.add<TotalOp>({.check = checkTotal});
  rules.add<RepeatInterleaveOp>(
      {.evaluate = evaluateRepeat, .prepare = prepareRepeats});
  rules.add<SegmentReduceOp>({evaluateSegment});
}
