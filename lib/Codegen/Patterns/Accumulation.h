//===- Accumulation.h - Reductions and scans, in any order ------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_PATTERNS_ACCUMULATION_H
#define TENSORDIALECT_LIB_CODEGEN_PATTERNS_ACCUMULATION_H

#include "Codegen/Loops/LoopNest.h"
#include "Codegen/Patterns/Combiner.h"

namespace mlir::td {

/// A `tdk.reduce` or a `tdk.scan`, for its schedules. The totals here are
/// values of the sum's type, and not raw elements.
class Accumulation : public Combiner {
public:
  /// A reduction's totals have the `form`.
  Accumulation(LoopOp op, HostBuilder &host, Form form);

  bool isScan() const { return nest.outputs.size() > 1; }
  /// Whether its memory is contiguous along a parallel loop, and not along the
  /// last reduction.
  bool isAcrossRows() const { return isAcross; }
  /// Whether a term needs no branch and no load of its own.
  bool hasPlainTerms() const { return term.isVectorizable(); }
  /// The same of a scan's other outputs too.
  bool isVectorizable() const { return whole.isVectorizable(); }

  const Payload &getTermBody() const { return term; }
  Value getTermValue() const { return term.getResults().front(); }
  /// What gives a scan's other outputs, with the term as an input.
  Payload getRestBody() const;
  /// Null for a value that is none of the nest's inputs.
  const Operand *findInput(Value value) const;
  /// With `lanes` other than 0, it gives a vector.
  Val getTerm(KernelBuilder &kernel, ArrayRef<Val> rawInputs,
              int64_t lanes = 0) const;

  /// Both take the coordinates of the parallel loops.
  Val getStart(KernelBuilder &kernel, Vals coordinates) const;
  void storeTotal(KernelBuilder &kernel, Vals coordinates, Val total) const;

  /// For a scan: the raw elements of the other outputs, given the total before.
  Vals finish(KernelBuilder &kernel, ArrayRef<Val> rawInputs, Val before,
              int64_t lanes = 0) const;
  /// Does one point, in order, and returns the next total. It stores a scan's
  /// outputs if `finishes` is set.
  Val step(KernelBuilder &kernel, ArrayRef<Val> coordinates, Val before,
           bool finishes) const;

  /// Its inputs are those of the whole op, without the total.
  LoopNest nest;
  LoopOp op;

private:
  Vals pick(const Payload &body, ArrayRef<Val> rawInputs, Val total = {}) const;

  Payload term, whole;
  SmallVector<Value> inputs;
  /// The raw value that the totals start from, on the host.
  std::optional<Val> start;
  bool isTotalRead = true, isAcross = false;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_PATTERNS_ACCUMULATION_H
