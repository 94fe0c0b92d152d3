//===- Sort.cpp - The choice of a method, and rows that one thread sorts --===//

#include "Runtime/Sort/Sort.h"

#include "Runtime/Sort/Chunks.h"
#include "Runtime/Sort/Tally.h"

namespace mlir::td::runtime::sorting {

/// A longer row, with its spare list, does not stay in one core's cache.
static constexpr int64_t kLongestOfThread = 1 << 16;

namespace {
template <typename Key>
class RowSorter {
public:
  static int64_t getScratchBytes(int64_t length) {
    int64_t keys = std::max(length, kChunk) + SortChunk::kSlack;
    return (keys * sizeof(Key) + 2 * length * sizeof(Placed<Key>) + 63) & -64;
  }

  RowSorter(const SortJob &job, char *scratch)
      : job(job), keys(reinterpret_cast<Key *>(scratch)),
        lists(keys + std::max(job.length, kChunk) + SortChunk::kSlack),
        consumer(job) {}

  void sortRows(int64_t first, int64_t last) {
    int64_t batch = std::max<int64_t>(kChunk / job.length, 1);
    for (; first < last; first += batch) {
      int64_t rows = std::min(batch, last - first), count = rows * job.length;
      bool isLossy = false;
      for (int64_t done = 0; done < count; done += kChunk)
        isLossy |= produce(job, first * job.length + done,
                           std::min(kChunk, count - done), keys + done);
      consumer.seek(first * job.take, isLossy);
      for (Key *row = keys; row != keys + count; row += job.length) {
        if (job.length <= kFewKeys<Key>)
          sortShort(row);
        else if (isLossy || job.needsPositions != 0)
          sortLong<Placed<Key>>(row);
        else
          sortLong<Plain<Key>>(row);
      }
    }
  }

private:
  void sortShort(const Key *row) {
    std::array<uint32_t, kFewKeys<Key> + SortChunk::kSlack> ranks, places;
    Keys<Key>::rank(row, job.length, ranks.data());
    for (int64_t place = 0; place < job.length; ++place)
      places[ranks[place]] = place;
    const uint32_t *taken = &places[job.skip];
    consumer.add(job.take, [=](int64_t rank) {
      return Placed<Key>::make(row[taken[rank]], taken[rank]);
    });
  }

  template <typename Item>
  bool sortByTally(const Key *row, std::span<Item> items) {
    Tally<Key> tally;
    if (!tally.add(row, job.length))
      return false;
    if (Item::kHasPosition) {
      tally.distribute(row, items.data());
    } else {
      tally.forEach([next = items.data()](Key key, int64_t count) mutable {
        next = std::fill_n(next, count, Item::make(key, 0));
      });
    }
    consumer.add(items.subspan(job.skip, job.take));
    return true;
  }

  template <typename Item>
  void sortLong(const Key *row) {
    std::span items(static_cast<Item *>(lists), job.length);
    constexpr int64_t kGlance = 32;
    if (Keys<Key>::ascend(row, kGlance) && Keys<Key>::ascend(row, job.length))
      return consumer.add(job.take, [row, skip = job.skip](int64_t rank) {
        return Item::make(row[skip + rank], skip + rank);
      });
    if (job.length >= kChunk / 2 && sortByTally(row, items))
      return;
    for (size_t place = 0; place < items.size(); ++place)
      items[place] = Item::make(row[place], place);
    consumer.add(LocalSort<Item>::select(items, items.data() + job.length,
                                         Keys<Key>::measure(row, job.length),
                                         {job.skip, job.take}));
  }

  const SortJob &job;
  Key *keys;
  void *lists;
  Consumer<Key> consumer;
};
} // namespace

template <typename Key>
static void sortKeys(const SortJob &job, const Workers &workers) {
  int64_t end = job.skip + job.take;
  if (job.length >= 32 &&
      end * (end <= kLowRank || job.length <= kChunk ? 4 : 16) <= job.length)
    return selectLowest<Key>(job, workers);
  if (job.length > kLongestOfThread ||
      (job.length > kLongestOfThread / 2 && job.rows < workers.threads)) {
    for (int64_t row = 0; row < job.rows && !workers.mustStop(); ++row)
      sortByBuckets<Key>(job, row, workers);
    return;
  }
  int64_t batch = std::max<int64_t>(kKeysOfThread / job.length, 1),
          batches = (job.rows + batch - 1) / batch;
  int64_t threads = std::min(workers.threads, batches),
          bytes = RowSorter<Key>::getScratchBytes(job.length);
  Storage scratch = workers.allocate(threads * bytes);
  if (!scratch)
    return;
  workers.share(batches, threads, [&](int64_t worker, int64_t item) {
    RowSorter<Key>(job, static_cast<char *>(scratch.get()) + worker * bytes)
        .sortRows(item * batch, std::min((item + 1) * batch, job.rows));
  });
}

void sort(const SortJob &job, const Workers &workers) {
  if (job.rows != 0 && job.take != 0)
    (job.keyBytes == 4 ? sortKeys<uint32_t> : sortKeys<uint64_t>)(job, workers);
}

} // namespace mlir::td::runtime::sorting
