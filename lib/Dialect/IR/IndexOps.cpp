//===- IndexOps.cpp - Gathers, scatters and scans -------------------------===//

#include "Dialect/IR/OpSupport.h"

using namespace mlir;
using namespace mlir::td;

Exprs td::broadcastSizes(const Exprs &a, const Exprs &b, Checks &checks) {
  size_t rank = std::max(a.size(), b.size());
  Exprs sizes;
  Expr fits = 1;
  for (auto [x, y] :
       llvm::zip_equal(padWithOnes(a, rank), padWithOnes(b, rank))) {
    fits =
        both(fits, either(isEqual(x, y), either(isEqual(x, 1), isEqual(y, 1))));
    sizes.push_back(y == 1 ? x
                    : y.isConstant() && !x.isConstant()
                        ? y
                        : choose(isEqual(x, 1), y, x));
  }
  checks.require(fits, "the sizes {} and {} cannot be broadcast together", a,
                 b);
  return sizes;
}

void td::detail::requireBroadcast(Checks &checks, StringRef what,
                                  const Exprs &sizes, const Exprs &target) {
  Expr fits = sizes.size() <= target.size();
  for (auto [size, wanted] :
       llvm::zip(llvm::reverse(sizes), llvm::reverse(target)))
    fits = both(fits, either(isEqual(size, wanted), isEqual(size, 1)));
  checks.require(
      fits, "the sizes {} of the " + what.str() + " cannot be broadcast to {}",
      sizes, target);
}

IndexedShape IndexedShape::get(const Exprs &tensor, ArrayRef<Exprs> indices,
                               ArrayRef<int64_t> dims, Checks &checks) {
  Exprs common;
  // gather.C4, scatter.C4
  for (const Exprs &sizes : indices)
    common = broadcastSizes(common, sizes, checks);
  // gather.C5, scatter.C5
  // With this, index 0 is a safe stand-in for one that is out of range.
  for (int64_t dim : dims)
    checks.requireOfIndex(
        either(isLess(0, tensor[dim]), isEqual(productOf(common), 0)),
        "every index is out of range for dimension {}, of size 0", dim);

  IndexedShape shape;
  shape.numIndexed = common.size();
  bool areAdjacent = dims.back() - dims.front() + 1 == std::ssize(dims);
  shape.firstIndexed = areAdjacent ? dims.front() : 0;
  for (auto [dim, size] : llvm::enumerate(tensor)) {
    if (llvm::is_contained(dims, dim))
      continue;
    shape.plainDims.push_back(dim);
    shape.sizes.push_back(size);
  }
  shape.sizes.insert(shape.sizes.begin() +
                         static_cast<ptrdiff_t>(shape.firstIndexed),
                     common.begin(), common.end());
  return shape;
}

LogicalResult td::detail::verifyDim(Operation *op, uint64_t dim) {
  int64_t rank = cast<ShapedType>(op->getOperand(0).getType()).getRank();
  if (std::cmp_less(dim, rank))
    return success();
  return op->emitOpError() << "has the dim " << static_cast<int64_t>(dim)
                           << ", out of range for a tensor of rank " << rank;
}

LogicalResult td::detail::verifyIndices(Operation *op, ValueRange indices,
                                        ArrayRef<int64_t> dims) {
  int64_t rank = cast<ShapedType>(op->getOperand(0).getType()).getRank();
  // gather.C1, scatter.C1
  if (indices.empty() || indices.size() != dims.size())
    return op->emitOpError()
           << "has " << indices.size() << " index tensors for " << dims.size()
           << " dims; it needs one for each, "
           << "and at least one";
  // gather.C2, scatter.C2
  if (dims.front() < 0 || dims.back() >= rank || !llvm::is_sorted(dims) ||
      std::ranges::adjacent_find(dims) != dims.end())
    return op->emitOpError()
           << "has the dims [" << dims << "], which must ascend "
           << "within a tensor of rank " << rank;
  for (Value index : indices) {
    Type element = getElementTypeOrSelf(index);
    // gather.C3, scatter.C3
    if (!element.isSignlessIntOrIndex() || element.isInteger(1))
      return op->emitOpError() << "has indices of type " << index.getType()
                               << "; expected a signless i8 to i64, or index";
  }
  return success();
}

Exprs GatherOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &,
                            Checks &checks) {
  Exprs sizes =
      IndexedShape::get(operands[0], operands.drop_front(), getDims(), checks)
          .sizes;
  // gather.C6
  checks.requireFits(sizes, getElementBytes(getElementTypeOrSelf(getSource())));
  return sizes;
}

Access GatherOp::getAccess(OpOperand &use) {
  return &use == &getSourceMutable() ? Access::Repeated : Access::Once;
}

bool GatherOp::isSelective() { return true; }

LogicalResult GatherOp::verify() {
  if (failed(td::detail::verifyIndices(*this, getIndices(), getDims())))
    return failure();
  return td::detail::verifyIndexingOp(*this);
}

Exprs ScatterOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &,
                             Checks &checks) {
  Exprs written =
      IndexedShape::get(operands[0], operands.drop_front(2), getDims(), checks)
          .sizes;
  // scatter.C6
  checks.requireFits(written, 1);
  // scatter.C9
  td::detail::requireBroadcast(checks, "values", operands[1], written);
  return operands[0];
}

Type td::getSumType(Type type) {
  if (type.isF16() || type.isBF16())
    return Float32Type::get(type.getContext());
  if (type.isF32() || type.isF64())
    return Float64Type::get(type.getContext());
  return type.isSignlessInteger() && !type.isInteger(1) ? type : Type();
}

static LogicalResult verifySummable(Operation *op, Type element) {
  // scatter.C10, cumsum.C2, cumprod.C2
  if (getSumType(element))
    return success();
  return op->emitOpError() << "cannot "
                           << (isa<CumprodOp>(op) ? "multiply" : "add")
                           << " elements of type " << element
                           << "; convert them to a signless i8 to i64, or to "
                              "f16, bf16, f32 or f64";
}

FusionKind ScatterOp::getFusionKind() { return FusionKind::Root; }

LogicalResult ScatterOp::verify() {
  Type element = getElementTypeOrSelf(getDest());
  // scatter.C8
  if (getElementTypeOrSelf(getValues()) != element)
    return emitOpError() << "cannot put the elements of "
                         << getValues().getType() << " in "
                         << getDest().getType();
  if (failed(td::detail::verifyIndices(*this, getIndices(), getDims())) ||
      (getCombining() && failed(verifySummable(*this, element))))
    return failure();
  // scatter.C11
  if (getAccumulate() && getCombiner())
    return emitOpError("has both 'accumulate' and 'reduce'");
  return td::detail::verifyIndexingOp(*this);
}

// TableGen enforces cumsum.C3 and cumprod.C3.
template <typename OpT>
static LogicalResult verifyScan(OpT op) {
  // cumsum.C1, cumprod.C1
  if (failed(td::detail::verifyDim(op, op.getDim())) ||
      failed(verifySummable(op, op.getType().getElementType())))
    return failure();
  return td::detail::verifyIndexingOp(op);
}

Exprs CumsumOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &, Checks &) {
  return operands[0];
}
FusionKind CumsumOp::getFusionKind() { return FusionKind::Scan; }
LogicalResult CumsumOp::verify() { return verifyScan(*this); }

Exprs CumprodOp::deriveSizes(ArrayRef<Exprs> operands, ExprContext &,
                             Checks &) {
  return operands[0];
}
FusionKind CumprodOp::getFusionKind() { return FusionKind::Scan; }
LogicalResult CumprodOp::verify() { return verifyScan(*this); }
