//===- Polynomial.cpp - Sums and products in canonical form ---------------===//

#include "TensorDialect/Symbolic/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::td;

// Larger results are left unexpanded, so that every operation takes bounded
// time however long the program is.
static constexpr size_t kMaxTerms = 24;
static constexpr size_t kMaxFactors = 64;

static bool isBefore(const Atom *a, const Atom *b) { return a->id < b->id; }

/// Orders terms by falling degree, so that the constant comes last.
static bool isTermBefore(const Term &a, const Term &b) {
  if (a.factors.size() != b.factors.size())
    return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, isBefore);
}

static ExprContext &contextOf(Expr a, Expr b) {
  return *(a.isConstant() ? b : a).getPolynomial()->context;
}

/// Adds up like terms. Fails if a coefficient overflows, since signs would then
/// prove nothing, or if the sum is too large.
static std::optional<Expr> collect(ExprContext &context,
                                   SmallVectorImpl<Term> &terms) {
  llvm::sort(terms, isTermBefore);
  SmallVector<Term, 4> sum;
  for (Term &term : terms) {
    if (term.factors.size() > kMaxFactors)
      return std::nullopt;
    if (sum.empty() || sum.back().factors != term.factors)
      sum.push_back(std::move(term));
    else if (llvm::AddOverflow(sum.back().coefficient, term.coefficient,
                               sum.back().coefficient))
      return std::nullopt;
  }
  llvm::erase_if(sum, [](const Term &term) { return term.coefficient == 0; });
  if (sum.size() > kMaxTerms)
    return std::nullopt;
  return context.getPolynomial(sum);
}

static std::optional<Expr> expandProduct(Expr a, Expr b) {
  SmallVector<Term, 4> terms;
  for (const Term &x : getTerms(a)) {
    for (const Term &y : getTerms(b)) {
      Term &product = terms.emplace_back();
      if (llvm::MulOverflow(x.coefficient, y.coefficient, product.coefficient))
        return std::nullopt;
      std::ranges::merge(x.factors, y.factors,
                         std::back_inserter(product.factors), isBefore);
    }
  }
  return collect(contextOf(a, b), terms);
}

static Expr getUnexpanded(AtomKind kind, Expr a, Expr b) {
  std::optional<int64_t> least;
  if (getLeast(a).value_or(-1) >= 0 && getLeast(b).value_or(-1) >= 0)
    least = 0;
  return contextOf(a, b).getAtom(kind, {a, b}, least);
}

static uint64_t bitsOf(Expr constant) { return constant.getStatic(); }

SmallVector<Term, 2> td::getTerms(Expr a) {
  if (const Polynomial *polynomial = a.getPolynomial())
    return SmallVector<Term, 2>(ArrayRef(polynomial->terms));
  if (a == 0)
    return {};
  return {Term{a.getStatic(), {}}};
}

Expr td::operator+(Expr a, Expr b) {
  if (a.isConstant() && b.isConstant())
    return static_cast<int64_t>(bitsOf(a) + bitsOf(b));
  if (a == 0 || b == 0)
    return a == 0 ? b : a;
  SmallVector<Term, 2> terms = getTerms(a);
  terms.append(getTerms(b));
  std::optional<Expr> sum = collect(contextOf(a, b), terms);
  return sum ? *sum : getUnexpanded(AtomKind::Sum, a, b);
}

Expr td::operator-(Expr a, Expr b) { return a == b ? Expr(0) : a + b * -1; }

Expr td::operator*(Expr a, Expr b) {
  if (a.isConstant() && b.isConstant())
    return static_cast<int64_t>(bitsOf(a) * bitsOf(b));
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  std::optional<Expr> product = expandProduct(a, b);
  return product ? *product : getUnexpanded(AtomKind::Product, a, b);
}

std::optional<Expr> td::divideExactly(Expr a, Expr b) {
  if (a == b && b != 0)
    return Expr(1);
  SmallVector<Term, 2> divisors = getTerms(b), terms = getTerms(a);
  if (divisors.size() != 1 || divisors.front().coefficient < 1)
    return std::nullopt;
  const Term &divisor = divisors.front();
  for (Term &term : terms) {
    if (term.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(term.factors, divisor.factors, isBefore))
      return std::nullopt;
    Term quotient{term.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(term.factors, divisor.factors,
                                std::back_inserter(quotient.factors), isBefore);
    term = std::move(quotient);
  }
  if (a.isConstant())
    return terms.empty() ? 0 : terms.front().coefficient;
  return collect(contextOf(a, b), terms);
}

std::optional<int64_t> td::getLeast(Expr a) {
  if (a.isConstant())
    return a.getConstant();
  int64_t sum = 0;
  for (const Term &term : a.getPolynomial()->terms) {
    int64_t least = term.coefficient;
    for (const Atom *factor : term.factors) {
      if (term.coefficient < 0 || !factor->least ||
          (*factor->least < 0 && term.factors.size() > 1) ||
          llvm::MulOverflow(least, *factor->least, least))
        return std::nullopt;
    }
    if (llvm::AddOverflow(sum, least, sum))
      return std::nullopt;
  }
  return sum;
}
