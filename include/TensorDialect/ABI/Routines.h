//===- Routines.h - What the CPU's tasks call -------------------*- C++ -*-===//
//
// These are the same for every program, so they cost no compile time, and each
// machine gets its best instructions.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_ABI_ROUTINES_H
#define TENSORDIALECT_ABI_ROUTINES_H

#include <array>
#include <cstdint>
#include <vector>

namespace mlir::td::runtime {

/// How far past the last position a list of bits may be written.
inline constexpr int64_t kListSlack = 32;

/// A copy to row-major memory, whose elements have up to 16 bytes.
struct StridedCopy {
  static constexpr int64_t kMostLoops = 8;
  /// The source's stride is in bytes.
  struct Loop {
    int64_t extent, stride;
  };

  char *to;
  const char *from;
  int64_t elementBytes, rank;
  std::array<Loop, kMostLoops> loops;
};

/// The order is part of the ABI.
struct Routines {
  /// Lists the positions of the `found` bits that are set in `count` words.
  void (*listBits)(const uint64_t *words, int64_t count, int64_t found,
                   uint16_t *list);
  /// `memcpy`, with the whole lines of `to` written around the caches if asked.
  void (*copy)(char *to, const char *from, int64_t bytes, int64_t bypassCache);
  /// Does a share of `copy`. Calls whose ranges of elements make up all of them
  /// do all of it, and write apart.
  void (*shuffle)(const StridedCopy *copy, int64_t begin, int64_t end);
};

/// The forms that this machine can run. The last is the fastest.
const std::vector<Routines> &getRoutines();

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_ABI_ROUTINES_H
