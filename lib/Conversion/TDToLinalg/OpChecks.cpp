//===- OpChecks.cpp - What a fused op requires of its sizes ---------------===//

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
      size = size + low + high;
    }
    requireSameSizes(checks, padded, sizes);
  } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op);
             insert && !op->hasAttr(abi::kFits)) {
    Exprs first = analysis.importIndices(insert.getMixedOffsets()), kept;
    for (auto [dim, count] :
         llvm::enumerate(analysis.importIndices(insert.getMixedSizes()))) {
      checks.require(both(isAtMost(0, first[dim]),
                          isAtMost(first[dim], sizes[dim] - count)),
                     "{} elements from {} on do not fit in {}", count,
                     first[dim], sizes[dim]);
      if (!insert.getDroppedDims().test(dim))
        kept.push_back(count);
    }
    requireSameSizes(checks, analysis.getSizes(insert.getSource()), kept);
  } else if (OpTrait::hasElementwiseMappableTraits(op)) {
    for (Value operand : op->getOperands())
      if (isa<TensorType>(operand.getType()))
        requireSameSizes(checks, sizes, analysis.getSizes(operand));
  }
  return checks;
}
