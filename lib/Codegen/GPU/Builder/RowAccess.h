//===- RowAccess.h - Wide loads and stores, and what they need --*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_BUILDER_ROWACCESS_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_BUILDER_ROWACCESS_H

#include "Codegen/GPU/Builder/GpuKernelBuilder.h"
#include "Codegen/Loops/LoopNest.h"

namespace mlir::td::cuda {

/// Access to `lanes` neighbours in the innermost loop, starting at a multiple
/// of `lanes`. The width is chosen for each operand: an input that is certain
/// not to allow a wide load is gathered, and holds no other operand back.
struct RowAccess {
  int64_t lanes;

  /// Whether one wide access, or several of the widest, can move the lanes.
  Expr isWide(const Operand &operand) const;
  /// What `load` needs of an input, and `store` of an output.
  Expr canLoad(const Operand &input) const;
  Expr canStore(const Operand &output) const;
  /// Both, for all operands. A single loop may end in a partial vector, which
  /// is the caller's to handle.
  Expr canAccess(const LoopNest &nest) const;
  /// The same without gathers, whose lanes are far from those of the next
  /// thread.
  Expr canAccessWidely(const LoopNest &nest) const;

  Val load(KernelBuilder &kernel, const Operand &input, Val offset) const;
  void store(KernelBuilder &kernel, const Operand &output, Val offset,
             Val values) const;
  /// At a thread's `coordinates`.
  Vals load(KernelBuilder &kernel, const LoopNest &nest,
            ArrayRef<Val> coordinates) const;
  void store(KernelBuilder &kernel, const LoopNest &nest,
             ArrayRef<Val> coordinates, ArrayRef<Val> values) const;

  /// `extents` with the innermost counted in vectors.
  Exprs getSpace(Exprs extents) const;
  /// The coordinates of the first lane of vector `index` in `space`.
  Vals locate(KernelBuilder &kernel, Val index, const Exprs &space) const;

  /// Loads aligned vectors that may stick out of `input`, whose last element
  /// counts as `length` neighbours. Those lanes are arbitrary. One vector must
  /// fit inside it.
  Vals loadWithin(GpuKernelBuilder &kernel, const Operand &input,
                  ArrayRef<Val> addresses, int64_t length = 1) const;
};

/// The words of 32 bits in `vector`.
Vals toWords(CodeBuilder &code, Val vector);
/// The vector that starts `shift` bytes into `low`, and goes on in `high`.
Val cutVector(CodeBuilder &code, Val low, Val high, Val shift);

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_BUILDER_ROWACCESS_H
