//===- Evaluation.cpp - An element, through shapes and regions ------------===//

#include "Conversion/TDToLinalg/Fusion/Rules.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::td;

Value FusedBody::evaluate(Operation *op, const Point &point) {
  const LoweringRule &rule = context.rules.get(op);
  if (!rule.evaluate)
    llvm::reportFatalInternalError(op->getName().getStringRef() +
                                   " cannot be computed element by element");
  return rule.evaluate(*this, op, point);
}

/// Dimensions are regrouped only between the boundaries that both shapes have,
/// so that a division touches as few of them as it can.
Point FusedBody::toReshapeSource(const OpShape &shape, const Point &point) {
  Point source(shape.source.size());
  size_t from = shape.source.size(), to = shape.sizes.size();
  while (from > 0) {
    size_t first = from - 1;
    Expr count = shape.source[first], covered = 1;
    Index linear;
    while (covered != count || (first == 0 && to > 0)) {
      if (to == 0 && first == 0)
        break;
      if (to == 0 || (first > 0 && divideExactly(covered, count))) {
        count = count * shape.source[--first];
        continue;
      }
      linear = add(scale(point[--to], covered), linear);
      covered = covered * shape.sizes[to];
    }
    for (; --from > first;)
      std::tie(linear, source[from]) = divide(linear, shape.source[from]);
    source[first] = linear;
  }
  return source;
}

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

Value FusedBody::evaluateRegion(Region &region, ValueRange arguments,
                                const Point &loops,
                                ArrayRef<std::optional<Expr>> extents) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator()) {
    auto index = dyn_cast<linalg::IndexOp>(op);
    if (!index) {
      b.clone(op, mapping);
      continue;
    }
    const Index &place = loops[index.getDim()];
    Value number = materialize(place);
    mapping.map(index.getResult(), number);
    if (std::optional<Expr> extent =
            extents.empty() ? std::nullopt : extents[index.getDim()])
      coordinates[number] = {place, *extent};
  }
  return mapping.lookupOrDefault(region.front().getTerminator()->getOperand(0));
}
