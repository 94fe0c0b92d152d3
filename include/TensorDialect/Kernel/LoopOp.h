//===- LoopOp.h - One view of linalg's loop ops and ours --------*- C++ -*-===//

#ifndef TENSORDIALECT_KERNEL_LOOPOP_H
#define TENSORDIALECT_KERNEL_LOOPOP_H

#include "TensorDialect/Kernel/KernelOps.h"

namespace mlir::td {

/// A `linalg` op on buffers, or one of the ops of `tdk` that have loops.
/// Its first operands are the inputs and then the outputs. Each has an indexing
/// map, and the region's argument of the same number stands for its element.
class LoopOp {
public:
  /// Null for any other op.
  LoopOp(Operation *op = nullptr);
  static LoopOp getAround(Operation *nested);

  operator Operation *() const { return op; }
  Operation *operator->() const { return op; }
  Block &getBlock() const { return op->getRegion(0).front(); }
  OperandRange getYielded() const {
    return getBlock().getTerminator()->getOperands();
  }

  OperandRange getInputs() const;
  OperandRange getOutputs() const;
  SmallVector<AffineMap> getMaps() const;
  unsigned getNumLoops() const;
  /// Whether points that differ in `loop` write different elements.
  bool isParallel(unsigned loop) const;
  /// From the operands' types; `kDynamic` if they do not tell.
  int64_t getStaticExtent(unsigned loop) const;

  /// The memrefs whose elements it reads, and those that it writes.
  SmallVector<Value> getReads() const;
  SmallVector<Value> getWrites() const;

private:
  Operation *op;
};

/// The loop whose position `value` is, by `linalg.index` or `tdk.index`.
std::optional<unsigned> getLoopOf(Value value);

/// Whether `value`, in the block of `argument`, is computed from that.
bool dependsOn(Value value, BlockArgument argument);

/// Gives a new loop op of `tdk` the region of a `linalg` op. It then yields
/// `yielded`, and keeps its first `numArguments` arguments.
void takeLinalgRegion(Operation *op, Region &region, ValueRange yielded,
                      unsigned numArguments);

} // namespace mlir::td

#endif // TENSORDIALECT_KERNEL_LOOPOP_H
