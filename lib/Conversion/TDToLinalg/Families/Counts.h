//===- Counts.h - Counts and compactions ------------------------*- C++ -*-===//
//
// A count adds up a predicate, and keeps its flags. A compaction stores the
// coordinates of the flags that are set, one column for each dimension. All
// that is selected is then read through those columns.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FAMILIES_COUNTS_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FAMILIES_COUNTS_H

#include "Conversion/TDToLinalg/Fusion/FusedBody.h"

namespace mlir::td {

class SelectionLowering {
public:
  explicit SelectionLowering(FusionContext &context) : context(context) {}

  /// Starts counting. `groupSize` counts come before the next `endGroup`.
  void count(CountingOp op, int64_t groupSize);
  /// Has the host read the counts, all at once. Later ops get columns of their
  /// own, which lets a schedule do without storing them.
  void endGroup();
  Value getCount(CountingOp op) const { return counts.lookup(op); }

  Strided getColumn(CountOp op, size_t dim);
  /// Both return the results' buffers.
  Value lower(NonzeroOp op);
  std::pair<Value, Value> lower(NonzeroStaticOp op);

private:
  using Columns = SmallVector<Strided, 0>;

  /// Returns the flags; null if there are certainly none.
  Value emitCount(Value source, const Strided &counter);
  void emitTotal(Operation *op, const Strided &counter);
  /// `found`, with the least that the op gives.
  void setCount(CountingOp op, Value found);
  void emitCompaction(Value flags, const Columns &targets, Value capacity);
  void compact(CountOp op, Columns targets);

  FusionContext &context;
  DenseMap<Operation *, Value> flags, counts;
  /// The state of the current launch group.
  Value counters;
  SmallVector<CountingOp> unread;
  DenseMap<Operation *, Columns> columns;
};

/// Whether a selection reads `use` as the flags of its count.
bool isSelectedBy(OpOperand &use);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FAMILIES_COUNTS_H
