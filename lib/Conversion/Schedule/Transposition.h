//===- Transposition.h - Across and along -----------------------*- C++ -*-===//
//
// The input is read "across", in the order of its own memory, and the results
// are written "along". Each direction is one loop, or several short ones that
// are contiguous together.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CONVERSION_SCHEDULE_TRANSPOSITION_H
#define TENSORDIALECT_LIB_CONVERSION_SCHEDULE_TRANSPOSITION_H

#include "Conversion/Schedule/LoopNest.h"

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
  /// The same, unless it is certain that another schedule serves the job
  /// better.
  static std::optional<Transposition> findForStaging(const Job &job);

  Expr getAcross() const { return space.end()[-2]; }
  Expr getAlong() const { return space.back(); }
  /// Whether both are long enough to fill a part of a tile.
  Expr isWorthStaging() const;

  /// The coordinates in `nest` of a `point` of the space.
  Ints locate(Kernel &kernel, ArrayRef<Int> point) const;
  Int getSourceOffset(Kernel &kernel, ArrayRef<Int> point) const;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_SCHEDULE_TRANSPOSITION_H
