//===- ExprContext.cpp - Uniquing expressions, and reading them from IR ---===//

#include "TensorDialect/Symbolic/Expr.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/ShapedOpInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::td;

/// Index arithmetic deeper than this becomes a leaf, which bounds the stack.
static constexpr unsigned kMaxImportDepth = 48;

static StringRef asKey(ArrayRef<int64_t> words) {
  return {reinterpret_cast<const char *>(words.data()),
          words.size() * sizeof(int64_t)};
}

static int64_t asWord(const void *pointer) {
  return reinterpret_cast<intptr_t>(pointer);
}

static bool isWide(Value value) {
  return value.getType().isIndex() || value.getType().isSignlessInteger(64);
}

/// For sums and products. The symbols follow the dimensions in `operands`.
static std::optional<Expr> evaluate(AffineExpr formula, ArrayRef<Expr> operands,
                                    unsigned numDims) {
  if (auto constant = dyn_cast<AffineConstantExpr>(formula))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(formula))
    return operands[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(formula))
    return operands[numDims + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(formula);
  bool adds = formula.getKind() == AffineExprKind::Add;
  std::optional<Expr> a = evaluate(binary.getLHS(), operands, numDims),
                      b = evaluate(binary.getRHS(), operands, numDims);
  if (!a || !b || (!adds && formula.getKind() != AffineExprKind::Mul))
    return std::nullopt;
  return adds ? *a + *b : *a * *b;
}

bool td::mayBeHuge(Expr a) {
  constexpr int64_t kLarge = int64_t{1} << 40;
  auto isLarge = [](const Term &term) {
    return term.coefficient < -kLarge || term.coefficient > kLarge;
  };
  return llvm::any_of(getTerms(a), isLarge) || hasLeaf(a, [](const Atom &leaf) {
           return leaf.kind == AtomKind::Scalar && !leaf.least;
         });
}

int64_t Expr::getStatic() const {
  return polynomial ? ShapedType::kDynamic : constant;
}

const Atom *Expr::getAtom() const {
  if (!polynomial || polynomial->terms.size() != 1)
    return nullptr;
  const Term &term = polynomial->terms.front();
  bool isPlain = term.coefficient == 1 && term.factors.size() == 1;
  return isPlain ? term.factors.front() : nullptr;
}

Expr ExprContext::intern(Atom atom) {
  SmallVector<int64_t, 9> key = {static_cast<int64_t>(atom.kind),
                                 asWord(atom.value.getAsOpaquePointer()),
                                 atom.dim};
  for (Expr operand : atom.operands)
    key.append({asWord(operand.getPolynomial()), operand.getStatic()});
  atom.id = atoms.size();
  const Atom &unique =
      atoms.try_emplace(asKey(key), std::move(atom)).first->second;
  return getPolynomial(Term{1, {&unique}});
}

Expr ExprContext::getAtom(AtomKind kind, ArrayRef<Expr> operands,
                          std::optional<int64_t> least) {
  return intern({kind, 0, Value(), 0, SmallVector<Expr, 3>(operands), least});
}

Expr ExprContext::getLeaf(AtomKind kind, Value value, unsigned dim) {
  std::optional<int64_t> least;
  Operation *op = value.getDefiningOp();
  if (kind == AtomKind::Size ||
      (kind == AtomKind::Scalar && op && op->hasTrait<GivesSize>()))
    least = 0;
  return intern({kind, 0, value, dim, {}, least});
}

Expr ExprContext::getPolynomial(ArrayRef<Term> terms) {
  if (terms.empty())
    return 0;
  if (terms.size() == 1 && terms.front().factors.empty())
    return terms.front().coefficient;
  SmallVector<int64_t, 16> key;
  for (const Term &term : terms) {
    key.append({term.coefficient, static_cast<int64_t>(term.factors.size())});
    for (const Atom *factor : term.factors)
      key.push_back(factor->id);
  }
  auto [entry, isNew] = polynomials.try_emplace(asKey(key));
  if (isNew)
    entry->second = {this, SmallVector<Term, 1>(terms)};
  return Expr(entry->second);
}

Expr ExprContext::getSize(Value shaped, unsigned dim) {
  int64_t size = cast<ShapedType>(shaped.getType()).getDimSize(dim);
  return ShapedType::isStatic(size) ? Expr(size)
                                    : getLeaf(AtomKind::Size, shaped, dim);
}

Exprs ExprContext::getSizes(Value shaped) {
  Exprs sizes;
  for (int64_t d : llvm::seq(cast<ShapedType>(shaped.getType()).getRank()))
    sizes.push_back(getSize(shaped, d));
  return sizes;
}

Expr ExprContext::import(OpFoldResult index) {
  return import(index,
                [&](Value shaped, unsigned d) { return getSize(shaped, d); });
}

