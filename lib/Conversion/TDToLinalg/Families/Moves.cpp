//===- Moves.cpp - Views, reshapes, tiles and copies ----------------------===//

#include "Conversion/TDToLinalg/Families/Families.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

/// If one dimension of the source had the stride 1 and the others 0, an
/// element's offset would be its coordinate there.
static Value evaluateView(FusedBody &body, Operation *op, const Point &point) {
  OpShape shape = body.context.analysis.getShape(op);
  Point source;
  for (size_t dim : llvm::seq(shape.source.size())) {
    SymbolicLayout unit{shape.source, Exprs(shape.source.size(), Expr(0))};
    unit.strides[dim] = 1;
    SymbolicLayout view = cast<ViewOp>(op).deriveLayout(unit, shape);
    Index &index = source.emplace_back(Index{view.offset});
    for (auto [coordinate, stride] : llvm::zip_equal(point, view.strides))
      if (stride != 0)
        index = body.add(
            stride == 1 ? coordinate : body.scale(coordinate, stride), index);
  }
  return body.evaluate(op->getOperand(0), source);
}

static Value evaluateTile(FusedBody &body, Operation *op, const Point &point) {
  OpShape shape = body.context.analysis.getShape(op);
  Point source(point.end() - shape.source.size(), point.end());
  for (auto [index, old, size] :
       llvm::zip_equal(source, shape.source,
                       ArrayRef(shape.sizes).take_back(source.size())))
    if (old != size)
      index = old == 1 ? Index() : body.divide(index, old).second;
  return body.evaluate(op->getOperand(0), source);
}

static Value evaluateReshape(FusedBody &body, Operation *op,
                             const Point &point) {
  return body.evaluate(
      op->getOperand(0),
      body.toReshapeSource(body.context.analysis.getShape(op), point));
}

/// It has its source's elements in order, and so needs no division.
static Value storeReshape(FusionContext &context, Operation *op, Operation *,
                          const SymbolicLayout &layout) {
  Value storage = allocateResult(context, op, layout).storage,
        source = op->getOperand(0);
  copyTensor(
      context, source,
      {storage, SymbolicLayout::rowMajor(context.analysis.getSizes(source))});
  return storage;
}

static Value evaluateSource(FusedBody &body, Operation *op,
                            const Point &point) {
  return body.evaluate(op->getOperand(0), point);
}

void td::addMoveRules(LoweringRules &rules) {
  rules.add([](Operation *op) { return isa<ViewOp>(op); }, {evaluateView});
  rules.add<TileOp>({evaluateTile});
  rules.add<ReshapeOp>({evaluateReshape, storeReshape});
  rules.add<ContiguousOp, CloneOp, tensor::CastOp>({evaluateSource});
}
