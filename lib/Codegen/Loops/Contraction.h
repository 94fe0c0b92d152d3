//===- Contraction.h - Matrix products and convolutions ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_LOOPS_CONTRACTION_H
#define TENSORDIALECT_LIB_CODEGEN_LOOPS_CONTRACTION_H

#include "Codegen/Loops/LoopNest.h"

namespace mlir::td {

/// Whether `op` is a `tdk.reduce` that sums the products of two inputs, each of
/// which its maps repeat along a parallel loop of the other.
bool isContraction(Operation *op);

/// Such an op as a batch of matrix products. Each of their four indices counts
/// through any number of loops, so a convolution is one too.
class Contraction {
public:
  /// One factor, and the parallel loops that it has alone.
  struct Side {
    Payload body;
    /// Of the nest's inputs, those of the body, and the one in memory.
    SmallVector<size_t> inputs = {};
    size_t memory = 0;
    SmallVector<size_t> loops = {};
  };

  static std::optional<Contraction> find(Operation *op, HostBuilder &host);

  Expr count(ArrayRef<size_t> loops) const;
  const Operand &getInput(const Side &side) const {
    return nest.inputs[side.memory];
  }
  const Operand &getOutput() const { return nest.outputs.front(); }
  /// The bytes by which the point `index` of `loops` moves `operand`.
  Val getOffset(KernelBuilder &kernel, const Operand &operand,
                ArrayRef<size_t> loops, Val index) const;

  // These take scalars, or vectors of `lanes`. Factors and sums have `type`.

  Val getFactor(KernelBuilder &kernel, const Side &side, Val raw,
                int64_t lanes = 0) const;
  Val getZero(CodeBuilder &code, int64_t lanes = 0) const;
  Val add(CodeBuilder &code, Val a, Val b) const;
  /// In one rounding, where the machine can.
  Val multiplyAdd(CodeBuilder &code, Val a, Val b, Val sum) const;
  /// Adds `sum` to the start, and stores that at `offset` of the output.
  void finish(KernelBuilder &kernel, Val offset, Val sum,
              int64_t lanes = 0) const;

  /// Numbers of `type`, in scratch memory.
  Val load(CodeBuilder &code, Ptr place, int64_t lanes = 0) const;
  void store(CodeBuilder &code, Ptr place, Val value) const;
  int64_t getBytes() const { return type.getIntOrFloatBitWidth() / 8; }

  Operation *op;
  LoopNest nest;
  /// The columns have the output's innermost loop, unless the batch has it.
  Side rows, columns;
  SmallVector<size_t> batch = {}, depth = {};
  Type element = {}, type = {};
  /// The raw value that the sums start from, on the host.
  std::optional<Val> start = {};

private:
  Val widen(CodeBuilder &code, Val raw) const;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_LOOPS_CONTRACTION_H
