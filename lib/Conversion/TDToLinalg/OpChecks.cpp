//===- OpChecks.cpp - What an op requires of its sizes --------------------===//

#include "Conversion/TDToLinalg/OpLowering.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

static void requireSameSizes(Checks &checks, const Exprs &a, const Exprs &b) {
  Expr same = 1;
  for (auto [x, y] : llvm::zip_equal(a, b))
    same = both(same, isEqual(x, y));
  checks.require(same, "the operands of this op differ in size: {} and {}", a,
                 b);
}

static void checkLinalgOp(linalg::LinalgOp op, LayoutAnalysis &analysis,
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

/// `count` elements, `step` apart from `first` on, lie in a dimension of
/// `size`.
static void requireWithin(Checks &checks, Expr first, Expr count, Expr step,
                          Expr size) {
  Expr fits = both(isAtMost(0, first), isAtMost(first, size - count));
  if (step != 1) {
    Expr room = choose(isLess(step, 0), first, size - 1 - first);
    Expr reach = saturatingProduct(count - 1, maximum(step, 0 - step));
    fits = either(isEqual(count, 0),
                  both(both(isAtMost(0, first), isLess(first, size)),
                       isAtMost(reach, room)));
  }
  checks.require(both(isAtMost(0, count), fits),
                 "{} elements from {} on do not fit in {}", count, first, size);
}

static void checkWindow(OffsetSizeAndStrideOpInterface op, Value whole,
                        LayoutAnalysis &analysis, Checks &checks) {
  for (auto [first, count, step, size] :
       llvm::zip_equal(analysis.importIndices(op.getMixedOffsets()),
                       analysis.importIndices(op.getMixedSizes()),
                       analysis.importIndices(op.getMixedStrides()),
                       analysis.getSizes(whole)))
    requireWithin(checks, first, count, step, size);
}

/// The elements of `source` can take the `sizes`.
static void checkRegrouping(Operation *op, const Exprs &source,
                            const Exprs &sizes, Checks &checks) {
  for (Expr size : sizes)
    checks.require(isAtMost(0, size), "the size {} is negative", size);
  checks.requireFits(sizes,
                     getElementBytes(getElementTypeOrSelf(op->getResult(0))));
  checks.require(isEqual(productOf(source), productOf(sizes)),
                 "cannot reshape {} to {}: the element counts differ", source,
                 sizes);
}

static void checkExpansion(tensor::ExpandShapeOp op, LayoutAnalysis &analysis,
                           Checks &checks) {
  Exprs sizes = analysis.importIndices(op.getMixedOutputShape());
  for (auto [size, group] : llvm::zip_equal(analysis.getSizes(op.getSrc()),
                                            op.getReassociationIndices()))
    checkRegrouping(op, {size},
                    Exprs(ArrayRef(sizes).slice(group.front(), group.size())),
                    checks);
}

Checks td::checkFusedOp(Operation *op, LayoutAnalysis &analysis) {
  Checks checks;
  if (auto count = dyn_cast<CountOp>(op)) {
    Expr capacity =
        count.getCapacity() ? analysis.importIndex(count.getCapacity()) : 0;
    // count.C2
    checks.require(isAtMost(0, capacity), "the capacity {} is negative",
                   capacity);
    return checks;
  }
  if (auto indexing = dyn_cast<IndexingOp>(op)) {
    Exprs sizes = analysis.deriveSizes(indexing, checks);
    checks.requireShape(
        sizes, cast<ShapedType>(op->getResult(0).getType()).getShape());
    return checks;
  }
  Exprs sizes = analysis.getSizes(op->getResult(0));
  for (Expr size : sizes)
    checks.require(isAtMost(0, size), "the size {} is negative", size);
  checks.requireFits(sizes,
                     getElementBytes(getElementTypeOrSelf(op->getResult(0))));

  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    checkLinalgOp(structured, analysis, checks);
  } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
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
  } else if (auto pad = dyn_cast<tensor::PadOp>(op)) {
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
  } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op);
             insert && !op->hasAttr(abi::kFits)) {
    checkWindow(insert, insert.getDest(), analysis, checks);
    Exprs kept;
    for (auto [dim, count] : llvm::enumerate(insert.getMixedSizes()))
      if (!insert.getDroppedDims().test(dim))
        kept.push_back(analysis.importIndex(count));
    requireSameSizes(checks, analysis.getSizes(insert.getSource()), kept);
  } else if (OpTrait::hasElementwiseMappableTraits(op)) {
    for (Value operand : op->getOperands())
      if (isa<TensorType>(operand.getType()))
        requireSameSizes(checks, sizes, analysis.getSizes(operand));
  }
  return checks;
}

Checks td::checkUpstreamOp(Operation *op, LayoutAnalysis &analysis) {
  Checks checks;
  auto isKnown = [](Type type) {
    return !isa<ShapedType>(type) || isMovable(type);
  };
  if (llvm::none_of(op->getOperandTypes(), isMovable) ||
      !llvm::all_of(op->getOperandTypes(), isKnown) ||
      !llvm::all_of(op->getResultTypes(), isKnown))
    return checks;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    if (structured.hasOnlyProjectedPermutations())
      checkLinalgOp(structured, analysis, checks);
  } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    checkWindow(slice, slice.getSource(), analysis, checks);
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    checkExpansion(expand, analysis, checks);
  } else if (auto reshape = dyn_cast<tensor::ReshapeOp>(op)) {
    checkRegrouping(op, analysis.getSizes(reshape.getSource()),
                    analysis.getSizes(reshape), checks);
  } else if (computesFreshTensors(op) && !isa<tensor::InsertOp>(op)) {
    return checkFusedOp(op, analysis);
  }
  return checks;
}
