//===- Network.cpp - A bitonic sort of words, in vectors ------------------===//
//
// Each merge begins by comparing a list with its mirror image, so every
// comparator puts the lower word first. Those that reach past the end can then
// be left out, and a length need not be a power of two.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Sort/Network.h"

#include "Runtime/Sort/Vectors.h"

#include <algorithm>
#include <utility>

namespace mlir::td::runtime::sorting {

namespace {
using Eight [[gnu::vector_size(32), gnu::may_alias]] = uint32_t;

/// Eight vectors, which stay in registers.
struct Block {
  static constexpr int kRows = 8;

  [[gnu::always_inline]] static void order(Eight &low, Eight &high) {
    Eight least = low < high ? low : high;
    high = low < high ? high : low;
    low = least;
  }
  /// The greater words stay in reverse, which leaves them bitonic.
  [[gnu::always_inline]] static void orderMirrored(Eight &low, Eight &high) {
    high = __builtin_shufflevector(high, high, 7, 6, 5, 4, 3, 2, 1, 0);
    order(low, high);
  }
  /// Within each half.
  [[gnu::always_inline]] static void interleave(Eight &a, Eight &b) {
    Eight first = __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13);
    b = __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15);
    a = first;
  }
  [[gnu::always_inline]] static void swapHalves(Eight &a, Eight &b) {
    Eight first = __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11);
    b = __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15);
    a = first;
  }

  /// Calls `step` for the rows whose numbers differ in the bits of `Mask`.
  template <int Mask, typename Step>
  [[gnu::always_inline]] void pair(Step step) {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row)
      if (row < (row ^ Mask))
        step(rows[row], rows[row ^ Mask]);
  }

  /// Sorts each run of `Rows` rows, which is bitonic.
  template <int Rows>
  [[gnu::always_inline]] void merge() {
    if constexpr (Rows > 1) {
      pair<Rows / 2>(order);
      merge<Rows / 2>();
    } else {
      // Two rows at once fill both operands of each comparison.
      pair<1>(swapHalves);
#pragma GCC unroll 3
      for (int distance = 4; distance != 0; distance /= 2) {
        pair<1>(order);
        pair<1>(interleave);
      }
      pair<1>(swapHalves);
    }
  }

  [[gnu::always_inline]] void sort() {
    // Each column, by the same network.
    pair<1>(order);
    pair<3>(order);
    pair<1>(order);
    pair<7>(order);
    pair<2>(order);
    pair<1>(order);
    // The columns become rows.
    pair<2>(interleave);
    pair<1>(interleave);
    pair<4>(swapHalves);
    pair<1>(orderMirrored);
    merge<1>();
    pair<3>(orderMirrored);
    merge<2>();
    pair<7>(orderMirrored);
    merge<4>();
  }

  template <typename Change>
  [[gnu::always_inline]] static void update(Eight *place, Change change) {
    Block block;
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row)
      block.rows[row] = place[row];
    change(block);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row)
      place[row] = block.rows[row];
  }

  Eight rows[kRows]; // NOLINT(*-c-arrays): a template drops `may_alias`.
};
} // namespace

/// Merges the first `half` vectors with the others, which may be fewer.
[[gnu::always_inline]] static inline void
mergeRuns(Eight *vectors, int64_t half, int64_t count) {
  for (int64_t high = half; high < count; ++high)
    Block::orderMirrored(vectors[2 * half - 1 - high], vectors[high]);
  for (int64_t distance = half / 2; distance >= Block::kRows; distance /= 2)
    for (int64_t first = 0; first + distance < count; first += 2 * distance)
      for (int64_t low = first;
           low < std::min(first + distance, count - distance);
           low += Block::kRows)
#pragma GCC unroll 8
        for (int row = 0; row < Block::kRows; ++row)
          Block::order(vectors[low + row], vectors[low + row + distance]);
  for (int64_t first = 0; first < count; first += Block::kRows)
    Block::update(vectors + first,
                  [](Block &block) __attribute__((always_inline)) {
                    block.merge<Block::kRows>();
                  });
}

void sortWords(Words &words, int64_t count) {
  constexpr int64_t kBlock = sizeof(Block) / sizeof(uint32_t);
  int64_t padded = (count + kBlock - 1) & -kBlock;
  std::fill(words.begin() + count, words.begin() + padded, UINT32_MAX);
  runInVectors(
      [vectors = reinterpret_cast<Eight *>(words.data()), rows = padded / 8] {
        for (int64_t first = 0; first < rows; first += Block::kRows)
          Block::update(vectors + first,
                        [](Block &block)
                            __attribute__((always_inline)) { block.sort(); });
        for (int64_t half = Block::kRows; half < rows; half *= 2)
          for (int64_t first = 0; first + half < rows; first += 2 * half)
            mergeRuns(vectors + first, half, std::min(2 * half, rows - first));
      });
}

} // namespace mlir::td::runtime::sorting
