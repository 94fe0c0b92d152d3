//===- Indexing.cpp - Gathers, scatters and running sums ------------------===//

#include "Conversion/TDToLinalg/Families/Families.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

using arith::CmpIPredicate;

/// Where in its first operand a gather reads, or a scatter writes, the element
/// at `point` of the indexed shape. An index that is out of range counts as 0,
/// and `isValid` then fails; it stays null if none can be.
static Point toIndexed(FusedBody &body, Operation *op, ValueRange indices,
                       ArrayRef<int64_t> dims, const Point &point,
                       Value *isValid = nullptr) {
  LayoutAnalysis &analysis = body.context.analysis;
  Exprs sizes = analysis.getSizes(op->getOperand(0));
  IndexedShape shape = analysis.getIndexedShape(op);
  Point place(sizes.size()), common;
  const size_t *plain = shape.plainDims.begin();
  for (auto [dim, index] : llvm::enumerate(point))
    (shape.isIndexed(dim) ? common.emplace_back() : place[*plain++]) = index;
  Exprs commonSizes(
      ArrayRef(shape.sizes).slice(shape.firstIndexed, shape.numIndexed));
  bool wraps = isa<GatherOp>(op) ? !cast<GatherOp>(op).getNonnegative()
                                 : !cast<ScatterOp>(op).getNonnegative();

  for (auto [tensor, dim] : llvm::zip_equal(indices, dims)) {
    Value element = body.evaluateBroadcast(tensor, commonSizes, common);
    // A range that fits needs no check, and leaves the place linear.
    auto widened = element.getDefiningOp<arith::IndexCastOp>();
    auto range = body.coordinates.find(
        widened && widened.getType().isInteger(64) ? widened.getIn() : element);
    if (range != body.coordinates.end() &&
        isProved(isAtMost(range->second.second, sizes[dim]))) {
      place[dim] = range->second.first;
      continue;
    }
    Value given = element.getType().isIndex()
                      ? element
                      : arith::IndexCastOp::create(
                            body.b, body.b.getIndexType(), element);
    place[dim].computed = given;
    auto bound = body.indexBounds.find(element);
    if (bound != body.indexBounds.end() &&
        isProved(isAtMost(bound->second, sizes[dim])))
      continue;
    Value size = body.emitOnHost(sizes[dim]), zero = body.emitOnHost(0),
          wrapped = given;
    if (wraps && bound == body.indexBounds.end()) {
      Value isNegative =
          arith::CmpIOp::create(body.b, CmpIPredicate::slt, given, zero);
      wrapped = arith::SelectOp::create(
          body.b, isNegative, arith::AddIOp::create(body.b, given, size),
          given);
    }
    Value isWithin =
        arith::CmpIOp::create(body.b, CmpIPredicate::ult, wrapped, size);
    // gather.C7, scatter.C7
    body.require(op, isWithin, TD_ERROR_INDEX,
                 "the index {} is out of range for dimension " +
                     std::to_string(dim) + ", of size {}",
                 {given, size});
    place[dim].computed =
        arith::SelectOp::create(body.b, isWithin, wrapped, zero);
    if (isValid)
      *isValid = *isValid ? arith::AndIOp::create(body.b, *isValid, isWithin)
                          : isWithin;
  }
  return place;
}

static Value evaluateGather(FusedBody &body, Operation *op,
                            const Point &point) {
  auto gather = cast<GatherOp>(op);
  return body.evaluate(
      gather.getSource(),
      toIndexed(body, op, gather.getIndices(), gather.getDims(), point));
}

arith::AtomicRMWKind td::getAtomicKind(Combining combining, Type element) {
  using enum arith::AtomicRMWKind;
  constexpr std::array kOfIntegers = {addi, muli, maxs, mins},
                       kOfFloats = {addf, mulf, maximumf, minimumf};
  return (isa<FloatType>(element)
              ? kOfFloats
              : kOfIntegers)[llvm::to_underlying(combining)];
}

