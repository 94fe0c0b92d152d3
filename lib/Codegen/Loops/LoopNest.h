//===- LoopNest.h - The access pattern of a loop op -------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_LOOPS_LOOPNEST_H
#define TENSORDIALECT_LIB_CODEGEN_LOOPS_LOOPNEST_H

#include "Codegen/Loops/Operand.h"
#include "Codegen/Loops/Payload.h"

namespace mlir::td {

/// A loop op as loops over strided operands. Loops of extent 1 are gone, and
/// neighbours are merged wherever every operand allows. There is at least one.
///
/// A copy of a 2x3x4 tensor with its first two dimensions swapped has the
/// extents [3, 2, 4], input strides [4, 12, 1] and output strides [8, 4, 1].
/// Without the swap it is one loop of 24.
struct LoopNest {
  Exprs extents;
  /// The loops that carry a reduction. They come last.
  size_t numReductions = 0;
  /// They correspond to the inputs and to the results of the body.
  SmallVector<Operand> inputs, outputs;

  /// For all that `op` does. The parallel loops are in the order of the first
  /// output's memory.
  /// `values` are those of its region that it reads. Without `keepsOrder`, the
  /// reductions are in the order of the memory of the first input that moves
  /// along most of them.
  static LoopNest get(LoopOp op, ArrayRef<Value> values, HostBuilder &host,
                      bool keepsOrder = true);
  /// For reading `values` of the op's region, in the op's own order.
  static LoopNest getInOrder(LoopOp op, ArrayRef<Value> values,
                             HostBuilder &host);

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
  /// Whether the innermost loop is a short window of `operand`, and the longer
  /// `loop` moves that on by a few elements.
  bool slidesAlong(const Operand &operand, size_t loop) const;
  /// Whether every input stays the same along `loop`.
  bool isRepeat(size_t loop) const;

  /// Keeps the listed loops, in that order.
  void reorder(ArrayRef<int64_t> loops);
  /// Changes the places of `loop` and the innermost one.
  void moveInwards(size_t loop);
  /// Of several reductions, the innermost should be one that moves an operand.
  void moveRepeatOutwards();
  /// Adds a loop before `place` along which no operand moves.
  void insertLoop(size_t place, Expr extent);
  /// Replaces `loop` by two, whose extents have its own as their product.
  void split(size_t loop, Expr outer, Expr inner);

  Vals load(KernelBuilder &kernel, ArrayRef<Val> coordinates) const;
  /// Loads, computes and stores one element.
  void emitPoint(KernelBuilder &kernel, const Payload &body,
                 ArrayRef<Val> coordinates) const;
  /// The same for all of the reduction at the parallel point `index`.
  void emitReduction(KernelBuilder &kernel, const Payload &body,
                     Val index) const;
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

/// What a kernel computes for `op`, and for the ops that are merged into it.
struct Computation {
  LoopNest nest;
  Payload body;
  Operation *op;

  /// Takes over `other`, which is independent of it, if they then share a load,
  /// or fill the gaps in each other's output.
  LogicalResult absorb(const Computation &other);
};

/// Reports an error if the schedules cannot take one of the ops under `root`.
LogicalResult verifyKernelOps(Operation *root);

/// Adds `stride * index` to `layout`, whose strides go by loop. Fails unless
/// `index` is linear.
LogicalResult addIndex(AffineExpr index, Expr stride, SymbolicLayout &layout);
/// Of each loop of `op`.
Exprs getExtents(LoopOp op, HostBuilder &host);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_LOOPS_LOOPNEST_H
