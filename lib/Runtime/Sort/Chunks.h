//===- Chunks.h - A sort's ends, in compiled code ---------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_SORT_CHUNKS_H
#define TENSORDIALECT_LIB_RUNTIME_SORT_CHUNKS_H

#include "Runtime/Sort/Items.h"

namespace mlir::td::runtime::sorting {

inline constexpr int64_t kChunk = SortChunk::kLength;

template <typename T>
struct alignas(64) ChunkOf : std::array<T, kChunk + SortChunk::kSlack> {};

/// Has the keys from `first` on computed. Returns whether they are lossy.
template <typename Key>
bool produce(const SortJob &job, int64_t first, int64_t count, Key *keys) {
  SortChunk chunk{keys, nullptr, 0};
  job.produce.run(job.produce.environment, first, first + count, &chunk);
  return chunk.isLossy != 0;
}

/// Collects results that follow each other, so that short rows share a call.
template <typename Key>
class Consumer {
public:
  explicit Consumer(const SortJob &job) : job(job) {}
  Consumer(const Consumer &) = delete;
  ~Consumer() { flush(); }

  /// The next results go to `place`, counted through all rows.
  void seek(int64_t place, bool areLossy) {
    if (place == first + count && areLossy == isLossy)
      return;
    flush();
    first = place;
    isLossy = areLossy;
  }

  /// `getItem` gives each of `length` results.
  template <typename GetItem>
  void add(int64_t length, GetItem getItem) {
    for (int64_t done = 0; done < length;) {
      int64_t step = std::min(length - done, kChunk - count);
      Key *nextKeys = &keys[count];
      uint32_t *nextPositions = &positions[count];
      for (int64_t index = 0; index < step; ++index) {
        auto item = getItem(done + index);
        nextKeys[index] = item.key;
        if constexpr (decltype(item)::kHasPosition)
          nextPositions[index] = item.getPosition();
      }
      done += step;
      count += step;
      if (count == kChunk)
        flush();
    }
  }
  template <typename Item>
  void add(std::span<Item> items) {
    add(std::ssize(items), [items](int64_t index) { return items[index]; });
  }

private:
  void flush() {
    SortChunk chunk{keys.data(), positions.data(), isLossy ? 1 : 0};
    if (count != 0)
      job.consume.run(job.consume.environment, first, first + count, &chunk);
    first += std::exchange(count, 0);
  }

  const SortJob &job;
  int64_t first = 0, count = 0;
  bool isLossy = false;
  ChunkOf<Key> keys;
  ChunkOf<uint32_t> positions;
};

} // namespace mlir::td::runtime::sorting

#endif // TENSORDIALECT_LIB_RUNTIME_SORT_CHUNKS_H
