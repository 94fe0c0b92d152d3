//===- ViewOps.cpp - permute, slice, expand and unfold --------------------===//

#include "Dialect/IR/OpSupport.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::td;

Exprs PermuteOp::deriveSizesOf(Adaptor op, const Exprs &source, const Exprs &,
                               Checks &checks) {
  ArrayRef<int64_t> permutation = op.getPermutation();
  // permute.C1
  if (permutation.size() != source.size() ||
      !isPermutationVector(permutation)) {
    checks.require(0,
                   "{} is not a permutation of the source's {} dimensions, "
                   "counted from 0",
                   Exprs(permutation.begin(), permutation.end()),
                   std::ssize(source));
    return {};
  }
  Exprs sizes;
  for (int64_t dim : permutation)
    sizes.push_back(source[dim]);
  return sizes;
}

SymbolicLayout PermuteOp::deriveLayout(const SymbolicLayout &source,
                                       const OpShape &) {
  return source.permuted(getPermutation());
}

LogicalResult PermuteOp::verify() { return td::detail::verifyMoveOp(*this); }

OpFoldResult PermuteOp::fold(FoldAdaptor) {
  if (getSource().getType() == getType() &&
      isIdentityPermutation(getPermutation()))
    return getSource();
  return {};
}

Exprs SliceOp::deriveSizesOf(Adaptor op, const Exprs &source,
                             const Exprs &bounds, Checks &checks) {
  // slice.C1
  checks.require(bounds.size() == 3,
                 "needs the three numbers start, stop and step, but has {}",
                 std::ssize(bounds));
  // slice.C2
  checks.require(op.getDim() < source.size(),
                 "dimension {} is out of range for a source of rank {}",
                 static_cast<int64_t>(op.getDim()), std::ssize(source));
  if (checks.findRefuted())
    return {};
  // slice.C3
  checks.require(negate(isEqual(bounds[2], Expr(0))), "the step must not be 0");
  Exprs sizes = source;
  Expr &size = sizes[op.getDim()];
  size = SliceRange<Expr>::get(size, bounds[0], bounds[1], bounds[2]).length;
  return sizes;
}

SymbolicLayout SliceOp::deriveLayout(const SymbolicLayout &source,
                                     const OpShape &shape) {
  const Exprs &bounds = shape.params;
  return source.sliced(getDim(),
                       SliceRange<Expr>::get(source.sizes[getDim()], bounds[0],
                                             bounds[1], bounds[2]));
}

LogicalResult SliceOp::verify() { return td::detail::verifyMoveOp(*this); }

OpFoldResult SliceOp::fold(FoldAdaptor) {
  bool keepsOrder =
      getStaticBounds()[2] > 0 || getType().getDimSize(getDim()) == 1;
  if (keepsOrder && td::detail::keepsShape(*this))
    return getSource();
  return {};
}

Exprs ExpandOp::deriveSizesOf(Adaptor op, const Exprs &source,
                              const Exprs &shape, Checks &checks) {
  // expand.C1
  if (shape.size() < source.size()) {
    checks.require(0, "the shape {} is shorter than the source's rank, {}",
                   shape, std::ssize(source));
    return {};
  }
  size_t added = shape.size() - source.size();
  Exprs sizes = shape;
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    Expr given = size;
    if (dim < added) {
      // expand.C2
      checks.require(isAtMost(0, given),
                     "the size {} of a new dimension is negative", given);
      continue;
    }
    Expr old = source[dim - added];
    // expand.C3
    checks.require(isAtMost(-1, given), "the size {} is negative, and not -1",
                   given);
    size = choose(isEqual(given, Expr(-1)), old, given);
    // expand.C4
    checks.require(either(isEqual(old, Expr(1)), isEqual(old, size)),
                   "cannot expand dimension {} from size {} to {}: only a "
                   "dimension of size 1 can grow",
                   static_cast<int64_t>(dim - added), old, size);
    if (old.isConstant() && old != 1)
      size = old;
  }
  // expand.C5
  if (sizes != source)
    checks.requireFits(sizes,
                       getElementBytes(getElementTypeOrSelf(op.getSource())));
  return sizes;
}

SymbolicLayout ExpandOp::deriveLayout(const SymbolicLayout &source,
                                      const OpShape &shape) {
  return source.expanded(shape.sizes);
}

Access ExpandOp::getAccess(OpOperand &) { return Access::Repeated; }

LogicalResult ExpandOp::verify() { return td::detail::verifyMoveOp(*this); }

OpFoldResult ExpandOp::fold(FoldAdaptor) {
  return td::detail::keepsShape(*this) ? getSource() : OpFoldResult();
}

Exprs UnfoldOp::deriveSizesOf(Adaptor op, const Exprs &source,
                              const Exprs &window, Checks &checks) {
  // unfold.C1
  checks.require(window.size() == 2,
                 "needs the two numbers size and step, but has {}",
                 std::ssize(window));
  // unfold.C2
  checks.require(op.getDim() < source.size(),
                 "dimension {} is out of range for a source of rank {}",
                 static_cast<int64_t>(op.getDim()), std::ssize(source));
  if (checks.findRefuted())
    return {};
  Expr size = window[0], step = window[1], length = source[op.getDim()];
  // unfold.C3
  checks.require(isLess(0, step), "the step {} is not positive", step);
  // unfold.C4
  checks.require(both(isAtMost(0, size), isAtMost(size, length)),
                 "a window of size {} does not fit in a dimension of size {}",
                 size, length);
  if (checks.findRefuted())
    return {};
  Exprs sizes = source;
  sizes[op.getDim()] = divide(length - size, maximum(step, Expr(1))) + 1;
  sizes.push_back(size);
  // unfold.C5
  checks.requireFits(sizes,
                     getElementBytes(getElementTypeOrSelf(op.getSource())));
  return sizes;
}

SymbolicLayout UnfoldOp::deriveLayout(const SymbolicLayout &source,
                                      const OpShape &shape) {
  SymbolicLayout layout{shape.sizes, source.strides, source.offset};
  layout.strides.push_back(source.strides[getDim()]);
  layout.strides[getDim()] = source.strides[getDim()] * shape.params[1];
  return layout;
}

Access UnfoldOp::getAccess(OpOperand &) {
  int64_t size = getStaticWindow()[0], step = getStaticWindow()[1];
  return ShapedType::isStatic(size) && size <= step ? Access::Once
                                                    : Access::Repeated;
}

LogicalResult UnfoldOp::verify() { return td::detail::verifyMoveOp(*this); }
