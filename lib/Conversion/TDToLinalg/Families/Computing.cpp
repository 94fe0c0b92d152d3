//===- Computing.cpp - Linalg, and element-wise ops -----------------------===//

#include "Conversion/TDToLinalg/Families/Families.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

/// What the region of `op` makes of the result's element `before`.
static Value evaluateStep(FusedBody &body, linalg::LinalgOp op,
                          const Point &loops, Value before) {
  SmallVector<Value> arguments;
  for (OpOperand *use : op.getDpsInputOperands()) {
    Point at;
    for (AffineExpr index : op.getMatchingIndexingMap(use).getResults()) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      at.push_back(loop ? loops[loop.getPosition()] : Index());
    }
    arguments.push_back(op.payloadUsesValueFromOperand(use)
                            ? body.evaluate(use->get(), at)
                            : Value());
  }
  arguments.push_back(before);
  SmallVector<std::optional<Expr>> extents(loops.size());
  AffineMap kept = op.getIndexingMapsArray().back();
  for (auto [dim, size] :
       llvm::enumerate(body.context.analysis.getSizes(op->getResult(0))))
    extents[kept.getDimPosition(dim)] = size;
  return body.evaluateRegion(op->getRegion(0), arguments, loops, extents);
}

/// A reduction is unrolled, in the order of its loops.
static Value evaluateLinalg(FusedBody &body, Operation *structured,
                            const Point &point) {
  auto op = cast<linalg::LinalgOp>(structured);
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
    result = body.evaluate(init->get(), point);
  for (int64_t step : llvm::seq(steps)) {
    for (size_t loop = loops.size(); loop-- > 0; step /= extents[loop])
      if (!resultMap.isFunctionOfDim(loop))
        loops[loop] = {step % extents[loop]};
    result = evaluateStep(body, op, loops, result);
  }
  return result;
}

static void emitReduction(FusionContext &context, linalg::LinalgOp op,
                          const Strided &target) {
  // The schedules start from the value of a fill, and need no kernel for it.
  BufferBuilder &host = context.host;
  Value init = op.getDpsInits().front(), start;
  SplatElementsAttr splat;
  Type element = getElementTypeOrSelf(init);
  if (isa_and_present<linalg::FillOp, tensor::SplatOp>(init.getDefiningOp()))
    start = init.getDefiningOp()->getOperand(0);
  else if (matchPattern(init, m_Constant(&splat)) &&
           element.isSignlessIntOrFloat())
    start = arith::ConstantOp::create(host, splat.getSplatValue<TypedAttr>());
  if (start && start.getType() == element)
    linalg::FillOp::create(host, start, target.storage);
  else
    copyTensor(context, init, target);

  SmallVector<OpOperand *> inputs = op.getDpsInputOperands();
  OpOperand *full = *llvm::find_if(inputs, [&](OpOperand *input) {
    return op.getMatchingIndexingMap(input).isPermutation();
  });
  Exprs extents(op.getNumLoops());
  for (auto [dim, size] :
       llvm::enumerate(context.analysis.getSizes(full->get())))
    extents[op.getMatchingIndexingMap(full).getDimPosition(dim)] = size;
  AffineMap kept = op.getIndexingMapsArray().back();
  forEachPiece(
      context, extents, FusedBody::Freedom::CutToo,
      [&](FusedBody &body) {
        Point place;
        for (unsigned dim : llvm::seq(kept.getNumResults()))
          place.push_back(body.space.point[kept.getDimPosition(dim)]);
        return evaluateStep(body, op, body.space.point,
                            body.addOutput(target, place));
      },
      [&](FusedBody &body, Value value) { body.createGeneric(value, target); });
}

static Value storeLinalg(FusionContext &context, Operation *op, Operation *,
                         const SymbolicLayout &layout) {
  if (!isLongReduction(op))
    return storeElements(context, op, nullptr, layout);
  Strided target = allocateResult(context, op, layout);
  emitReduction(context, cast<linalg::LinalgOp>(op), target);
  return target.storage;
}

void td::checkLinalgOp(linalg::LinalgOp op, LayoutAnalysis &analysis,
                       Checks &checks) {
  SmallVector<std::optional<Expr>> extents(op.getNumLoops());
  for (OpOperand &use : llvm::reverse(op->getOpOperands())) {
    if (!isa<TensorType>(use.get().getType()))
      continue;
    Exprs sizes = analysis.getSizes(use.get()), expected;
    for (auto [index, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&use).getResults(), sizes)) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (loop && !extents[loop.getPosition()])
        extents[loop.getPosition()] = size;
      expected.push_back(loop ? *extents[loop.getPosition()]
                              : maximum(size, Expr(1)));
    }
    requireSameSizes(checks, sizes, expected);
  }
}

static Value evaluateElementwise(FusedBody &body, Operation *op,
                                 const Point &point) {
  IRMapping mapping;
  for (Value operand : op->getOperands())
    mapping.map(operand, body.evaluate(operand, point));
  Value element = body.b.clone(*op, mapping)->getResult(0);
  element.setType(getElementTypeOrSelf(element));
  return element;
}

static void checkElementwise(Operation *op, const Exprs &sizes,
                             LayoutAnalysis &analysis, Checks &checks) {
  for (Value operand : op->getOperands())
    if (isa<TensorType>(operand.getType()))
      requireSameSizes(checks, sizes, analysis.getSizes(operand));
}

void td::addComputingRules(LoweringRules &rules) {
  auto checkLinalg = [](Operation *op, const Exprs &, LayoutAnalysis &analysis,
                        Checks &checks) {
    checkLinalgOp(cast<linalg::LinalgOp>(op), analysis, checks);
  };
  rules.add([](Operation *op) { return isa<linalg::LinalgOp>(op); },
            {evaluateLinalg, storeLinalg, checkLinalg});
  rules.add(OpTrait::hasElementwiseMappableTraits,
            {.evaluate = evaluateElementwise, .check = checkElementwise});
}
