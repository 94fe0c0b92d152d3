//===- Combiner.h - Totals, and how two of them combine ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_PATTERNS_COMBINER_H
#define TENSORDIALECT_LIB_CODEGEN_PATTERNS_COMBINER_H

#include "Codegen/Loops/Payload.h"

namespace mlir::td {

/// The operation of a reduction. Its methods take scalars, or vectors.
class Combiner {
public:
  /// How a total is held until it is complete.
  enum class Form : uint8_t {
    Element,
    /// Sums and products of floats have more digits than their terms, so that
    /// their order hardly ever shows.
    Wide,
    /// The same, and a float's maximum or minimum is an integer of the same
    /// order. A CPU has no one instruction for those of floats.
    Ordered,
    /// For the sum of `exp(x - max(x))` in `f32`, whose terms are `x`: the
    /// maximum so far, and the sum with respect to that.
    Online
  };

  Combiner(arith::AtomicRMWKind kind, Type element, Form form);

  Type getTotalType() const { return totalType; }
  int64_t getTotalBytes() const;

  /// With `lanes` other than 0, a vector.
  Val getIdentity(CodeBuilder &code, int64_t lanes = 0) const;
  /// The total of one raw element, and the raw element that a total rounds to.
  Val fromElement(CodeBuilder &code, Val raw) const;
  Val toElement(CodeBuilder &code, Val total) const;
  Val combine(CodeBuilder &code, Val a, Val b) const;
  /// Combines the lanes of a vector, whose number is a power of two.
  Val combineLanes(CodeBuilder &code, Val totals) const;

  /// Totals, in scratch memory.
  Val load(CodeBuilder &code, Ptr place, bool isVolatile = false) const;
  void store(CodeBuilder &code, Ptr place, Val total) const;

private:
  arith::AtomicRMWKind kind;
  Type element, totalType;
  Form form;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_PATTERNS_COMBINER_H
