//===- FusedIndexing.cpp - Elements at places that the data gives ---------===//

#include "Conversion/TDToLinalg/FusedBody.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::td;
using arith::CmpIPredicate;

Value FusedBody::evaluateBroadcast(Value tensor, const Exprs &sizes,
                                   const Point &point) {
  Exprs own = context.analysis.getSizes(tensor);
  Point at(point.end() - own.size(), point.end());
  for (auto [index, size, wanted] :
       llvm::zip_equal(at, own, ArrayRef(sizes).take_back(own.size()))) {
    if (size == 1)
      index = {};
    else if (size != wanted)
      index = scale(index, td::choose(isEqual(size, 1), Expr(0), Expr(1)));
  }
  return evaluate(tensor, at);
}

Value FusedBody::evaluateReshaped(Value tensor, const Exprs &sizes,
                                  const Point &point) {
  SymbolicLayout layout = context.analysis.getInfo(tensor).layout;
  if (context.unstored.contains(tensor) || !isProved(layout.isRowMajor()))
    return evaluate(tensor,
                    toReshapeSource({layout.sizes, {}, sizes, {}}, point));
  SymbolicLayout reshaped = SymbolicLayout::rowMajor(sizes);
  reshaped.offset = layout.offset;
  return load({context.getBuffer(tensor), reshaped}, point);
}

Point FusedBody::toIndexed(Operation *op, ValueRange indices,
                           ArrayRef<int64_t> dims, const Point &point) {
  LayoutAnalysis &analysis = context.analysis;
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
    Value element = evaluateBroadcast(tensor, commonSizes, common);
    Value given =
        element.getType().isIndex()
            ? element
            : arith::IndexCastOp::create(b, b.getIndexType(), element);
    place[dim].computed = given;
    auto bound = indexBounds.find(element);
    if (bound != indexBounds.end() &&
        isProved(isAtMost(bound->second, sizes[dim])))
      continue;
    Value size = emitOnHost(sizes[dim]), zero = emitOnHost(0), wrapped = given;
    if (wraps && bound == indexBounds.end()) {
      Value isNegative =
          arith::CmpIOp::create(b, CmpIPredicate::slt, given, zero);
      wrapped = arith::SelectOp::create(
          b, isNegative, arith::AddIOp::create(b, given, size), given);
    }
    Value isWithin =
        arith::CmpIOp::create(b, CmpIPredicate::ult, wrapped, size);
    // gather.C7, scatter.C7
    require(op, isWithin,
            "the index {} is out of range for dimension " +
                std::to_string(dim) + ", of size {}",
            {given, size});
    place[dim].computed = arith::SelectOp::create(b, isWithin, wrapped, zero);
  }
  return place;
}

Value FusedBody::loadColumn(CountOp count, size_t dim, const Index &row) {
  Expr size = context.analysis.getSizes(count.getFlags())[dim];
  Value coordinate = size == 1 ? arith::ConstantIntOp::create(b, 0, 64)
                               : load(context.getColumn(count, dim), {row});
  indexBounds[coordinate] = size;
  return coordinate;
}

Value FusedBody::evaluateSelection(Operation *op, const Point &point) {
  CountOp count = getCountOp(op);
  size_t rank = count.getFlags().getType().getRank();
  if (auto select = dyn_cast<MaskedSelectOp>(op)) {
    Point place;
    for (size_t dim : llvm::seq(rank))
      place.push_back(
          {0,
           {},
           arith::IndexCastOp::create(b, b.getIndexType(),
                                      loadColumn(count, dim, point[0]))});
    place.append(point.begin() + 1, point.end());
    return evaluate(select.getSource(), place);
  }
  std::function<Value(size_t)> from = [&](size_t dim) {
    auto here = [&] { return loadColumn(count, dim, point[0]); };
    return dim + 1 == rank ? here()
                           : ifBelow(point[1], static_cast<int64_t>(dim) + 1,
                                     here, [&] { return from(dim + 1); });
  };
  return rank == 0 ? arith::ConstantIntOp::create(b, 0, 64) : from(0);
}

Value FusedBody::evaluateCumsum(CumsumOp op, const Point &point) {
  Value element = evaluate(op.getSource(), point);
  Type type = element.getType();
  if (isa<IntegerType>(type))
    return total = arith::AddIOp::create(b, total, element);
  if (type == total.getType())
    return total = arith::AddFOp::create(b, total, element);
  total = arith::AddFOp::create(
      b, total, arith::ExtFOp::create(b, total.getType(), element));
  return arith::TruncFOp::create(b, type, total);
}
