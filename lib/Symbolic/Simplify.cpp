//===- Simplify.cpp - Conditions, extrema and quotients -------------------===//
//
// Each operation folds what it can prove, and makes an atom of the rest.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Symbolic/Expr.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir;
using namespace mlir::td;

static Expr makeAtom(AtomKind kind, ArrayRef<Expr> operands,
                     std::optional<int64_t> least = 0) {
  const Expr *symbolic = llvm::find_if_not(
      operands, [](Expr operand) { return operand.isConstant(); });
  return symbolic->getPolynomial()->context->getAtom(kind, operands, least);
}

static bool areConstant(Expr a, Expr b) {
  return a.isConstant() && b.isConstant();
}

/// Whether `a > b` is certain, or with `orEqual`, `a >= b`.
static bool exceeds(Expr a, Expr b, bool orEqual = false) {
  // Subtracting an extreme constant would overflow.
  int64_t bound = b.getConstant().value_or(0);
  std::optional<int64_t> least = getLeast(b.isConstant() ? a : a - b);
  return least && (*least > bound || (orEqual && *least == bound));
}

/// Whether a polynomial cannot be zero, because a number divides all its
/// coefficients except the constant one.
static bool isNeverZero(Expr a) {
  uint64_t divisor = 0, constant = 0;
  for (const Term &term : getTerms(a)) {
    uint64_t magnitude = llvm::AbsoluteValue(term.coefficient);
    if (term.factors.empty())
      constant = magnitude;
    else
      divisor = std::gcd(divisor, magnitude);
  }
  return divisor == 0 ? constant != 0 : constant % divisor != 0;
}

Expr td::isEqual(Expr a, Expr b) {
  if (a == b)
    return 1;
  if (areConstant(a, b) || exceeds(a, b) || exceeds(b, a) || isNeverZero(a - b))
    return 0;
  if (a.isConstant())
    std::swap(a, b);
  return makeAtom(AtomKind::Equal, {a, b});
}

Expr td::isLess(Expr a, Expr b) {
  if (areConstant(a, b))
    return isLess(a.getStatic(), b.getStatic());
  if (exceeds(b, a))
    return 1;
  if (exceeds(a, b, /*orEqual=*/true) || a == kMaxInt)
    return 0;
  return makeAtom(AtomKind::Less, {a, b});
}

Expr td::both(Expr a, Expr b) {
  if (isRefuted(a) || isProved(b) || a == b)
    return a;
  if (isRefuted(b) || isProved(a))
    return b;
  return makeAtom(AtomKind::And, {a, b});
}

Expr td::either(Expr a, Expr b) {
  if (isProved(a) || isRefuted(b) || a == b)
    return a;
  if (isProved(b) || isRefuted(a))
    return b;
  return makeAtom(AtomKind::Or, {a, b});
}

Expr td::negate(Expr condition) { return isEqual(condition, Expr(0)); }

static std::optional<int64_t> leastOfEither(Expr a, Expr b) {
  // An unknown bound compares below every known one.
  return std::min(getLeast(a), getLeast(b));
}

Expr td::minimum(Expr a, Expr b) {
  if (isRefuted(isLess(b, a)))
    return a;
  if (isRefuted(isLess(a, b)))
    return b;
  return makeAtom(AtomKind::Min, {a, b}, leastOfEither(a, b));
}

/// Whether `a` is a size plus a constant so low that no size makes up for it,
/// as in a slice bound that stands for minus infinity.
static bool isBelowAnySize(Expr a, Expr b) {
  SmallVector<Term, 2> terms = getTerms(a);
  return b.isConstant() && b.getStatic() >= -1 && terms.size() == 2 &&
         terms.back().factors.empty() && terms.back().coefficient <= -kMaxInt &&
         terms.front().coefficient > 0;
}

Expr td::maximum(Expr a, Expr b) {
  if (isRefuted(isLess(a, b)))
    return a;
  if (isRefuted(isLess(b, a)) || isBelowAnySize(a, b))
    return b;
  return makeAtom(AtomKind::Max, {a, b}, std::max(getLeast(a), getLeast(b)));
}

Expr td::choose(Expr condition, Expr ifTrue, Expr ifFalse) {
  if (isProved(condition) || ifTrue == ifFalse)
    return ifTrue;
  if (isRefuted(condition))
    return ifFalse;
  return makeAtom(AtomKind::Choose, {condition, ifTrue, ifFalse},
                  leastOfEither(ifTrue, ifFalse));
}

Expr td::divide(Expr a, Expr b) {
  if (areConstant(a, b))
    return divide(a.getStatic(), b.getStatic());
  if (getLeast(b).value_or(0) > 0)
    if (std::optional<Expr> quotient = divideExactly(a, b))
      return *quotient;
  std::optional<int64_t> least;
  if (leastOfEither(a, b).value_or(-1) >= 0)
    least = 0;
  return makeAtom(AtomKind::Quotient, {a, b}, least);
}

Expr td::saturatingProduct(Expr a, Expr b) {
  if (areConstant(a, b))
    return saturatingProduct(a.getStatic(), b.getStatic());
  if (a == 0 || b == 0)
    return 0;
  if ((a == 1 || b == 1) && leastOfEither(a, b).value_or(-1) >= 0)
    return a * b;
  return makeAtom(AtomKind::SaturatingProduct, {a, b});
}

Expr td::isMultipleOf(Expr a, int64_t unit) {
  if (a.isConstant())
    return a.getStatic() % unit == 0;
  SmallVector<Term, 2> terms = getTerms(a);
  llvm::erase_if(terms, [&](Term &t) { return t.coefficient % unit == 0; });
  Expr rest = a.getPolynomial()->context->getPolynomial(terms);
  if (rest.isConstant())
    return rest == 0;
  return isEqual(makeAtom(AtomKind::Remainder, {rest, unit}), Expr(0));
}
