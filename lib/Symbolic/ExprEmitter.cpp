//===- ExprEmitter.cpp - Symbolic integers as arith ops -------------------===//

#include "TensorDialect/Symbolic/ExprEmitter.h"

#include "TensorDialect/Support/Recursion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::td;
using arith::CmpIPredicate;

ExprEmitter::ExprEmitter(ImplicitLocOpBuilder &builder)
    : ExprEmitter(builder, [&builder](const Atom &size) -> Value {
        if (isa<TensorType>(size.value.getType()))
          return tensor::DimOp::create(builder, size.value, size.dim);
        return memref::DimOp::create(builder, size.value, size.dim);
      }) {}

Value ExprEmitter::ifVisible(Value value) const {
  if (!value)
    return value;
  for (Block *block = builder.getInsertionBlock(); block;) {
    if (block == value.getParentBlock())
      return value;
    Operation *parent = block->getParentOp();
    block = parent ? parent->getBlock() : nullptr;
  }
  return {};
}

Value ExprEmitter::emit(Expr expr) {
  const Polynomial *polynomial = expr.getPolynomial();
  if (!polynomial)
    return arith::ConstantIndexOp::create(builder, expr.getStatic());
  if (Value known = ifVisible(emitted.lookup(polynomial)))
    return known;
  constexpr size_t kLongSum = 8;
  Value sum;
  for (const Term &term : polynomial->terms) {
    if (polynomial->terms.size() > kLongSum) {
      sum = addSharedTerm(sum, term);
      continue;
    }
    Value value = emitTerm(term);
    sum = sum ? builder.createOrFold<arith::AddIOp>(sum, value) : value;
  }
  return emitted[polynomial] = sum;
}

Value ExprEmitter::addSharedTerm(Value sum, const Term &term) {
  auto key =
      std::tuple(sum.getAsOpaquePointer(), term.coefficient, term.factors);
  if (Value known = ifVisible(partialSums[key]))
    return known;
  SmallVector<Value> needed = llvm::map_to_vector(
      term.factors, [&](const Atom *factor) { return emitAtom(*factor); });
  if (sum)
    needed.push_back(sum);
  OpBuilder::InsertionGuard guard(builder);
  for (Block *block = builder.getInsertionBlock();
       isa_and_present<scf::IfOp>(block->getParentOp()) &&
       llvm::none_of(needed,
                     [&](Value x) { return x.getParentBlock() == block; });
       block = builder.getInsertionBlock())
    builder.setInsertionPoint(block->getParentOp());
  Value value = emitTerm(term);
  return partialSums[key] =
             sum ? builder.createOrFold<arith::AddIOp>(sum, value) : value;
}

OpFoldResult ExprEmitter::emitFolded(Expr expr) {
  if (ShapedType::isStatic(expr.getStatic()))
    return builder.getIndexAttr(expr.getStatic());
  return getAsOpFoldResult(emit(expr));
}

SmallVector<OpFoldResult> ExprEmitter::emitFolded(ArrayRef<Expr> exprs) {
  return llvm::map_to_vector(exprs, [&](Expr e) { return emitFolded(e); });
}

Value ExprEmitter::emitCondition(Expr condition) {
  if (condition.isConstant())
    return arith::ConstantIntOp::create(builder, isProved(condition), 1);
  const Atom *atom = condition.getAtom();
  if (atom && atom->isCondition())
    return emitAtom(*atom);
  Value number = emit(condition);
  return arith::CmpIOp::create(builder, CmpIPredicate::ne, number, emit(0));
}

Value ExprEmitter::emitTerm(const Term &term) {
  Value product;
  auto multiply = [&](Value factor) {
    product =
        product ? arith::MulIOp::create(builder, product, factor) : factor;
  };
  for (const Atom *factor : term.factors) {
    Value value = emitAtom(*factor);
    if (factor->isCondition())
      value =
          arith::IndexCastUIOp::create(builder, builder.getIndexType(), value);
    multiply(value);
  }
  if (term.coefficient != 1 || !product)
    multiply(emit(term.coefficient));
  return product;
}

