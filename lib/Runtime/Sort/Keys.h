//===- Keys.h - Loops over keys, in vectors ---------------------*- C++ -*-===//
//
// Each may touch `SortChunk::kSlack` elements past the end of a list.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_RUNTIME_SORT_KEYS_H
#define TENSORDIALECT_LIB_RUNTIME_SORT_KEYS_H

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

namespace mlir::td::runtime::sorting {

/// What is known of some keys.
template <typename Key>
struct Range {
  Key least = std::numeric_limits<Key>::max(), most = 0;
  /// The bits that are set in any, and in all.
  Key any = 0, all = std::numeric_limits<Key>::max();

  void add(const Range &other) {
    least = std::min(least, other.least);
    most = std::max(most, other.most);
    any |= other.any;
    all &= other.all;
  }
  /// Of a key's distance from the least, the bits from here up to `getHighBit`
  /// decide the order.
  int getLowBit() const { return std::countr_zero<Key>(any ^ all); }
  int getHighBit() const { return std::bit_width<Key>(most - least); }
};

/// Equal parts of a range, between a bin for all below and one for all above.
template <typename Key>
struct Bins {
  Key first;
  int shift;
  uint32_t count;

  /// About `2^bits` of them.
  static Bins cover(Key least, Key most, int bits) {
    int shift = std::max<int>(std::bit_width<Key>(most - least), bits) - bits;
    return {least, shift, static_cast<uint32_t>((most - least) >> shift) + 3};
  }
  uint32_t find(Key key) const {
    return key < first ? 0
                       : std::min<Key>((key - first) >> shift, count - 2) + 1;
  }
  /// Those of the keys in `all` that can be in the bins from `low` to `high`.
  Range<Key> narrow(Range<Key> all, uint32_t low, uint32_t high) const {
    Key reach = all.most < first ? 0 : (all.most - first) >> shift;
    if (low != 0 && low - 1 <= reach)
      all.least = std::max<Key>(all.least, first + (Key{low - 1} << shift));
    if (high + 1 != count && high <= reach)
      all.most = std::min<Key>(all.most, first + (Key{high} << shift) - 1);
    return all;
  }
};

/// Up to so many keys, comparing all pairs is faster than any digits.
template <typename Key>
inline constexpr int64_t kFewKeys = 384 / sizeof(Key);
/// The highest rank that `boundRank` takes.
inline constexpr int64_t kLowRank = 24;

template <typename Key>
struct Keys {
  static Range<Key> measure(const Key *keys, int64_t count);
  static bool ascend(const Key *keys, int64_t count);
  static void classify(const Key *keys, int64_t count, Bins<Key> bins,
                       uint32_t *found);
  /// The place of each in a stable sort.
  static void rank(const Key *keys, int64_t count, uint32_t *ranks);
  /// A key that at least `wanted` of them do not exceed, and few more.
  static Key boundRank(const Key *keys, int64_t count, int64_t wanted);
  /// Lists the places of those that are at most `bound`, and counts them.
  static int64_t filter(const Key *keys, int64_t count, Key bound,
                        uint32_t *places);
};

} // namespace mlir::td::runtime::sorting

#endif // TENSORDIALECT_LIB_RUNTIME_SORT_KEYS_H
