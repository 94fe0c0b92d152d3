//===- Accumulation.h - Reductions and scans, in any order ------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_SCHEDULE_ACCUMULATION_H
#define TENSORDIALECT_LIB_CONVERSION_SCHEDULE_ACCUMULATION_H

#include "Conversion/Schedule/LoopNest.h"

namespace mlir::td {

/// A linalg op that combines a term of each point into its first output, with
/// an operation for which the order does not matter. If it has more outputs,
/// which depend on the total so far, it is a scan.
///
/// The totals here are values of the sum's type, and not raw elements.
class Accumulation {
public:
  static bool matches(linalg::LinalgOp op);
  /// The fill whose value the op starts from, if nothing else needs it done.
  static Operation *findFill(linalg::LinalgOp op);

  Accumulation(linalg::LinalgOp op, Host &host);

  bool isScan() const { return nest.outputs.size() > 1; }
  /// Whether the inputs are contiguous along a parallel loop, and not along the
  /// last reduction.
  bool isAcrossRows() const;
  int64_t getTotalBytes() const;
  /// Whether a term needs no branch and no load of its own.
  bool hasPlainTerms() const { return term.isVectorizable(); }
  /// The same of a scan's other outputs too.
  bool isVectorizable() const { return whole.isVectorizable(); }
  Type getTotalType() const { return sumType; }

  /// With `lanes` other than 0, these two give vectors.
  Int getIdentity(Code &code, int64_t lanes = 0) const;
  Int getTerm(Kernel &kernel, ArrayRef<Int> rawInputs, int64_t lanes = 0) const;
  Int combine(Code &code, Int a, Int b) const;

  /// Totals, in scratch memory.
  Int load(Code &code, Ptr place, bool isVolatile = false) const;
  void store(Code &code, Ptr place, Int total) const;

  /// Both take the coordinates of the parallel loops.
  Int getStart(Kernel &kernel, Ints coordinates) const;
  void storeTotal(Kernel &kernel, Ints coordinates, Int total) const;

  /// For a scan: the raw elements of the other outputs, given the total before.
  Ints finish(Kernel &kernel, ArrayRef<Int> rawInputs, Int before,
              int64_t lanes = 0) const;
  /// Does one point, in order, and returns the next total. It stores a scan's
  /// outputs if `finishes` is set.
  Int step(Kernel &kernel, ArrayRef<Int> coordinates, Int before,
           bool finishes) const;

  /// Its inputs are those of the whole op, without the total.
  LoopNest nest;

private:
  Ints pick(const Body &body, ArrayRef<Int> rawInputs, Int total = {}) const;
  Int widen(Code &code, Value value) const;

  Operation *combiner;
  Body term, whole;
  SmallVector<Value> inputs;
  Type element, sumType;
  /// The raw value of the fill, on the host.
  std::optional<Int> start;
  bool isTotalRead = true;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_SCHEDULE_ACCUMULATION_H
