//===- Items.h - Sorting what fits in one core's cache ----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_SORT_ITEMS_H
#define TENSORDIALECT_LIB_RUNTIME_SORT_ITEMS_H

#include "Runtime/Sort/Keys.h"
#include "Runtime/Sort/Network.h"
#include "Runtime/Sort/Vectors.h"
#include "TensorDialect/ABI/Sort.h"

#include <array>
#include <cstring>
#include <span>
#include <utility>

namespace mlir::td::runtime::sorting {

/// A key alone, where equal ones cannot be told apart.
template <typename KeyT>
struct Plain {
  using Key = KeyT;
  static constexpr bool kHasPosition = false;
  Key key;

  static Plain make(Key key, int64_t) { return {key}; }
  static uint32_t getPosition() { return 0; }
};

#pragma pack(push, 4)
template <typename KeyT>
struct Placed {
  using Key = KeyT;
  static constexpr bool kHasPosition = true;
  Key key;
  uint32_t position;

  static Placed make(Key key, int64_t position) {
    return {key, static_cast<uint32_t>(position)};
  }
  uint32_t getPosition() const { return position; }
};
#pragma pack(pop)

/// Some ranks of a list.
struct Window {
  int64_t skip, take;

  int64_t getEnd() const { return skip + take; }
  bool meets(int64_t first, int64_t count) const {
    return first < getEnd() && first + count > skip;
  }
};

/// All of these are stable. Each needs a `spare` list as long as its own.
template <typename Item>
class LocalSort {
  using Key = Item::Key;

public:
  static Range<Key> measure(std::span<const Item> items) {
    Range<Key> range;
    for (Item item : items)
      range.add({item.key, item.key, item.key, item.key});
    return range;
  }

  /// Returns where the result is. `range` holds every key.
  static Item *sort(std::span<Item> items, Item *spare,
                    const Range<Key> &range) {
    int64_t count = std::ssize(items);
    if (count <= kFewKeys<Key>)
      return sortFew(items, spare);
    if (std::ranges::is_sorted(items, {}, [](Item x) { return x.key; }))
      return items.data();

    // With this many digits, few keys agree in all of them.
    int scale = std::bit_width<uint64_t>(count);
    int widest = std::clamp(scale, 7, kWidest);
    int bits = range.getHighBit() - range.getLowBit();
    int enough = std::min((scale + 5 + widest - 1) / widest, kMostPasses - 1);
    int passes = (bits + widest - 1) / widest;
    // A word that cannot hold a key needs room for its place, too.
    if (passes > 1 &&
        count <= (bits > 32 || Item::kHasPosition ? kLongestNetwork / 4
                                                  : kLongestNetwork))
      return sortByNetwork(items, spare, range);
    if (passes > enough)
      bits = (passes = enough) * widest;
    Digits digits{range.least, range.getHighBit() - bits,
                  (bits + passes - 1) / passes};
    constexpr std::array kSorts = {sortByDigits<1>, sortByDigits<2>,
                                   sortByDigits<3>, sortByDigits<4>};
    Item *sorted = kSorts[passes - 1](items, spare, digits);
    if (digits.shift > range.getLowBit())
      sortRuns({sorted, items.size()}, sorted == spare ? items.data() : spare,
               digits);
    return sorted;
  }

  /// The ranks of `window`, in order. What is far from them is not sorted.
  static std::span<Item> select(std::span<Item> items, Item *spare,
                                Range<Key> range, Window window) {
    if (std::ssize(items) > 4 * std::max(kFewKeys<Key>, window.take))
      items = narrow(items, range, window);
    return {sort(items, spare, range) + window.skip,
            static_cast<size_t>(window.take)};
  }

  static Item *sortFew(std::span<Item> items, Item *spare) {
    std::array<Key, kFewKeys<Key> + SortChunk::kSlack> keys;
    std::array<uint32_t, keys.size()> ranks;
    for (size_t index = 0; index < items.size(); ++index)
      keys[index] = items[index].key;
    Keys<Key>::rank(keys.data(), std::ssize(items), ranks.data());
    for (size_t index = 0; index < items.size(); ++index)
      spare[ranks[index]] = items[index];
    return spare;
  }

private:
  /// The counters of a digit stay in the nearest cache.
  static constexpr int kWidest = 11, kMostPasses = 4;

  /// Of a key's distance from `base`, from the bit `shift` on.
  struct Digits {
    Key base;
    int shift, width;

    Key getAll(Item item) const { return (item.key - base) >> shift; }
  };

