//===- CopyOps.cpp - tile, reshape, contiguous and clone ------------------===//

#include "Dialect/IR/OpSupport.h"

using namespace mlir;
using namespace mlir::td;

Exprs TileOp::deriveSizesOf(Adaptor op, const Exprs &source,
                            const Exprs &repeats, Checks &checks) {
  size_t rank = std::max(source.size(), repeats.size());
  Exprs sizes, bounds;
  for (auto [size, repeat] :
       llvm::zip_equal(padWithOnes(source, rank), padWithOnes(repeats, rank))) {
    // PyTorch lets an empty dimension have a negative repeat. A constant one
    // that could only pass for empty inputs is a mistake.
    Expr isEmpty = isEqual(size, Expr(0));
    // tile.C1
    checks.require(either(isAtMost(0, repeat),
                          repeat.isConstant() ? isProved(isEmpty) : isEmpty),
                   "the repeat {} is negative", repeat);
    sizes.push_back(size * repeat);
    bounds.push_back(saturatingProduct(size, maximum(repeat, Expr(0))));
  }
  // tile.C2
  checks.requireFits(bounds,
                     getElementBytes(getElementTypeOrSelf(op.getSource())));
  return sizes;
}

Access TileOp::getAccess(OpOperand &) { return Access::Repeated; }

LogicalResult TileOp::verify() { return td::detail::verifyMoveOp(*this); }

/// The shape with each 0 replaced by the source's size.
static Exprs keepZeroDims(const Exprs &source, Exprs shape, Checks &checks) {
  for (auto [dim, size] : llvm::enumerate(shape)) {
    Expr isZero = isEqual(size, Expr(0));
    if (dim < source.size())
      size = choose(isZero, source[dim], size);
    else
      // reshape.C2
      checks.require(negate(isZero),
                     "the 0 at position {} has no size to keep in a source of "
                     "rank {}",
                     static_cast<int64_t>(dim), std::ssize(source));
  }
  return shape;
}

Exprs ReshapeOp::deriveSizesOf(Adaptor op, const Exprs &source,
                               const Exprs &shape, Checks &checks) {
  Exprs sizes =
      op.getZeroKeepsDim() ? keepZeroDims(source, shape, checks) : shape;

  // Beside a constant -1, an operand cannot be another.
  bool hasConstantHole = llvm::is_contained(shape, Expr(-1));
  Exprs isHole, known;
  Expr holes = 0;
  for (auto [given, size] : llvm::zip_equal(shape, sizes)) {
    bool canBeHole = given.isConstant() || !hasConstantHole;
    // reshape.C3
    checks.require(isAtMost(canBeHole ? -1 : 0, given),
                   "the shape {} has a negative size; only one may be -1",
                   shape);
    isHole.push_back(canBeHole ? isEqual(given, Expr(-1)) : Expr(0));
    known.push_back(choose(isHole.back(), Expr(1), size));
    holes = holes + isHole.back();
  }
  // reshape.C4
  checks.require(isAtMost(holes, 1), "the shape {} has more than one -1",
                 shape);

  Expr count = productOf(source), product = productOf(known);
  // reshape.C5
  if (count != product || count == 0)
    checks.requireFits(known,
                       getElementBytes(getElementTypeOrSelf(op.getSource())));
  Expr hasHole = isLess(Expr(0), holes), hasNoHole = negate(hasHole);
  // reshape.C6
  checks.require(either(hasNoHole, negate(isEqual(product, Expr(0)))),
                 "the -1 in {} is ambiguous, because another size is 0", shape);
  Expr rest = divideExactly(count, product).value_or(divide(count, product));
  // reshape.C7
  checks.require(either(hasNoHole, isEqual(rest * product, count)),
                 "cannot reshape {} to {}: {} does not divide the {} elements",
                 source, shape, product, count);
  // reshape.C8
  checks.require(either(hasHole, isEqual(product, count)),
                 "cannot reshape {} to {}: the element counts {} and {} differ",
                 source, shape, count, product);
  for (auto [size, infers] : llvm::zip_equal(sizes, isHole))
    size = choose(infers, rest, size);
  return sizes;
}

LogicalResult ReshapeOp::verify() { return td::detail::verifyMoveOp(*this); }

void ReshapeOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getAliasing() != Aliasing::View)
    effects.emplace_back(MemoryEffects::Allocate::get(),
                         getOperation()->getOpResult(0));
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (getAliasing() != Aliasing::Copy && td::detail::keepsShape(*this))
    return getSource();
  return {};
}

Exprs ContiguousOp::deriveSizesOf(Adaptor, const Exprs &source, const Exprs &,
                                  Checks &) {
  return source;
}

// TableGen enforces contiguous.C1.
LogicalResult ContiguousOp::verify() { return td::detail::verifyMoveOp(*this); }

Exprs CloneOp::deriveSizesOf(Adaptor, const Exprs &source, const Exprs &,
                             Checks &) {
  return source;
}

// TableGen enforces clone.C1.
LogicalResult CloneOp::verify() { return td::detail::verifyMoveOp(*this); }
