//===- Raiser.cpp - Building td ops from symbolic sizes -------------------===//

#include "Conversion/ToTD/Raiser.h"

#include "TensorDialect/Symbolic/ExprEmitter.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

Raiser::Raiser(Operation *root)
    : ImplicitLocOpBuilder(root->getLoc(), root->getContext()), root(root) {
  root->walk([&](Operation *op) {
    if (op->use_empty())
      unusedBefore.insert(op);
  });
}

Expr Raiser::import(Value integer) {
  if (std::optional<int64_t> constant = getConstantIntValue(integer))
    return *constant;
  return analysis.importIndex(getValueOrCreateCastToIndexLike(
      *this, getLoc(), getIndexType(), integer));
}

Value Raiser::emit(Expr expr) { return ExprEmitter(*this).emit(expr); }

void Raiser::require(Expr condition, StringRef message) {
  if (!isProved(condition))
    cf::AssertOp::create(*this, ExprEmitter(*this).emitCondition(condition),
                         message);
}

std::pair<SmallVector<int64_t>, SmallVector<Value>>
Raiser::emitNumbers(const Exprs &numbers) {
  return decomposeMixedValues(ExprEmitter(*this).emitFolded(numbers));
}

Value Raiser::findSplat(Value tensor) {
  constexpr int kMaxMoves = 8;
  Type element = getElementTypeOrSelf(tensor);
  Operation *op = tensor.getDefiningOp();
  for (int moves = 0; op && moves < kMaxMoves &&
                      (mayBeView(op) || isa<CloneOp, ReshapeOp, TileOp>(op));
       ++moves)
    op = op->getOperand(0).getDefiningOp();
  if (!op)
    return {};
  if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)) &&
                               element.isSignlessIntOrIndexOrFloat())
    return arith::ConstantOp::create(*this, splat.getSplatValue<TypedAttr>());
  bool repeats = isa<linalg::FillOp, tensor::SplatOp>(op) ||
                 (isa<tensor::FromElementsOp>(op) && op->getNumOperands() == 1);
  return repeats && op->getOperand(0).getType() == element ? op->getOperand(0)
                                                           : Value();
}

Value Raiser::empty(const Exprs &sizes, Type element) {
  auto [numbers, values] = emitNumbers(sizes);
  return tensor::EmptyOp::create(*this, numbers, element, values);
}

Value Raiser::fill(const Exprs &sizes, Value element) {
  return linalg::FillOp::create(*this, element, empty(sizes, element.getType()))
      .getResult(0);
}

Value Raiser::reshape(Value tensor, const Exprs &sizes) {
  if (getSizes(tensor) == sizes)
    return tensor;
  if (auto earlier = tensor.getDefiningOp<ReshapeOp>();
      earlier && earlier.getAliasing() == Aliasing::Auto &&
      getSizes(earlier.getSource()) == sizes)
    return earlier.getSource();
  auto [numbers, values] = emitNumbers(sizes);
  return ReshapeOp::create(*this,
                           cast<ShapedType>(tensor.getType()).clone(numbers),
                           Aliasing::Auto, tensor, values, numbers);
}

Value Raiser::expand(Value tensor, const Exprs &sizes) {
  Exprs old = getSizes(tensor), shape = sizes;
  if (old == sizes)
    return tensor;
  for (auto [size, before] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(old)))
    if (size == before)
      size = -1;
  auto [numbers, values] = emitNumbers(shape);
  return ExpandOp::create(*this, tensor, values, numbers);
}

Value Raiser::permute(Value tensor, ArrayRef<int64_t> order) {
  return isIdentityPermutation(order)
             ? tensor
             : PermuteOp::create(*this, tensor, order).getResult();
}

Value Raiser::slice(Value tensor, int64_t dim, Expr first, Expr count,
                    int64_t step) {
  if (first == 0 && count == getSizes(tensor)[dim])
    return tensor;
  auto [numbers, values] = emitNumbers({first, first + count * step, step});
  return SliceOp::create(*this, tensor, dim, values, numbers);
}

Value Raiser::reverse(Value tensor, int64_t dim) {
  return SliceOp::create(*this, tensor.getType(), tensor, dim, ValueRange(),
                         ArrayRef<int64_t>{-1, -kMaxInt, -1});
}

Value Raiser::map(ValueRange tensors, Type element,
                  function_ref<Value(OpBuilder &, ValueRange)> body) {
  Exprs sizes = getSizes(tensors.front());
  Value init = empty(sizes, element);
  return linalg::GenericOp::create(
             *this, init.getType(), tensors, init,
             SmallVector(tensors.size() + 1,
                         getMultiDimIdentityMap(sizes.size())),
             SmallVector(sizes.size(), utils::IteratorType::parallel),
             [&](OpBuilder &b, Location loc, ValueRange elements) {
               linalg::YieldOp::create(b, loc, body(b, elements.drop_back()));
             })
      .getResult(0);
}

void Raiser::replaceUses(Value old, Value value) {
  if (value.getType() != old.getType())
    value = tensor::CastOp::create(*this, old.getType(), value);
  old.replaceAllUsesWith(value);
}

void Raiser::replace(Operation *op, ArrayRef<Value> values) {
  // Some are the op's own, such as the maps that a named op has worked out.
  NamedAttrList foreign;
  if (op->isRegistered())
    for (NamedAttribute attribute : op->getDiscardableAttrs())
      if (attribute.getNameDialect() != op->getDialect())
        foreign.push_back(attribute);
  for (auto [result, value] : llvm::zip_equal(op->getResults(), values)) {
    if (!value)
      continue;
    if (Operation *last = value.getDefiningOp()) {
      for (NamedAttribute attribute : foreign)
        last->setDiscardableAttr(attribute.getName(), attribute.getValue());
      if (unusedBefore.contains(op))
        unusedBefore.insert(last);
    }
    replaceUses(result, value);
  }
  replaced.insert(op);
}

void Raiser::discardSince(Operation *last) {
  for (Operation &op : llvm::make_range(last ? std::next(last->getIterator())
                                             : getInsertionBlock()->begin(),
                                        getInsertionPoint()))
    replaced.insert(&op);
}

void Raiser::finish() {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && op->use_empty() &&
        (replaced.contains(op) ||
         (!unusedBefore.contains(op) && wouldOpBeTriviallyDead(op))))
      op->erase();
  });
}
