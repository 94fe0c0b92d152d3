//===- Sort.h - How compiled code has the CPU sort --------------*- C++ -*-===//
//
// The runtime sorts unsigned keys, and is the same for every program. Compiled
// code computes the keys, and uses the sorted ones, a chunk at a time. So
// neither is stored, and the runtime asks for keys as often as it needs them.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_ABI_SORT_H
#define TENSORDIALECT_ABI_SORT_H

#include <cstdint>

namespace mlir::td::runtime {

struct SortChunk {
  /// The most elements. Both lists have room for whole vectors after them.
  static constexpr int64_t kLength = 1024, kSlack = 32;

  void *keys;
  /// Of sorted keys: the place of each in its row.
  uint32_t *positions;
  /// Set if a key may not tell its element, as that of `-0.0` does not.
  int64_t isLossy;
};

struct SortJob {
  struct Task {
    /// For the elements from `first` up to `last`, counted through all rows.
    void (*run)(void *environment, int64_t first, int64_t last,
                SortChunk *chunk);
    void *environment;
  };
  /// The first fills a chunk's `keys` and `isLossy`. The second gets the ranks
  /// that are taken, with `positions` if they are needed or it is lossy.
  Task produce, consume;
  int64_t rows, length, skip, take;
  /// 4 or 8.
  int64_t keyBytes;
  int64_t needsPositions;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_ABI_SORT_H
