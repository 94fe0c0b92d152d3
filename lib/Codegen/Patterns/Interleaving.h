//===- Interleaving.h - Rows too short for a vector -------------*- C++ -*-===//
//
// Where planes become pixels or pixels planes, or a short row is repeated, some
// loops are a few elements long. They are unrolled into the places of a pixel,
// and the long loop around them is vectorized: the body runs once for each
// place, between shuffles.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CODEGEN_PATTERNS_INTERLEAVING_H
#define TENSORDIALECT_LIB_CODEGEN_PATTERNS_INTERLEAVING_H

#include "Codegen/Loops/LoopNest.h"

namespace mlir::td {

struct Interleaving {
  /// Without the short loops. An operand whose inner stride is above 1 is
  /// packed: it stands for that many neighbours, its width.
  LoopNest nest;
  /// For each input: how many of a pixel's neighbours exist. Others are gaps.
  SmallVector<int64_t> lengths = {};
  /// The loop of the original nest that is vectorized.
  size_t rowLoop = 0;

  static std::optional<Interleaving> find(const LoopNest &nest,
                                          const Payload &body);

  static int64_t getWidth(const Operand &operand);
  /// Maps the memory of `lanes` pixels in each input to that in each output.
  Vals emit(KernelBuilder &kernel, const Payload &body, ArrayRef<Val> loaded,
            int64_t lanes) const;

  /// An operand of `nest`, and one of its neighbours.
  struct Slot {
    size_t operand;
    int64_t index;
  };
  /// For each place in turn, the body's inputs, and its results.
  SmallVector<Slot> reads = {}, writes = {};
  int64_t places = 1;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_PATTERNS_INTERLEAVING_H
