//===- Lowest.cpp - The lowest keys of a row, in one reading --------------===//
//
// A key is a candidate only if it is within a bound. Whenever the candidates
// fill their list, the best stay, and the worst of those is the new bound. So
// nearly all keys take one comparison in a vector.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Sort/Chunks.h"
#include "Runtime/Sort/Sort.h"

namespace mlir::td::runtime::sorting {

namespace {
template <typename Key>
class Candidates {
  using Item = Placed<Key>;

public:
  /// In items.
  static int64_t getScratch(int64_t wanted) {
    return 2 * (2 * wanted + kChunk);
  }

  Candidates(const SortJob &job, Item *scratch)
      : job(job), wanted(job.skip + job.take), items(scratch),
        spare(scratch + getScratch(wanted) / 2) {}

  /// Of a row of one chunk at most.
  std::span<Item> findIn(const Key *row) {
    restart();
    add(row, job.length, 0);
    return keepBest();
  }

  /// Of the places of `row` from `first` up to `last`.
  std::span<Item> find(int64_t row, int64_t first, int64_t last) {
    restart();
    // In keys that descend, each would be a candidate. Their end bounds them.
    int64_t end = std::max(wanted, kChunk);
    if (wanted > kLowRank && last - first >= 8 * end) {
      read(row, last - end, last);
      Key worst = keepBest().back().key;
      restart();
      bound = worst;
    }
    read(row, first, last);
    return keepBest();
  }

  bool isLossy = false;

private:
  void restart() {
    count = 0;
    bound = std::numeric_limits<Key>::max();
    isComplete = false;
  }

  void read(int64_t row, int64_t first, int64_t last) {
    for (; first < last && !isComplete; first += kChunk) {
      int64_t length = std::min(kChunk, last - first);
      isLossy |= produce(job, row * job.length + first, length, keys.data());
      add(keys.data(), length, first);
      if (count <= 2 * wanted)
        continue;
      // A later key that is equal to the worst loses to it.
      Key worst = keepBest().back().key;
      isComplete = worst == 0;
      bound = worst - 1;
    }
  }

  void add(const Key *more, int64_t length, int64_t first) {
    auto filter = [&] {
      return Keys<Key>::filter(more, length, bound, places.data());
    };
    int64_t found = count == 0 ? length : filter();
    if (count == 0 || found > 4 * wanted) {
      Key known = bound;
      bound = std::min(known, wanted <= kLowRank
                                  ? Keys<Key>::boundRank(more, length, wanted)
                                  : guessBound(more, length));
      found = filter();
      if (found < wanted && bound != known) {
        bound = known;
        found = filter();
      }
    }
    for (int64_t index = 0; index < found; ++index)
      items[count + index] =
          Item::make(more[places[index]], first + places[index]);
    count += found;
  }

  /// From a sample: a key that `wanted` of them are unlikely to exceed.
  Key guessBound(const Key *more, int64_t length) const {
    constexpr int64_t kSample = 48;
    if (length < 4 * std::max(wanted, kSample))
      return std::numeric_limits<Key>::max();
    std::array<Key, kSample + SortChunk::kSlack> sample = {};
    std::array<uint32_t, sample.size()> ranks;
    for (int64_t index = 0; index < kSample; ++index)
      sample[index] = more[index * length / kSample];
    Keys<Key>::rank(sample.data(), kSample, ranks.data());
    int64_t expected = wanted * kSample / length;
    return sample[std::ranges::find(ranks, expected + expected / 4 + 4) -
                  ranks.begin()];
  }

  std::span<Item> keepBest() {
    std::span<Item> all(items, count);
    std::span<Item> best =
        count <= kFewKeys<Key>
            ? std::span(LocalSort<Item>::sortFew(all, spare), wanted)
            : LocalSort<Item>::select(all, spare, LocalSort<Item>::measure(all),
                                      {0, wanted});
    if (best.data() == spare)
      std::swap(items, spare);
    count = wanted;
    return best;
  }

  const SortJob &job;
  int64_t wanted, count = 0;
  Item *items, *spare;
  Key bound = 0;
  /// Whether no later key can be better.
  bool isComplete = false;
  ChunkOf<Key> keys;
  ChunkOf<uint32_t> places;
};
} // namespace

template <typename Key>
static void selectInRows(const SortJob &job, int64_t first, int64_t last,
                         Placed<Key> *scratch) {
  Candidates<Key> candidates(job, scratch);
  Consumer<Key> consumer(job);
  if (job.length > kChunk) {
    for (; first < last; ++first) {
      std::span best = candidates.find(first, 0, job.length);
      consumer.seek(first * job.take, candidates.isLossy);
      consumer.add(best.subspan(job.skip));
    }
    return;
  }
  ChunkOf<Key> keys;
  for (int64_t batch = kChunk / job.length; first < last; first += batch) {
    int64_t count = std::min(batch, last - first) * job.length;
    consumer.seek(first * job.take,
                  produce(job, first * job.length, count, keys.data()));
    for (int64_t start = 0; start < count; start += job.length)
      consumer.add(candidates.findIn(&keys[start]).subspan(job.skip));
  }
}

/// Each part gives its best, which stay in the order of the parts.
template <typename Key>
static void selectInParts(const SortJob &job, int64_t row, int64_t parts,
                          Placed<Key> *scratch, const Workers &workers) {
  using Item = Placed<Key>;
  int64_t wanted = job.skip + job.take;
  std::span<Item> all(scratch, parts * wanted);
  Item *spare = scratch + all.size();
  std::atomic<bool> isLossy = false;
  workers.share(parts, parts, [&](int64_t worker, int64_t part) {
    Candidates<Key> candidates(
        job, spare + worker * Candidates<Key>::getScratch(wanted));
    std::ranges::copy(candidates.find(row, job.length * part / parts,
                                      job.length * (part + 1) / parts),
                      &all[part * wanted]);
    if (candidates.isLossy)
      isLossy = true;
  });
  Consumer<Key> consumer(job);
  consumer.seek(row * job.take, isLossy);
  consumer.add(LocalSort<Item>::select(
      all, spare, LocalSort<Item>::measure(all), {job.skip, job.take}));
}

template <typename Key>
void selectLowest(const SortJob &job, const Workers &workers) {
  // A key costs far less here than in a sort.
  constexpr int64_t kKeysOfPart = 8 * kKeysOfThread;
  int64_t wanted = job.skip + job.take;
  int64_t parts =
      job.rows >= 2 * workers.threads
          ? 1
          : std::clamp<int64_t>(job.length / std::max(16 * wanted, kKeysOfPart),
                                1, workers.threads);
  int64_t batch = std::max<int64_t>(kKeysOfPart / 2 / job.length, 1),
          batches = (job.rows + batch - 1) / batch;
  int64_t threads = std::max(parts, std::min(workers.threads, batches)),
          own = Candidates<Key>::getScratch(wanted);
  Storage storage =
      workers.allocate(threads * (own + wanted) * sizeof(Placed<Key>));
  auto *scratch = static_cast<Placed<Key> *>(storage.get());
  if (!scratch)
    return;
  if (parts > 1) {
    for (int64_t row = 0; row < job.rows; ++row)
      selectInParts(job, row, parts, scratch, workers);
    return;
  }
  workers.share(batches, threads, [&](int64_t worker, int64_t item) {
    selectInRows(job, item * batch, std::min((item + 1) * batch, job.rows),
                 scratch + worker * own);
  });
}

template void selectLowest<uint32_t>(const SortJob &, const Workers &);
template void selectLowest<uint64_t>(const SortJob &, const Workers &);

} // namespace mlir::td::runtime::sorting
