//===- Expr.h - Symbolic integers -------------------------------*- C++ -*-===//
//
// Sizes, strides and the conditions on them, as polynomials in canonical form.
// What is not polynomial (a minimum, a quotient, a value of the program) is an
// atom. Expressions are uniqued, so `==` says that two are equal for all
// inputs.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_SYMBOLIC_EXPR_H
#define TENSORDIALECT_SYMBOLIC_EXPR_H

#include "TensorDialect/Support/StridedLayout.h"
#include "mlir/IR/OpDefinition.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringMap.h"

#include <optional>

namespace mlir::td {

class ExprContext;
struct Atom;
struct Polynomial;

/// A 64-bit integer that wraps on overflow. A constant needs no context.
class Expr {
public:
  Expr(int64_t constant = 0) : constant(constant) {}
  explicit Expr(const Polynomial &polynomial) : polynomial(&polynomial) {}

  std::optional<int64_t> getConstant() const {
    return polynomial ? std::nullopt : std::optional(constant);
  }
  bool isConstant() const { return polynomial == nullptr; }
  /// The constant, or ShapedType::kDynamic.
  int64_t getStatic() const;
  /// Null for a constant.
  const Polynomial *getPolynomial() const { return polynomial; }
  /// The atom that this expression consists of, if it is just one.
  const Atom *getAtom() const;

  bool operator==(const Expr &) const = default;

private:
  const Polynomial *polynomial = nullptr;
  int64_t constant = 0;
};

using Exprs = std::vector<Expr>;
using SymbolicLayout = StridedLayout<Expr>;

enum class AtomKind : uint8_t {
  // Leaves: an index value, or a property of a tensor or buffer.
  Scalar,
  Size,
  Stride,
  Offset,
  Address,
  // Conditions.
  Equal,
  Less,
  And,
  Or,
  // Arithmetic. Sum and Product hold what is too large to expand.
  Choose,
  Min,
  Max,
  Quotient,
  Remainder,
  SaturatingProduct,
  Sum,
  Product,
};

struct Atom {
  AtomKind kind;
  unsigned id;
  /// The value and dimension of a leaf.
  Value value;
  unsigned dim;
  SmallVector<Expr, 3> operands;
  /// The least value that the atom can take, if that is known.
  std::optional<int64_t> least;

  bool isLeaf() const { return kind <= AtomKind::Address; }
  bool isCondition() const {
    return kind >= AtomKind::Equal && kind <= AtomKind::Or;
  }
};

/// A coefficient times atoms, which are ordered by id.
struct Term {
  int64_t coefficient;
  SmallVector<const Atom *, 2> factors;
};

/// A sum of terms with distinct factors, in a canonical order.
struct Polynomial {
  ExprContext *context;
  SmallVector<Term, 1> terms;
};

/// Marks an op whose `index` result is never negative.
template <typename OpT>
struct GivesSize : OpTrait::TraitBase<OpT, GivesSize> {}; // NOLINT(*-crtp-*)

/// Owns and uniques expressions.
class ExprContext {
public:
  ExprContext() = default;
  ExprContext(const ExprContext &) = delete;
  ExprContext &operator=(const ExprContext &) = delete;

  Expr getLeaf(AtomKind kind, Value value, unsigned dim = 0);
  /// The size of a dimension, as far as the type of `shaped` tells.
  Expr getSize(Value shaped, unsigned dim);
  Exprs getSizes(Value shaped);

  /// Reads an index value back into an expression, through its arithmetic.
  /// `sizeOf` says what the `dim` ops that it meets stand for.
  Expr import(OpFoldResult index, function_ref<Expr(Value, unsigned)> sizeOf);
  Expr import(OpFoldResult index);

  /// These two take their arguments as they are, and simplify nothing.
  Expr getAtom(AtomKind kind, ArrayRef<Expr> operands,
               std::optional<int64_t> least = std::nullopt);
  Expr getPolynomial(ArrayRef<Term> terms);

private:
  Expr intern(Atom atom);

  llvm::StringMap<Atom> atoms;
  llvm::StringMap<Polynomial> polynomials;
  DenseMap<Value, Expr> imported;
  unsigned importDepth = 0;
};

Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);

// The operations of Integers.h, simplified where that is sound.
inline bool isProved(Expr condition) { return condition == Expr(1); }
inline bool isRefuted(Expr condition) { return condition == Expr(0); }
Expr isEqual(Expr a, Expr b);
Expr isLess(Expr a, Expr b);
Expr both(Expr a, Expr b);
Expr either(Expr a, Expr b);
Expr negate(Expr condition);
Expr minimum(Expr a, Expr b);
Expr maximum(Expr a, Expr b);
Expr choose(Expr condition, Expr ifTrue, Expr ifFalse);
Expr divide(Expr a, Expr b);
Expr saturatingProduct(Expr a, Expr b);

inline Expr isAtMost(Expr a, Expr b) { return negate(isLess(b, a)); }
/// For `a >= 0` and `b > 0`.
inline Expr divideUp(Expr a, Expr b) { return divide(a + b - 1, b); }
/// `unit` is a power of two, so that the answer survives wrapping.
Expr isMultipleOf(Expr a, int64_t unit);

/// The quotient, if `b` is a single term that divides every term of `a`.
std::optional<Expr> divideExactly(Expr a, Expr b);
/// The least value of `a`, if that is known.
std::optional<int64_t> getLeast(Expr a);
/// The terms of `a`; none for zero.
SmallVector<Term, 2> getTerms(Expr a);

/// Whether `test` holds for one of the leaves of `a`.
bool hasLeaf(Expr a, function_ref<bool(const Atom &)> test);

/// Whether a sum with `a` in it may overflow, which comparisons take no account
/// of. That of a few sizes does not.
bool mayBeHuge(Expr a);

/// Each size as a constant, or ShapedType::kDynamic.
inline SmallVector<int64_t> getStaticSizes(const Exprs &sizes) {
  return llvm::map_to_vector(sizes, [](Expr size) { return size.getStatic(); });
}

/// `list`, with ones before it to make up `length` entries.
inline Exprs padWithOnes(Exprs list, size_t length) {
  list.insert(list.begin(), length - list.size(), Expr(1));
  return list;
}

/// Prints `a`, calling `printValue` for the values of the program in it.
void print(raw_ostream &os, Expr a,
           function_ref<void(raw_ostream &, Value)> printValue);

} // namespace mlir::td

#endif // TENSORDIALECT_SYMBOLIC_EXPR_H
