//===- Rules.h - How each op is lowered -------------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_RULES_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_RULES_H

#include "Conversion/TDToLinalg/Fusion/FusedKernels.h"

namespace mlir::td {

/// Allocates for the result of `op`, and stores each of its elements.
Value storeElements(FusionContext &context, Operation *op, Operation *scan,
                    const SymbolicLayout &layout);

struct LoweringRule {
  /// The element at `point`, from the operands'. Null for an op that is always
  /// stored.
  Value (*evaluate)(FusedBody &body, Operation *op,
                    const Point &point) = nullptr;
  /// Returns storage that holds the result of `op` in the row-major `layout`. A
  /// scan's rule also stores the pointwise `op` that its kernel ends in;
  /// otherwise `scan` is null.
  Value (*store)(FusionContext &context, Operation *op, Operation *scan,
                 const SymbolicLayout &layout) = storeElements;
  /// For an op without a shape function: what it requires, given its result's
  /// `sizes`.
  void (*check)(Operation *op, const Exprs &sizes, LayoutAnalysis &analysis,
                Checks &checks) = nullptr;
  /// Emits the kernels that `evaluate` needs before it, and returns their
  /// results.
  SmallVector<Strided, 0> (*prepare)(FusionContext &context,
                                     Operation *op) = nullptr;
};

/// Each family of ops adds its own, as a dialect populates its patterns.
class LoweringRules {
public:
  template <typename... OpTs>
  void add(LoweringRule rule) {
    ((byOp[TypeID::get<OpTs>()] = rule), ...);
  }
  /// For all other ops that `matches`, such as those of an interface.
  void add(bool (*matches)(Operation *), LoweringRule rule) {
    byTest.emplace_back(matches, rule);
  }

  const LoweringRule &get(Operation *op) const;
  /// What a fusible op that is no `MoveOp` requires of its operands.
  Checks check(Operation *op, LayoutAnalysis &analysis) const;

private:
  DenseMap<TypeID, LoweringRule> byOp;
  SmallVector<std::pair<bool (*)(Operation *), LoweringRule>> byTest;
  LoweringRule otherwise;
};

void requireSameSizes(Checks &checks, const Exprs &a, const Exprs &b);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_RULES_H