Expr ExprContext::import(OpFoldResult index,
                         function_ref<Expr(Value, unsigned)> sizeOf) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant;
  auto value = cast<Value>(index);
  if (auto known = imported.find(value); known != imported.end())
    return known->second;

  auto operand = [&](Operation *op, unsigned i) {
    return import(op->getOperand(i), sizeOf);
  };
  auto importDim = [&](ShapedDimOpInterface op) -> std::optional<Expr> {
    auto type = cast<ShapedType>(op.getShapedValue().getType());
    std::optional<int64_t> dim = getConstantIntValue(op.getDimension());
    if (!dim || !type.hasRank() || *dim < 0 || *dim >= type.getRank())
      return std::nullopt;
    return sizeOf(op.getShapedValue(), *dim);
  };
  auto importQuotient = [&](Operation *op) -> std::optional<Expr> {
    Expr a = operand(op, 0), b = operand(op, 1);
    if (getLeast(a).value_or(-1) < 0 || getLeast(b).value_or(0) < 1)
      return std::nullopt;
    return divide(a, b);
  };

  auto importUnsignedMaximum = [&](Operation *op) -> std::optional<Expr> {
    Expr a = operand(op, 0), b = operand(op, 1);
    if (getLeast(a).value_or(-1) < 0 || getLeast(b).value_or(-1) < 0)
      return std::nullopt;
    return maximum(a, b);
  };
  auto importMap = [&](affine::AffineApplyOp op) {
    Exprs operands;
    for (unsigned number : llvm::seq(op->getNumOperands()))
      operands.push_back(operand(op, number));
    return evaluate(op.getMap().getResult(0), operands,
                    op.getMap().getNumDims());
  };
  auto importComparison = [&](arith::CmpIOp op) -> std::optional<Expr> {
    using enum arith::CmpIPredicate;
    if (!isWide(op.getLhs()))
      return std::nullopt;
    Expr a = operand(op, 0), b = operand(op, 1);
    // Such as `n < n + 1`, which fails where the sum wraps.
    auto mayWrap = [](Expr x) {
      return !x.isConstant() && !x.getAtom() && mayBeHuge(x);
    };
    if (a != b && (mayWrap(a) || mayWrap(b)) &&
        (isLess(a, b).isConstant() || isLess(b, a).isConstant()))
      return std::nullopt;
    switch (op.getPredicate()) {
    case eq:
      return isEqual(a, b);
    case ne:
      return negate(isEqual(a, b));
    case slt:
      return isLess(a, b);
    case sle:
      return isAtMost(a, b);
    case sgt:
      return isLess(b, a);
    case sge:
      return isAtMost(b, a);
    default:
      return std::nullopt;
    }
  };
  // Only an `index` can be a leaf of an `index`, since it is emitted as one.
  auto unlessForeign = [](Expr expr) -> std::optional<Expr> {
    auto isForeign = [](const Atom &leaf) {
      return leaf.kind == AtomKind::Scalar && !leaf.value.getType().isIndex();
    };
    return hasLeaf(expr, isForeign) ? std::nullopt : std::optional(expr);
  };
  auto importChoice = [&](arith::SelectOp op) -> std::optional<Expr> {
    std::optional<Expr> test = unlessForeign(operand(op, 0));
    if (!test)
      return std::nullopt;
    Expr ifTrue = operand(op, 1), ifFalse = operand(op, 2);
    return choose(test->isConstant() ? *test != 0 : *test, ifTrue, ifFalse);
  };
  // Front ends compute sizes in `i64`.
  auto importCast = [&](Operation *op) {
    return isWide(op->getOperand(0)) ? unlessForeign(operand(op, 0))
                                     : std::nullopt;
  };

  std::optional<Expr> expr;
  if (value.getDefiningOp() && importDepth < kMaxImportDepth &&
      (isWide(value) || value.getDefiningOp<arith::CmpIOp>())) {
    llvm::SaveAndRestore depth(importDepth, importDepth + 1);
    expr = TypeSwitch<Operation *, std::optional<Expr>>(value.getDefiningOp())
               .Case<arith::AddIOp, arith::SubIOp, arith::MulIOp>([&](auto op) {
                 Expr a = operand(op, 0), b = operand(op, 1);
                 if (isa<arith::MulIOp>(op))
                   return a * b;
                 return isa<arith::AddIOp>(op) ? a + b : a - b;
               })
               .Case<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>(
                   importQuotient)
               .Case<arith::MinSIOp, arith::MaxSIOp>([&](auto op) {
                 Expr a = operand(op, 0), b = operand(op, 1);
                 return isa<arith::MinSIOp>(op) ? minimum(a, b) : maximum(a, b);
               })
               .Case<arith::MaxUIOp>(importUnsignedMaximum)
               .Case<affine::AffineApplyOp>(importMap)
               .Case<arith::CmpIOp>(importComparison)
               .Case<arith::SelectOp>(importChoice)
               .Case<arith::IndexCastOp>(importCast)
               .Case<ShapedDimOpInterface>(importDim)
               .Default(std::nullopt);
  }
  return imported[value] = expr ? *expr : getLeaf(AtomKind::Scalar, value);
}