/// Whether its one index is all the order of a sort, so that it writes each
/// element once.
static bool isPermutation(ScatterOp op, LayoutAnalysis &analysis) {
  Value index = op.getIndices().front();
  auto sort = index.getDefiningOp<SortOp>();
  return sort && sort.getOrder() == index && sort.isWhole() &&
         op.getIndices().size() == 1 &&
         analysis.getSizes(index) ==
             Exprs{analysis.getSizes(op.getDest())[op.getDims().front()]};
}

static void emitScatter(FusionContext &context, ScatterOp op,
                        const Strided &target) {
  bool permutes = isPermutation(op, context.analysis);
  if (!op.getDest().getDefiningOp<tensor::EmptyOp>() &&
      (!permutes || op.getCombining()))
    copyTensor(context, op.getDest(), target);
  IndexedShape shape = context.analysis.getIndexedShape(op);
  Point written;
  auto build = [&](FusedBody &body) {
    const Point &point = body.space.point;
    Value value = body.evaluateBroadcast(op.getValues(), shape.sizes, point);
    SmallVector<Value> place;
    Value isValid;
    written =
        toIndexed(body, op, op.getIndices(), op.getDims(), point, &isValid);
    for (const Index &index : written)
      place.push_back(body.materialize(index));
    // The target may become an argument, which a bad index must leave alone.
    OpBuilder::InsertionGuard guard(body.b);
    if (isValid)
      body.b.setInsertionPointToStart(
          scf::IfOp::create(body.b, isValid).thenBlock());
    Value view = context.host.view(target.storage, target.layout);
    if (std::optional<Combining> combining = op.getCombining())
      memref::AtomicRMWOp::create(body.b,
                                  getAtomicKind(*combining, value.getType()),
                                  value, view, place);
    else
      memref::StoreOp::create(body.b, value, view, place);
    return Value();
  };
  forEachPiece(context, shape.sizes, FusedBody::Freedom::SplitLoops, build,
               [&](FusedBody &body, Value) {
                 // Points differ in their places if a place has their
                 // coordinate.
                 Point plain;
                 for (auto [dim, index] : llvm::enumerate(body.space.point))
                   if (permutes || !shape.isIndexed(dim) ||
                       llvm::is_contained(written, index))
                     plain.push_back(index);
                 body.createScatter(target, plain);
               });
}

static Value storeScatter(FusionContext &context, Operation *op, Operation *,
                          const SymbolicLayout &layout) {
  // A GPU adds to a narrow element through the whole word around it.
  auto scatter = cast<ScatterOp>(op);
  Expr count = layout.numElements();
  bool needsWords =
      scatter.getCombining() &&
      !isProved(isMultipleOf(
          count * getElementBytes(scatter.getType().getElementType()), 4));
  Value storage =
      allocateResult(context, op,
                     needsWords ? SymbolicLayout::rowMajor({count + 3})
                                : layout)
          .storage;
  emitScatter(context, scatter, {storage, layout});
  return storage;
}

static Value evaluateScan(FusedBody &body, Operation *op, const Point &point) {
  Value element = body.evaluate(op->getOperand(0), point);
  Type type = element.getType();
  if (type == body.total.getType())
    return body.accumulate(element);
  return arith::TruncFOp::create(body.b, type,
                                 body.accumulate(arith::ExtFOp::create(
                                     body.b, body.total.getType(), element)));
}

template <typename OpT>
static Value storeScan(FusionContext &context, Operation *op, Operation *scan,
                       const SymbolicLayout &layout) {
  Type type = getSumType(getElementTypeOrSelf(scan->getResult(0)));
  Strided target = allocateResult(context, op, layout);
  emitScan(
      context, target, type, static_cast<int64_t>(cast<OpT>(scan).getDim()),
      [&](FusedBody &body, const Point &point) {
        return body.evaluate(op, point);
      },
      getAtomicKind(isa<CumsumOp>(scan) ? Combining::Sum : Combining::Product,
                    type));
  return target.storage;
}

void td::addIndexingRules(LoweringRules &rules) {
  rules.add<GatherOp>({evaluateGather});
  rules.add<ScatterOp>({.store = storeScatter});
  rules.add<CumsumOp>({evaluateScan, storeScan<CumsumOp>});
  rules.add<CumprodOp>({evaluateScan, storeScan<CumprodOp>});
}
