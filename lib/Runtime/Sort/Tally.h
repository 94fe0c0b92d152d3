//===- Tally.h - Counting keys of few distinct values -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_SORT_TALLY_H
#define TENSORDIALECT_LIB_RUNTIME_SORT_TALLY_H

#include "Runtime/Sort/Items.h"

namespace mlir::td::runtime::sorting {

/// A small hash table. The counts of few keys, however far apart, say where
/// each belongs.
template <typename Key>
class Tally {
public:
  Tally() {
    // Each empty slot has a key that belongs in another.
    keys.fill(0);
    keys[0] = 1;
  }

  /// Fails soon if they do not repeat.
  bool add(const Key *more, int64_t count) {
    for (int64_t index = 0; index < count; ++index) {
      size_t slot = hash(more[index]);
      if (keys[slot] != more[index]) [[unlikely]] {
        if (distinct == kMostKeys || distinct > 24 + (seen + index) / 2)
          return false;
        slot = insert(more[index]);
      }
      ++counts[slot];
    }
    seen += count;
    return true;
  }

  bool add(const Tally &other) {
    for (uint16_t slot : std::span(other.slots).first(other.distinct)) {
      if (distinct == kMostKeys)
        return false;
      counts[insert(other.keys[slot])] += other.counts[slot];
    }
    return true;
  }

  /// Calls `body(key, count)` for each, in ascending order.
  template <typename Body>
  void forEach(Body body) {
    for (uint16_t slot : sortSlots())
      body(keys[slot], counts[slot]);
  }

  /// Sorts the keys that were added, all at once, into `items`.
  template <typename Item>
  void distribute(const Key *all, Item *items) {
    uint32_t start = 0;
    for (uint16_t slot : sortSlots())
      start += std::exchange(counts[slot], start);
    for (int64_t index = 0; index < start; ++index) {
      size_t slot = hash(all[index]);
      while (keys[slot] != all[index])
        slot = getNext(slot);
      items[counts[slot]++] = Item::make(all[index], index);
    }
  }

private:
  static constexpr int kBits = 10, kMostKeys = 128;

  static size_t hash(Key key) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return key * kGoldenRatio >> (64 - kBits);
  }
  static size_t getNext(size_t slot) { return (slot + 1) % (1 << kBits); }

  /// The caller counts it at once.
  size_t insert(Key key) {
    size_t slot = hash(key);
    while (counts[slot] != 0 && keys[slot] != key)
      slot = getNext(slot);
    if (counts[slot] == 0)
      keys[slots[distinct++] = slot] = key;
    return slot;
  }

  std::span<uint16_t> sortSlots() {
    std::span used = std::span(slots).first(distinct);
    std::ranges::sort(used, {}, [this](uint16_t slot) { return keys[slot]; });
    return used;
  }

  std::array<Key, 1 << kBits> keys;
  std::array<uint32_t, 1 << kBits> counts = {};
  std::array<uint16_t, kMostKeys> slots = {};
  int64_t distinct = 0, seen = 0;
};

} // namespace mlir::td::runtime::sorting

#endif // TENSORDIALECT_LIB_RUNTIME_SORT_TALLY_H
