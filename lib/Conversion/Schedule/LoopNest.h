//===- LoopNest.h - The access pattern of a linalg op -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_SCHEDULE_LOOPNEST_H
#define TENSORDIALECT_LIB_CONVERSION_SCHEDULE_LOOPNEST_H

#include "Conversion/Schedule/Body.h"
#include "Conversion/Schedule/Operand.h"

namespace mlir::td {

/// A linalg op as loops over strided operands. Loops of extent 1 are gone, and
/// neighbours are merged wherever every operand allows. There is at least one.
struct LoopNest {
  Exprs extents;
  /// The loops that carry a reduction. They come last.
  size_t numReductions = 0;
  /// They correspond to the inputs and to the results of the body.
  SmallVector<Operand> inputs, outputs;

  /// For all that `op` does. The parallel loops are in the order of the first
  /// output's memory.
  /// `values` are those of its region that it reads. Without `keepsOrder`, the
  /// reductions are in the order of the first input's memory.
  static LoopNest get(linalg::LinalgOp op, ArrayRef<Value> values, Host &host,
                      bool keepsOrder = true);
  /// For reading `values` of the op's region, in the op's own order.
  static LoopNest getInOrder(linalg::LinalgOp op, ArrayRef<Value> values,
                             Host &host);

  size_t rank() const { return extents.size(); }
  Expr getCount() const { return productOf(extents); }
  auto getOperands() { return llvm::concat<Operand>(inputs, outputs); }
  auto getOperands() const {
    return llvm::concat<const Operand>(inputs, outputs);
  }
  /// The size of the widest element in memory that changes along a row.
  int64_t getMaxBytes() const;
  /// How each input changes along the innermost loop.
  SmallVector<LaneKind> getInnerSteps() const;
  /// Whether every input stays the same along `loop`.
  bool isRepeat(size_t loop) const;

  /// Keeps the listed loops, in that order.
  void reorder(ArrayRef<int64_t> loops);

  Ints load(Kernel &kernel, ArrayRef<Int> coordinates) const;
  /// Loads, computes and stores one element.
  void emitPoint(Kernel &kernel, const Body &body,
                 ArrayRef<Int> coordinates) const;
  /// The same for all of the reduction at the parallel point `index`.
  void emitReduction(Kernel &kernel, const Body &body, Int index) const;
  ArrayRef<Expr> getParallelExtents() const {
    return ArrayRef(extents).drop_back(numReductions);
  }
  ArrayRef<Expr> getReducedExtents() const {
    return ArrayRef(extents).take_back(numReductions);
  }
  Expr getParallelCount() const {
    return productOf(getParallelExtents().vec());
  }
  Expr getReducedCount() const { return productOf(getReducedExtents().vec()); }
};

struct Job {
  LoopNest nest;
  Body body;

  /// Takes over `other`, which is independent of it, if they then share a load,
  /// or fill the gaps in each other's output.
  LogicalResult absorb(const Job &other);
};

/// Reports an error if the schedules cannot take `op`. Else emits the checks
/// that its operands' sizes agree.
LogicalResult prepareForScheduling(linalg::LinalgOp op, Host &host);

/// Adds `stride * index` to `layout`, whose strides go by loop. Fails unless
/// `index` is linear.
LogicalResult addIndex(AffineExpr index, Expr stride, SymbolicLayout &layout);
/// Of each loop of `op`.
Exprs getExtents(linalg::LinalgOp op, Host &host);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_SCHEDULE_LOOPNEST_H
