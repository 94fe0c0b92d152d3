//===- FusedOps.cpp - Each op's element, from its operands' ---------------===//

#include "Conversion/TDToLinalg/FusedBody.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;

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
      Index term = scale(point[--to], covered);
      if (term.computed && linear.computed)
        term.computed =
            arith::AddIOp::create(b, term.computed, linear.computed);
      linear = term + linear;
      covered = covered * shape.sizes[to];
    }
    for (; --from > first;)
      std::tie(linear, source[from]) = divide(linear, shape.source[from]);
    source[first] = linear;
  }
  return source;
}

Point FusedBody::toSource(Operation *op, const Point &point) {
  OpShape shape = context.analysis.getShape(op);
  if (isa<ReshapeOp>(op))
    return toReshapeSource(shape, point);
  Point source(point.end() - shape.source.size(), point.end());
  auto sizes = ArrayRef(shape.sizes).take_back(source.size());
  if (auto permute = dyn_cast<PermuteOp>(op)) {
    for (auto [index, dim] : llvm::zip_equal(point, permute.getPermutation()))
      source[dim] = index;
  } else if (auto slice = dyn_cast<SliceOp>(op)) {
    const Exprs &bounds = shape.params;
    auto range = SliceRange<Expr>::get(shape.source[slice.getDim()], bounds[0],
                                       bounds[1], bounds[2]);
    Index &index = source[slice.getDim()];
    index = scale(index, range.step) + Index{range.first};
  } else if (isa<ExpandOp, TileOp>(op)) {
    for (auto [index, old, size] :
         llvm::zip_equal(source, shape.source, sizes)) {
      if (old == size)
        continue;
      if (old == 1)
        index = {};
      else if (isa<TileOp>(op))
        index = divide(index, old).second;
      else
        index = scale(index, td::choose(isEqual(old, 1), Expr(0), Expr(1)));
    }
  } else if (!isa<ContiguousOp, CloneOp, tensor::CastOp>(op)) {
    llvm::reportFatalInternalError(op->getName().getStringRef() +
                                   " has no index map");
  }
  return source;
}

/// `point` counts from the start of the operand `first`.
Value FusedBody::evaluateConcat(Operation *op, size_t first,
                                const Point &point) {
  size_t dim = cast<tensor::ConcatOp>(op).getDim();
  auto getSize = [&](Value input) {
    return context.analysis.getSizes(input)[dim];
  };
  Value input = op->getOperand(first);
  auto here = [&] { return evaluate(input, point); };
  auto later = [&] {
    Point rest = point;
    rest[dim] = point[dim] + Index{0 - getSize(input)};
    return evaluateConcat(op, first + 1, rest);
  };
  if (llvm::all_of(op->getOperands().drop_front(first + 1),
                   [&](Value other) { return getSize(other) == 0; }))
    return here();
  return getSize(input) == 0 ? later()
                             : ifBelow(point[dim], getSize(input), here, later);
}

Value FusedBody::evaluateRegion(Region &region, ValueRange arguments,
                                const Point &loops) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      mapping.map(index.getResult(), materialize(loops[index.getDim()]));
    else
      b.clone(op, mapping);
  }
  return mapping.lookupOrDefault(region.front().getTerminator()->getOperand(0));
}

Value FusedBody::evaluateIndexed(Region &region, const Point &point) {
  return evaluateRegion(region, llvm::map_to_vector(point, [&](const Index &i) {
                          return materialize(i);
                        }));
}

Value FusedBody::evaluateStep(linalg::LinalgOp op, const Point &loops,
                              Value before) {
  SmallVector<Value> arguments;
  for (OpOperand *use : op.getDpsInputOperands()) {
    Point at;
    for (AffineExpr index : op.getMatchingIndexingMap(use).getResults()) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      at.push_back(loop ? loops[loop.getPosition()] : Index());
    }
    arguments.push_back(op.payloadUsesValueFromOperand(use)
                            ? evaluate(use->get(), at)
                            : Value());
  }
  arguments.push_back(before);
  return evaluateRegion(op->getRegion(0), arguments, loops);
}

/// A reduction is unrolled, in the order of its loops.
Value FusedBody::evaluateLinalg(linalg::LinalgOp op, const Point &point) {
  OpOperand *init = op.getDpsInitOperand(0);
  AffineMap resultMap = op.getMatchingIndexingMap(init);
  Point loops(op.getNumLoops());
  for (auto [position, index] : llvm::enumerate(point))
    loops[resultMap.getDimPosition(position)] = index;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  for (auto [loop, extent] : llvm::enumerate(extents))
    if (resultMap.isFunctionOfDim(loop))
      extent = 1;
  int64_t steps = llvm::product_of(extents);

  Value result;
  if (steps == 0 || op.payloadUsesValueFromOperand(init))
    result = evaluate(init->get(), point);
  for (int64_t step : llvm::seq(steps)) {
    for (size_t loop = loops.size(); loop-- > 0; step /= extents[loop])
      if (!resultMap.isFunctionOfDim(loop))
        loops[loop] = {step % extents[loop]};
    result = evaluateStep(op, loops, result);
  }
  return result;
}

Value FusedBody::evaluate(Operation *op, const Point &point) {
  if (hasCountedRows(op))
    return evaluateSelection(op, point);
  if (isTransparent(op))
    return evaluate(op->getOperand(0), toSource(op, point));
  LayoutAnalysis &analysis = context.analysis;
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](linalg::LinalgOp op) { return evaluateLinalg(op, point); })
      .Case([&](GatherOp op) {
        return evaluate(op.getSource(),
                        toIndexed(op, op.getIndices(), op.getDims(), point));
      })
      .Case([&](CumsumOp op) { return evaluateCumsum(op, point); })
      .Case([&](CountOp op) {
        return isNonzero(b, evaluate(op.getSource(), point));
      })
      .Case([&](tensor::ConcatOp op) { return evaluateConcat(op, 0, point); })
      .Case([&](tensor::SplatOp op) -> Value { return op.getInput(); })
      .Case([&](tensor::GenerateOp op) {
        return evaluateIndexed(op.getBody(), point);
      })
      .Case([&](tensor::PadOp op) {
        return ifWithin(
            point, analysis.importIndices(op.getMixedLowPad()),
            analysis.getSizes(op.getSource()),
            [&](const Point &inner) { return evaluate(op.getSource(), inner); },
            [&] { return evaluateIndexed(op.getRegion(), point); });
      })
      .Case([&](tensor::InsertSliceOp op) {
        auto inserted = [&](const Point &inner) {
          Point kept;
          for (auto [dim, index] : llvm::enumerate(inner))
            if (!op.getDroppedDims().test(dim))
              kept.push_back(index);
          return evaluate(op.getSource(), kept);
        };
        return ifWithin(point, analysis.importIndices(op.getMixedOffsets()),
                        analysis.importIndices(op.getMixedSizes()), inserted,
                        [&] { return evaluate(op.getDest(), point); });
      })
      .Default([&](Operation *op) -> Value {
        if (!OpTrait::hasElementwiseMappableTraits(op))
          llvm::reportFatalInternalError(
              op->getName().getStringRef() +
              " cannot be computed element by element");
        IRMapping mapping;
        for (Value operand : op->getOperands())
          mapping.map(operand, evaluate(operand, point));
        Value element = b.clone(*op, mapping)->getResult(0);
        element.setType(getElementTypeOrSelf(element));
        return element;
      });
}
