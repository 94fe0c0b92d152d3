//===- Domain.h - Indices that are linear in a nest's loops -----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TOTD_STRUCTURED_DOMAIN_H
#define TENSORDIALECT_LIB_CONVERSION_TOTD_STRUCTURED_DOMAIN_H

#include "Conversion/ToTD/Structured/Nest.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::td {

/// `offset + sum(steps[loop] * loop)`.
struct Linear {
  SmallVector<int64_t> steps;
  Expr offset;

  /// The loops that move it.
  SmallVector<int64_t> getLoops() const;
  Linear operator+(const Linear &other) const;
  Linear operator-(const Linear &other) const { return *this + other * -1; }
  Linear operator*(int64_t factor) const;
  Linear shifted(Expr distance) const { return {steps, offset + distance}; }
  bool operator==(const Linear &) const = default;
};

/// Some of the points of a nest, as loops of their own.
struct Domain {
  explicit Domain(const Exprs &extents);

  /// Makes `loop` the inner one of two, with so many points. The outer one is
  /// the last of `extents`.
  Domain split(int64_t loop, int64_t inner) const;
  Domain restrict(int64_t loop, int64_t first, int64_t count) const;

  Exprs getExtents(ArrayRef<int64_t> loops) const;
  /// The least value and the greatest, if there is a point.
  std::pair<Expr, Expr> getBounds(const Linear &index) const;
  /// The loops of `index` from the outermost on, if together they count like
  /// one loop, each forwards or backwards.
  std::optional<SmallVector<int64_t>> findNesting(const Linear &index) const;

  Exprs extents;
  /// For each loop of the nest.
  SmallVector<Linear> coordinates;
  /// The loops that are the dimensions of a result, and those that it reduces.
  SmallVector<int64_t> kept, reduced;
};

/// What would make an index linear, or decide a branch.
struct Refinement {
  /// With a split, `number` is the inner extent. With a cut, it is where the
  /// second part starts.
  enum class Kind : uint8_t { Split, Cut } kind;
  int64_t loop, number;
};

/// What the values of a nest are within a domain.
class Forms {
public:
  Forms(Nest &nest, const Domain &domain) : nest(nest), domain(domain) {}

  std::optional<Linear> get(Value integer);
  SmallVector<std::optional<Linear>> getAll(ValueRange integers) {
    return llvm::map_to_vector(integers, [&](Value x) { return get(x); });
  }
  /// The truth of a condition, if that is the same at all points.
  std::optional<bool> decide(Value condition);
  /// Looks through the selects and the branches that are decided.
  Value resolve(Value value);
  /// The loops along which `value` may change.
  llvm::SmallBitVector getLoops(Value value);

  /// The first of each kind that would have helped `get` or `decide`.
  std::optional<Refinement> wantedSplit, wantedCut;

private:
  Linear getUniform(Expr number) const;
  std::optional<Linear> compute(Operation *op);
  std::optional<Linear> computeDivision(Operation *op, const Linear &x,
                                        Expr divisor);
  std::optional<Linear> divideDown(const Linear &x, Expr divisor);
  std::optional<bool> compare(arith::CmpIOp op);
  std::optional<bool> computeCondition(Operation *op);
  std::optional<bool> isNegative(const Linear &x);
  /// Where the two are equal, either answer will do.
  std::optional<bool> isLesser(const Linear &x, const Linear &y);

  Nest &nest;
  const Domain &domain;
  DenseMap<Value, std::optional<Linear>> forms;
  DenseMap<Value, std::optional<bool>> truths;
  DenseMap<Value, llvm::SmallBitVector> loops;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TOTD_STRUCTURED_DOMAIN_H
