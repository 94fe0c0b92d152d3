//===- Tensor.cpp - The ops of the tensor dialect -------------------------===//

#include "Conversion/TDToLinalg/Families/Families.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Dialect/Analysis/ViewChecks.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

/// `point` counts from the start of the operand `first`.
static Value evaluateConcat(FusedBody &body, Operation *op, size_t first,
                            const Point &point) {
  size_t dim = cast<tensor::ConcatOp>(op).getDim();
  auto getSize = [&](Value input) {
    return body.context.analysis.getSizes(input)[dim];
  };
  Value input = op->getOperand(first);
  auto here = [&] { return body.evaluate(input, point); };
  auto later = [&] {
    Point rest = point;
    rest[dim] = point[dim] + Index{0 - getSize(input)};
    return evaluateConcat(body, op, first + 1, rest);
  };
  if (llvm::all_of(op->getOperands().drop_front(first + 1),
                   [&](Value other) { return getSize(other) == 0; }))
    return here();
  return getSize(input) == 0
             ? later()
             : body.ifBelow(point[dim], getSize(input), here, later);
}

static Value storeConcat(FusionContext &context, Operation *op, Operation *,
                         const SymbolicLayout &layout) {
  if (getFusionKind(op) == FusionKind::Map)
    return storeElements(context, op, nullptr, layout);
  size_t dim = cast<tensor::ConcatOp>(op).getDim();
  Strided part = allocateResult(context, op, layout);
  for (Value input : op->getOperands()) {
    part.layout.sizes = context.analysis.getSizes(input);
    copyTensor(context, input, part);
    part.layout.offset =
        part.layout.offset + part.layout.sizes[dim] * layout.strides[dim];
  }
  return part.storage;
}

static void checkConcat(Operation *op, const Exprs &sizes,
                        LayoutAnalysis &analysis, Checks &checks) {
  auto concat = cast<tensor::ConcatOp>(op);
  Exprs joined = sizes;
  Expr total = 0;
  for (Value input : concat.getInputs()) {
    Exprs own = analysis.getSizes(input);
    joined[concat.getDim()] = own[concat.getDim()];
    total = total + own[concat.getDim()];
    requireSameSizes(checks, own, joined);
  }
  joined[concat.getDim()] = total;
  requireSameSizes(checks, joined, sizes);
}

/// The region of `op` takes the coordinates.
static Value evaluateIndexed(FusedBody &body, Operation *op,
                             const Point &point) {
  return body.evaluateRegion(op->getRegion(0),
                             llvm::map_to_vector(point, [&](const Index &i) {
                               return body.materialize(i);
                             }));
}

static Value evaluatePad(FusedBody &body, Operation *op, const Point &point) {
  auto pad = cast<tensor::PadOp>(op);
  LayoutAnalysis &analysis = body.context.analysis;
  return body.ifWithin(
      point, analysis.importIndices(pad.getMixedLowPad()),
      analysis.getSizes(pad.getSource()),
      [&](const Point &inner) { return body.evaluate(pad.getSource(), inner); },
      [&] { return evaluateIndexed(body, op, point); });
}

static void checkPad(Operation *op, const Exprs &sizes,
                     LayoutAnalysis &analysis, Checks &checks) {
  auto pad = cast<tensor::PadOp>(op);
  Exprs padded = analysis.getSizes(pad.getSource());
  for (auto [size, low, high] :
       llvm::zip_equal(padded, analysis.importIndices(pad.getMixedLowPad()),
                       analysis.importIndices(pad.getMixedHighPad()))) {
    checks.require(both(isAtMost(0, low), isAtMost(0, high)),
                   "the padding {} and {} is negative", low, high);
    // With this, a sum that wraps is negative.
    checks.requireFits({maximum(low, high)}, /*elementBytes=*/4);
    size = size + low + high;
  }
  requireSameSizes(checks, padded, sizes);
}

static Value evaluateInsertSlice(FusedBody &body, Operation *op,
                                 const Point &point) {
  auto insert = cast<tensor::InsertSliceOp>(op);
  LayoutAnalysis &analysis = body.context.analysis;
  auto inserted = [&](const Point &inner) {
    Point kept;
    for (auto [dim, index] : llvm::enumerate(inner))
      if (!insert.getDroppedDims().test(dim))
        kept.push_back(index);
    return body.evaluate(insert.getSource(), kept);
  };
  return body.ifWithin(point, analysis.importIndices(insert.getMixedOffsets()),
                       analysis.importIndices(insert.getMixedSizes()), inserted,
                       [&] { return body.evaluate(insert.getDest(), point); });
}

/// What surrounds a part of an empty tensor need not be written.
static Value storeInsertSlice(FusionContext &context, Operation *op,
                              Operation *, const SymbolicLayout &layout) {
  auto insert = cast<tensor::InsertSliceOp>(op);
  if (!insert.getDest().getDefiningOp<tensor::EmptyOp>() ||
      insert.getDroppedDims().any())
    return storeElements(context, op, nullptr, layout);
  LayoutAnalysis &analysis = context.analysis;
  Strided part = allocateResult(context, op, layout);
  part.layout.sizes = analysis.getSizes(insert.getSource());
  for (auto [first, stride] :
       llvm::zip_equal(analysis.importIndices(insert.getMixedOffsets()),
                       part.layout.strides))
    part.layout.offset = part.layout.offset + first * stride;
  copyTensor(context, insert.getSource(), part);
  return part.storage;
}

static void checkInsertSlice(Operation *op, const Exprs &,
                             LayoutAnalysis &analysis, Checks &checks) {
  auto insert = cast<tensor::InsertSliceOp>(op);
  if (op->hasAttr(abi::kFits))
    return;
  checkWindow(insert, insert.getDest(), analysis, checks);
  Exprs kept;
  for (auto [dim, count] : llvm::enumerate(insert.getMixedSizes()))
    if (!insert.getDroppedDims().test(dim))
      kept.push_back(analysis.importIndex(count));
  requireSameSizes(checks, analysis.getSizes(insert.getSource()), kept);
}

void td::addTensorRules(LoweringRules &rules) {
  rules.add<tensor::ConcatOp>(
      {[](FusedBody &body, Operation *op, const Point &point) {
         return evaluateConcat(body, op, 0, point);
       },
       storeConcat, checkConcat});
  rules.add<tensor::SplatOp>({[](FusedBody &, Operation *op, const Point &) {
    return op->getOperand(0);
  }});
  rules.add<tensor::GenerateOp>({evaluateIndexed});
  rules.add<tensor::PadOp>({.evaluate = evaluatePad, .check = checkPad});
  rules.add<tensor::InsertSliceOp>(
      {evaluateInsertSlice, storeInsertSlice, checkInsertSlice});
}