  template <int Passes>
  [[gnu::noinline]] static Item *sortByDigits(std::span<Item> items,
                                              Item *spare, Digits digits) {
    std::array<std::array<uint32_t, 1 << kWidest>, Passes> starts;
    const uint32_t mask = (1U << digits.width) - 1;
    for (auto &counts : starts)
      std::fill_n(counts.begin(), mask + 1, 0);
    for (Item item : items) {
      Key rest = digits.getAll(item);
      for (int pass = 0; pass < Passes; ++pass, rest >>= digits.width)
        ++starts[pass][rest & mask];
    }
    std::array<uint32_t, Passes> sums = {};
    for (uint32_t digit = 0; digit <= mask; ++digit)
      for (int pass = 0; pass < Passes; ++pass)
        sums[pass] += std::exchange(starts[pass][digit], sums[pass]);

    Item *from = items.data();
    for (auto &next : starts) {
      if (digits.shift >= std::numeric_limits<Key>::digits)
        break;
#pragma GCC unroll 4
      for (size_t index = 0; index < items.size(); ++index) {
        Item item = from[index];
        spare[next[digits.getAll(item) & mask]++] = item;
      }
      std::swap(from, spare);
      digits.shift += digits.width;
    }
    return from;
  }

  static Item *sortByNetwork(std::span<Item> items, Item *spare,
                             const Range<Key> &range) {
    Digits digits = sortWordsOf(items, spare, range);
    if (digits.shift > range.getLowBit())
      sortRuns({spare, items.size()}, items.data(), digits);
    return spare;
  }

  /// A word has a key's highest bits, and its place unless it tells the item.
  [[gnu::noinline]] static Digits
  sortWordsOf(std::span<Item> items, Item *sorted, const Range<Key> &range) {
    bool isWhole =
        !Item::kHasPosition && range.getHighBit() - range.getLowBit() <= 32;
    int low = isWhole ? 0 : std::bit_width(items.size() - 1);
    Digits digits{range.least,
                  std::max(range.getHighBit() + low - 32, range.getLowBit()),
                  32 - low};
    Words words;
    runInVectors([=, next = words.data()] {
      for (uint32_t place = 0; place < items.size(); ++place)
        next[place] = static_cast<uint32_t>(digits.getAll(items[place]))
                          << low |
                      (isWhole ? 0 : place);
    });
    sortWords(words, std::ssize(items));
    runInVectors([=, next = words.data()] {
      if (isWhole)
        for (size_t rank = 0; rank < items.size(); ++rank)
          sorted[rank].key = digits.base + (Key{next[rank]} << digits.shift);
      else
        for (size_t rank = 0; rank < items.size(); ++rank)
          sorted[rank] = items[next[rank] & ((1U << low) - 1)];
    });
    return digits;
  }

  /// Finishes the runs that agree in all `digits`.
  static void sortRuns(std::span<Item> items, Item *spare, Digits digits) {
    for (size_t next = 1; next < items.size(); ++next) {
      if (items[next - 1].key <= items[next].key)
        continue;
      Key shared = digits.getAll(items[next]);
      size_t first = next - 1, last = next + 1;
      while (first > 0 && digits.getAll(items[first - 1]) == shared)
        --first;
      while (last < items.size() && digits.getAll(items[last]) == shared)
        ++last;
      std::span<Item> run = items.subspan(first, last - first);
      if (run.size() == 2)
        std::swap(run[0], run[1]);
      else
        std::memmove(run.data(), sort(run, spare, measure(run)),
                     run.size_bytes());
      next = last;
    }
  }

  /// Keeps only the items in the bins that `window` meets.
  [[gnu::noinline]] static std::span<Item>
  narrow(std::span<Item> items, Range<Key> &range, Window &window) {
    auto bins = Bins<Key>::cover(
        range.least, range.most,
        std::min<int>(std::bit_width(items.size()) - 2, kWidest));
    auto find = [bins](Item item) -> uint32_t {
      return ((item.key - bins.first) >> bins.shift) + 1;
    };
    std::array<uint32_t, (1 << kWidest) + 2> counts;
    std::fill_n(counts.begin(), bins.count, 0);
    for (Item item : items)
      ++counts[find(item)];
    uint32_t low = 0;
    while (counts[low] <= window.skip)
      window.skip -= counts[low++];
    uint32_t high = low;
    for (int64_t held = counts[low]; held < window.getEnd();)
      held += counts[++high];
    size_t kept = 0;
    for (Item item : items) {
      items[kept] = item;
      kept += find(item) - low <= high - low ? 1 : 0;
    }
    range = bins.narrow(range, low, high);
    return items.first(kept);
  }
};

} // namespace mlir::td::runtime::sorting

#endif // TENSORDIALECT_LIB_RUNTIME_SORT_ITEMS_H
