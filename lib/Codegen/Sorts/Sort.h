//===- Sort.h - A sort, with what it computes at both ends ------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_SORTS_SORT_H
#define TENSORDIALECT_LIB_CODEGEN_SORTS_SORT_H

#include "Codegen/Builder/SortKey.h"
#include "Codegen/Loops/LoopNest.h"

namespace mlir::td {

struct Sort {
  /// One of the op's two buffers.
  struct Output {
    Buffer buffer;
    /// Whether a consumer reads it, and whether any other op does.
    bool isConsumed = false, isStored = false;

    bool isNeeded() const { return isConsumed || isStored; }
  };

  /// Takes those of the `maps` that read each result at their own point only.
  Sort(tdk::SortOp op, SmallVectorImpl<Operation *> &maps, HostBuilder &host);

  /// The raw element at `position` of `row`; both have 64 bits.
  Val load(KernelBuilder &kernel, Val row, Val position) const;
  /// The same where its `sorted` key is at hand.
  Val getValue(KernelBuilder &kernel, Val sorted, Val row, Val position) const;
  /// Stores, and consumes, the result at `place`, counted through all rows.
  void store(KernelBuilder &kernel, Val place, Val value, Val position) const;

  int64_t getBytes() const { return values.buffer.elementBytes; }
  bool isValues(const Operand &input) const {
    return input.isMemory && input.buffer.base == values.buffer.base;
  }
  bool isOrder(const Operand &input) const {
    return input.isMemory && input.buffer.base == order.buffer.base;
  }

  tdk::SortOp op;
  SortKey key;
  /// Its loops are in order, and its body gives the element.
  Computation source;
  Output values, order;
  Expr rows, length, skip, take;
  SmallVector<Computation, 0> consumers;

private:
  bool absorb(Operation *map, HostBuilder &host);
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_SORTS_SORT_H
