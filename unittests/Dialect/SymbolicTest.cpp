//===- SymbolicTest.cpp - Symbolic answers against concrete ones ----------===//

#include "TensorDialect/Symbolic/Expr.h"

#include <gtest/gtest.h>

#include <random>

using namespace mlir;
using namespace mlir::td;
using Ints = std::vector<int64_t>;

/// A leaf's dimension is its place in `values`.
static int64_t evaluate(Expr expr, const Ints &values);

static int64_t evaluate(const Atom &atom, const Ints &values) {
  if (atom.isLeaf())
    return values[atom.dim];
  int64_t a = evaluate(atom.operands[0], values);
  int64_t b = evaluate(atom.operands[1], values);
  switch (atom.kind) {
  case AtomKind::Equal:
    return a == b;
  case AtomKind::Less:
    return a < b;
  case AtomKind::And:
    return a & b;
  case AtomKind::Or:
    return a | b;
  case AtomKind::Choose:
    return a != 0 ? b : evaluate(atom.operands[2], values);
  case AtomKind::Min:
    return std::min(a, b);
  case AtomKind::Max:
    return std::max(a, b);
  case AtomKind::Quotient:
    return divide(a, b);
  case AtomKind::Remainder:
    return a & (b - 1);
  case AtomKind::SaturatingProduct:
    return saturatingProduct(a, b);
  default:
    return atom.kind == AtomKind::Sum ? a + b : a * b;
  }
}

static int64_t evaluate(Expr expr, const Ints &values) {
  int64_t sum = 0;
  for (const Term &term : getTerms(expr)) {
    int64_t product = term.coefficient;
    for (const Atom *factor : term.factors)
      product *= evaluate(*factor, values);
    sum += product;
  }
  return sum;
}

namespace {
struct Symbolic : testing::Test {
  Expr size(unsigned index) {
    return context.getLeaf(AtomKind::Size, {}, index);
  }
  Expr scalar(unsigned index) {
    return context.getLeaf(AtomKind::Scalar, {}, index);
  }
  int64_t pick(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  }

  ExprContext context;
  std::mt19937 random;
};
} // namespace

template <typename Int>
static Int combine(int64_t operation, Int a, Int b, Int c) {
  switch (operation) {
  case 0:
    return a + b;
  case 1:
    return a - b;
  case 2:
    return a * b;
  case 3:
    return minimum(a, b);
  case 4:
    return maximum(a, b);
  case 5:
    return divide(a, b);
  case 6:
    return choose(isLess(a, b), c, a);
  case 7:
    return either(isEqual(a, b), negate(isLess(c, a)));
  default:
    return both(isLess(a, c), negate(isEqual(b, c)));
  }
}

TEST_F(Symbolic, SimplificationKeepsValues) {
  for (int round = 0; round < 20'000; ++round) {
    Ints values = {pick(0, 3), pick(0, 3), pick(-3, 3), pick(-3, 3),
                   pick(0, 2)};
    Exprs exprs = {size(0), size(1), scalar(2), values[3], values[4]};
    for (int step = 0; step < 4; ++step) {
      int64_t last = std::ssize(values) - 1, operation = pick(0, 8);
      int64_t a = pick(0, last), b = pick(0, last), c = pick(0, last);
      values.push_back(combine(operation, values[a], values[b], values[c]));
      exprs.push_back(combine(operation, exprs[a], exprs[b], exprs[c]));
      ASSERT_EQ(evaluate(exprs.back(), values), values.back()) << round;
    }
  }
}

/// Whether `view` is what the rule gives on plain numbers.
static bool holdsFor(const Ints &values, const SymbolicLayout &source,
                     const ReshapeView<Expr> &view) {
  auto all = [&](const Exprs &list) {
    Ints numbers;
    for (Expr expr : list)
      numbers.push_back(evaluate(expr, values));
    return numbers;
  };
  StridedLayout<int64_t> found{all(view.layout.sizes),
                               all(view.layout.strides)};
  auto expected =
      StridedLayout<int64_t>{all(source.sizes), all(source.strides)}.reshaped(
          found.sizes);
  return evaluate(view.exists, values) == expected.exists &&
         (!expected.exists || expected.layout.hasStridesOf(found));
}

TEST_F(Symbolic, ViewRuleHoldsForEverySize) {
  int proved = 0, open = 0;
  for (int round = 0; round < 3000; ++round) {
    Exprs factors = {size(0), size(1), pick(1, 2), pick(1, 3)};
    Ints order = {0, 1, 2, 3};
    std::ranges::shuffle(factors, random);
    std::ranges::shuffle(order, random);
    SymbolicLayout source = SymbolicLayout::dense(factors, order);
    if (pick(0, 3) == 0)
      source.strides[pick(0, 3)] = scalar(2);
    if (pick(0, 3) == 0)
      std::ranges::shuffle(factors, random);
    Exprs target = {1};
    for (Expr factor : factors) {
      if (pick(0, 1) == 0)
        target.emplace_back(1);
      target.back() = target.back() * factor;
    }
    ReshapeView<Expr> view = source.reshaped(target);
    ++(isProved(view.exists) ? proved : open);
    for (int sample = 0; sample < 12; ++sample)
      ASSERT_TRUE(holdsFor({pick(1, 3), pick(1, 3), pick(0, 4)}, source, view))
          << round;
  }
  EXPECT_GT(proved, 300);
  EXPECT_GT(open, 300);
}

TEST_F(Symbolic, ViewRuleHoldsWhereTheCountsAgreeOnlyAtRunTime) {
  auto drawShape = [&] {
    Exprs choices = {size(0), size(1), size(2), 1, 2, 2, 4}, shape;
    for (int64_t rank = pick(1, 4); std::ssize(shape) < rank;)
      shape.push_back(choices[pick(0, 6)]);
    return shape;
  };
  int proved = 0;
  for (int round = 0; round < 30'000; ++round) {
    SymbolicLayout source = SymbolicLayout::rowMajor(drawShape());
    // Each such step ends a run.
    for (size_t end = 1; end <= source.rank(); ++end)
      if (pick(0, 1) == 0)
        for (size_t dim = 0; dim < end; ++dim)
          source.strides[dim] = source.strides[dim] * 3;
    Exprs target = drawShape();
    ReshapeView<Expr> view = source.reshaped(target);
    for (int sample = 0; sample < 27; ++sample) {
      Ints values = {1 << sample % 3, 1 << sample / 3 % 3, 1 << sample / 9};
      if (evaluate(source.numElements() - productOf(target), values) != 0)
        continue;
      proved += isProved(view.exists);
      ASSERT_TRUE(holdsFor(values, source, view)) << round;
    }
  }
  EXPECT_GT(proved, 3000);
}

TEST_F(Symbolic, ProvesViewsOfDynamicShapes) {
  Expr a = size(0), b = size(1), c = size(2);
  SymbolicLayout turned =
      SymbolicLayout::rowMajor({a, b, c}).permuted({{2, 0, 1}});
  EXPECT_TRUE(isProved(turned.reshaped({c, a * b}).exists));
  EXPECT_FALSE(turned.reshaped({c * a, b}).exists.isConstant());
}
