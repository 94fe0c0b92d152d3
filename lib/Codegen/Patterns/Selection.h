//===- Selection.h - Counts, compactions and their consumers ----*- C++ -*-===//
//
// A count's flags are never stored as bytes: each target keeps them as a
// bitmap, with the number of set bits before each segment of it. A compaction's
// columns are not stored either, if the ops that read them can run in its
// kernel.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CODEGEN_PATTERNS_SELECTION_H
#define TENSORDIALECT_LIB_CODEGEN_PATTERNS_SELECTION_H

#include "Codegen/Loops/LoopNest.h"

namespace mlir::td {

/// A `tdk.count`, and what its schedule leaves for the compactions.
struct Count {
  explicit Count(tdk::CountOp op);

  tdk::CountOp op;
  Payload predicate;
  /// The allocation that compactions read; null if none does.
  Value flags;
  /// Scratch memory, once the count is scheduled. Only flags have a bitmap.
  Value bitmap = {}, offsets = {};
  /// Host values of a GPU: the most segments, and where the host looks for the
  /// count. Either is null where it is not needed.
  Value maxSegments = {}, mailbox = {};

  Value getCounter() { return op.getCounter(); }
  /// Whether the kernel of its first compaction may do it.
  bool isDeferred() { return op.getDeferredUpTo() || op.getSinglePass(); }
  LoopNest getNest(HostBuilder &host) const {
    return LoopNest::getInOrder(tdk::CountOp(op).getOperation(),
                                predicate.getInputs(), host);
  }
  /// Frees the scratch memory when the last compaction is done with it.
  void freeScratch(HostBuilder &host) const;
};

/// All that is done with each selected element, given its coordinates and its
/// rank: the number of those before it.
struct Writer {
  /// The outermost loop of its nest goes over the ranks.
  struct Consumer : Computation {
    /// For each input: the dimension whose coordinate it is, or -1.
    SmallVector<int64_t> dims;
    /// The points of the other loops.
    int64_t width;
  };

  Count *count;
  Exprs extents;
  std::optional<Expr> capacity;
  /// The columns that must be stored, by dimension.
  SmallVector<std::pair<size_t, Operand>, 0> columns;
  SmallVector<Consumer, 0> consumers;
  tdk::CompactOp op = {};

  /// Takes from `ops` those that can run in the compaction's kernel. They
  /// cannot if they read the columns of another compaction among `ops`.
  static Writer get(HostBuilder &host, Count &count, tdk::CompactOp compaction,
                    SmallVectorImpl<Operation *> &ops);

  /// Whether it stores nothing.
  bool isEmpty() const { return columns.empty() && consumers.empty(); }
  Expr getTotal() const { return productOf(extents); }
  /// How many of `found` elements, from the rank `first` on, are written.
  Val limit(KernelBuilder &kernel, Val first, Val found) const;
  void storeColumns(KernelBuilder &kernel, ArrayRef<Val> coordinates,
                    Val rank) const;
  /// Does the point `place` of the consumer's other loops.
  static void consume(KernelBuilder &kernel, const Consumer &consumer,
                      ArrayRef<Val> coordinates, Val rank, Val place) {
    store(kernel, consumer, rank, place,
          evaluate(kernel, consumer, coordinates, rank, place));
  }
  /// Its two halves.
  static Vals evaluate(KernelBuilder &kernel, const Consumer &consumer,
                       ArrayRef<Val> coordinates, Val rank, Val place);
  static void store(KernelBuilder &kernel, const Consumer &consumer, Val rank,
                    Val place, ArrayRef<Val> values);
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_PATTERNS_SELECTION_H