Value ExprEmitter::emitAtom(const Atom &atom) {
  if (Value known = ifVisible(emitted.lookup(&atom)))
    return known;
  Value value = recurse([&] { return computeAtom(atom); });
  return emitted[&atom] = value;
}

/// Unsigned, so that a size that has wrapped around saturates too.
static Value emitSaturatingProduct(ImplicitLocOpBuilder &b, Value x, Value y) {
  auto widen = [&](Value index) -> Value {
    return arith::IndexCastOp::create(b, b.getI64Type(), index);
  };
  x = widen(x);
  y = widen(y);
  Value zero = arith::ConstantIntOp::create(b, 0, 64);
  Value limit = arith::ConstantIntOp::create(b, kMaxInt, 64);
  auto product = arith::MulUIExtendedOp::create(b, x, y);
  Value fits =
      arith::CmpIOp::create(b, CmpIPredicate::eq, product.getHigh(), zero);
  Value low = arith::MinUIOp::create(b, product.getLow(), limit);
  return arith::IndexCastOp::create(
      b, b.getIndexType(), arith::SelectOp::create(b, fits, low, limit));
}

Value ExprEmitter::computeAtom(const Atom &atom) {
  if (atom.isLeaf())
    return atom.kind == AtomKind::Scalar ? atom.value : emitLeaf(atom);

  ImplicitLocOpBuilder &b = builder;
  ArrayRef<Expr> in = atom.operands;
  const Atom *first = in[0].getAtom();
  if (atom.kind == AtomKind::Equal && first && first->isCondition() &&
      in[1] == 0) {
    Value condition = emitAtom(*first);
    return arith::XOrIOp::create(b, condition, emitCondition(1));
  }
  bool isLogical = atom.kind == AtomKind::And || atom.kind == AtomKind::Or;
  Value x = isLogical || atom.kind == AtomKind::Choose ? emitCondition(in[0])
                                                       : emit(in[0]);
  Value y = isLogical ? emitCondition(in[1]) : emit(in[1]);

  switch (atom.kind) {
  case AtomKind::Equal:
    return arith::CmpIOp::create(b, CmpIPredicate::eq, x, y);
  case AtomKind::Less:
    return arith::CmpIOp::create(b, CmpIPredicate::slt, x, y);
  case AtomKind::And:
    return arith::AndIOp::create(b, x, y);
  case AtomKind::Or:
    return arith::OrIOp::create(b, x, y);
  case AtomKind::Choose:
    return arith::SelectOp::create(b, x, y, emit(in[2]));
  case AtomKind::Min:
    return arith::MinSIOp::create(b, x, y);
  case AtomKind::Max:
    return arith::MaxSIOp::create(b, x, y);
  case AtomKind::Quotient: {
    if (getLeast(in[1]).value_or(0) > 0)
      return arith::DivSIOp::create(b, x, y);
    // Both 0 and -1 can trap as divisors.
    Value negates = emitCondition(isEqual(in[1], Expr(-1)));
    Value traps = arith::OrIOp::create(b, negates,
                                       emitCondition(isEqual(in[1], Expr(0))));
    Value divisor = arith::SelectOp::create(b, traps, emit(1), y);
    Value quotient = arith::DivSIOp::create(b, x, divisor);
    Value negated = arith::SubIOp::create(b, emit(0), x);
    return arith::SelectOp::create(b, negates, negated, quotient);
  }
  case AtomKind::Remainder:
    return arith::RemUIOp::create(b, x, y);
  case AtomKind::SaturatingProduct:
    return emitSaturatingProduct(b, x, y);
  case AtomKind::Sum:
    return arith::AddIOp::create(b, x, y);
  case AtomKind::Product:
    return arith::MulIOp::create(b, x, y);
  default:
    llvm_unreachable("leaves are handled above");
  }
}
