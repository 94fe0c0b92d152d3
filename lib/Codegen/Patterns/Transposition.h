//===- Transposition.h - Across and along -----------------------*- C++ -*-===//
//
// The input is read "across", in the order of its own memory, and the results
// are written "along". Each direction is one loop, or several short ones that
// are contiguous together.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CODEGEN_PATTERNS_TRANSPOSITION_H
#define TENSORDIALECT_LIB_CODEGEN_PATTERNS_TRANSPOSITION_H

#include "Codegen/Loops/LoopNest.h"

namespace mlir::td {

struct Transposition {
  /// The outer loops, those across, and one loop along. Its operand `input` is
  /// only a placeholder, with an inner stride of 1.
  LoopNest nest;
  size_t input;
  /// That input, over the outer loops, those along, and one loop across.
  Operand source;
  /// The extents of the outer loops, the one across, and the one along.
  Exprs space;

  static std::optional<Transposition> find(const LoopNest &nest);

  Expr getAcross() const { return space.end()[-2]; }
  Expr getAlong() const { return space.back(); }
  /// Whether both runs are longer than a sector of memory.
  Expr hasLongRuns() const;
  /// Whether staging pays: the runs are long, and interleaving does not serve
  /// `computation` better.
  Expr isWorthStaging(const Computation &computation) const;

  /// The coordinates in `nest` of a `point` of the space.
  Vals locate(KernelBuilder &kernel, ArrayRef<Val> point) const;
  Val getSourceOffset(KernelBuilder &kernel, ArrayRef<Val> point) const;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_PATTERNS_TRANSPOSITION_H
