//===- Buckets.cpp - A long row, in buckets that fit the cache ------------===//
//
// One reading counts the keys in fine bins. Neighbouring bins form buckets of
// about one size, however the keys are spread. A second reading moves each key
// to its bucket, and then each thread sorts whole buckets. So the keys go to
// memory once. A bucket that has no wanted rank is dropped.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Sort/Chunks.h"
#include "Runtime/Sort/Sort.h"
#include "Runtime/Sort/Tally.h"

#include <optional>

namespace mlir::td::runtime::sorting {

namespace {
/// A row, or a bucket of it that was too large.
template <typename Item>
class Partition {
  using Key = Item::Key;

  /// More buckets would evict each other's lines, and smaller ones pay more for
  /// their counters than for their keys.
  static constexpr int64_t kMostBuckets = 1024, kLeastBucket = 4096,
                           kLargestBucket = 1 << 18;
  static constexpr uint16_t kDropped = UINT16_MAX;

  struct Bucket {
    uint32_t lowBin, highBin;
    /// The rank of its first key, and that key's place in the list.
    int64_t rank, start, count = 0;
  };
  /// Each distinct key in order, with its count.
  using Runs = std::vector<std::pair<Key, int64_t>>;
  struct Part {
    Range<Key> range;
    bool ascends = true, isLossy = false, isTallied = true;
  };

public:
  const SortJob &job;
  const Workers &workers;
  int64_t row, length = job.length;
  /// For a bucket: its keys, the rank of its first, and a list that is free.
  Item *given = nullptr;
  int64_t firstRank = 0;
  Item *list = nullptr;
  bool isLossy = false;

  /// Gives up before the first result if the keys turn out to need positions.
  bool run() {
    std::optional<Range<Key>> known;
    std::vector<Key> sample = given ? std::vector<Key>() : takeSample();
    if (std::ranges::is_sorted(sample)) {
      Part all = summarize();
      if (lacksPositions(all))
        return false;
      if (all.ascends)
        return emitUnchanged();
      known = all.range;
    }
    if (!Item::kHasPosition && !given &&
        Tally<Key>().add(sample.data(), std::ssize(sample))) {
      Runs runs = tally();
      if (isLossy || !runs.empty())
        return !isLossy && emitRuns(runs);
    }
    return split(
        known.value_or(Keys<Key>::measure(sample.data(), std::ssize(sample))));
  }

  /// `guess` holds most of the wanted keys.
  bool split(const Range<Key> &guess) {
    bins = Bins<Key>::cover(
        guess.least, guess.most,
        std::clamp<int>(std::bit_width<uint64_t>(length) - 7, 8, 16));
    Storage counters = workers.allocate(parts * bins.count * sizeof(uint32_t));
    if (!counters)
      return true;
    counts = static_cast<uint32_t *>(counters.get());

    Part all = countBins();
    if (lacksPositions(all))
      return false;
    if (!Item::kHasPosition && bins.shift == 0 &&
        getCount(0) + getCount(bins.count - 1) == 0)
      return emitRuns(listBins());
    planBuckets();
    Storage storage = list ? Storage() : workers.allocate(kept * sizeof(Item));
    list = list ? list : static_cast<Item *>(storage.get());
    if (!list)
      return true;
    distribute();
    counters.reset();
    sortSmallBuckets(all.range);
    std::vector<Bucket> crowded = sortLargeBuckets();
    storage.reset();
    for (const Bucket &bucket : crowded) {
      Partition again{job, workers, row};
      again.isLossy = isLossy;
      again.window = getWanted(bucket);
      again.split(bins.narrow(all.range, bucket.lowBin, bucket.highBin));
    }
    return true;
  }

  int64_t parts = std::clamp<int64_t>(length / (4 * kKeysOfThread), 1,
                                      workers.threads *(length >> 20 ? 2 : 1));
  Window window{job.skip - firstRank, job.take};
  Bins<Key> bins = {};
  /// By part and bin.
  uint32_t *counts = nullptr;

  std::vector<Bucket> buckets = {};
  std::vector<uint16_t> bucketOfBin = {};
  int64_t kept = 0;

private:
  bool lacksPositions(const Part &all) {
    isLossy |= all.isLossy;
    return isLossy && !Item::kHasPosition;
  }

  /// Returns whether they are lossy.
  bool load(int64_t first, int64_t count, Key *keys) const {
    if (!given)
      return produce(job, row * job.length + first, count, keys);
    for (int64_t index = 0; index < count; ++index)
      keys[index] = given[first + index].key;
    return false;
  }

  int64_t getStart(int64_t part) const { return length * part / parts; }

  /// Calls `body(found, part, first, count, keys)` for each chunk of each part,
  /// and returns what all have found.
  template <typename Body>
  Part read(Body body) const {
    std::vector<Part> found(parts);
    workers.share(parts, parts, [&](int64_t, int64_t part) {
      ChunkOf<Key> keys;
      Part own;
      int64_t last = getStart(part + 1);
      for (int64_t first = getStart(part); first < last; first += kChunk) {
        int64_t count = std::min(kChunk, last - first);
        own.isLossy |= load(first, count, keys.data());
        body(own, part, first, count, keys.data());
      }
      found[part] = own;
    });
    Part all;
    for (const Part &part : found) {
      all.ascends &= part.ascends && all.range.most <= part.range.least;
      all.isLossy |= part.isLossy;
      all.isTallied &= part.isTallied;
      all.range.add(part.range);
    }
    return all;
  }

  std::vector<Key> takeSample() const {
    constexpr int64_t kPlaces = 32, kRun = 16;
    std::vector<Key> sample(kPlaces * kRun + SortChunk::kSlack);
    for (int64_t place = 0; place < kPlaces; ++place)
      load((length - kRun) * place / (kPlaces - 1), kRun,
           &sample[place * kRun]);
    sample.resize(kPlaces * kRun);
    return sample;
  }

  Part summarize() const {
    return read([](Part &found, int64_t, int64_t, int64_t count, Key *keys) {
      found.ascends = found.ascends && found.range.most <= keys[0] &&
                      Keys<Key>::ascend(keys, count);
      found.range.add(Keys<Key>::measure(keys, count));
    });
  }

  /// None if there are too many distinct keys.
  Runs tally() {
    std::vector<Tally<Key>> tallies(parts);
    Part all =
        read([&](Part &found, int64_t part, int64_t, int64_t count, Key *keys) {
          found.isTallied = found.isTallied && tallies[part].add(keys, count);
        });
    isLossy = all.isLossy;
    for (int64_t part = 1; part < parts; ++part)
      all.isTallied = all.isTallied && tallies[0].add(tallies[part]);
    Runs runs;
    if (all.isTallied)
      tallies[0].forEach(
          [&](Key key, int64_t count) { runs.emplace_back(key, count); });
    return runs;
  }

  /// For bins of one key each.
  Runs listBins() const {
    Runs runs;
    for (uint32_t bin = 1; bin + 1 < bins.count; ++bin)
      runs.emplace_back(bins.first + bin - 1, getCount(bin));
    return runs;
  }

  Part countBins() const {
    return read([this](Part &found, int64_t part, int64_t first, int64_t count,
                       Key *keys) {
      uint32_t *own = counts + part * bins.count;
      if (first == getStart(part))
        std::fill_n(own, bins.count, 0);
      ChunkOf<uint32_t> places;
      found.range.add(Keys<Key>::measure(keys, count));
      Keys<Key>::classify(keys, count, bins, places.data());
#pragma GCC unroll 4
      for (int64_t index = 0; index < count; ++index)
        ++own[places[index]];
    });
  }

  int64_t getCount(uint32_t bin) const {
    int64_t count = 0;
    for (int64_t part = 0; part < parts; ++part)
      count += counts[part * bins.count + bin];
    return count;
  }

  void seek(Consumer<Key> &consumer, int64_t rank) const {
    consumer.seek(row * job.take + firstRank + rank - job.skip, isLossy);
  }

  /// Threads share the wanted ranks: `body(consumer, first, last)`.
  template <typename Body>
  bool emit(Body body) const {
    int64_t first = std::max<int64_t>(window.skip, 0),
            count = std::min(window.getEnd(), length) - first;
    workers.share(parts, parts, [&](int64_t, int64_t part) {
      Consumer<Key> consumer(job);
      seek(consumer, first + count * part / parts);
      body(consumer, first + count * part / parts,
           first + count * (part + 1) / parts);
    });
    return true;
  }

  bool emitUnchanged() const {
    return emit([this](Consumer<Key> &consumer, int64_t first, int64_t last) {
      if (given)
        return consumer.add(std::span(given + first, given + last));
      for (ChunkOf<Key> keys; first < last; first += kChunk) {
        int64_t count = std::min(kChunk, last - first);
        load(first, count, keys.data());
        consumer.add(count, [&keys, first](int64_t index) {
          return Item::make(keys[index], first + index);
        });
      }
    });
  }

  bool emitRuns(const Runs &runs) const {
    return emit([&](Consumer<Key> &consumer, int64_t first, int64_t last) {
      int64_t end = 0;
      for (auto [key, length] : runs) {
        int64_t count =
            std::max<int64_t>(std::min(end += length, last) - first, 0);
        consumer.add(count, [key](int64_t) { return Plain<Key>{key}; });
        first += count;
      }
    });
  }

  void planBuckets() {
    int64_t wanted = std::max(length / kMostBuckets, kLeastBucket), rank = 0;
    bucketOfBin.assign(bins.count, kDropped);
    for (uint32_t bin = 0; bin < bins.count; ++bin) {
      int64_t count = getCount(bin);
      if (count != 0 && window.meets(rank, count)) {
        if (buckets.empty() || buckets.back().count + count > wanted)
          buckets.push_back({bin, bin, rank, kept});
        buckets.back().highBin = bin;
        buckets.back().count += count;
        bucketOfBin[bin] = buckets.size() - 1;
        kept += count;
      }
      rank += count;
    }
  }

  void distribute() const {
    // By part and bucket, each part in lines of its own.
    size_t pitch = buckets.size() + 8;
    std::vector<Item *> cursors(parts * pitch);
    for (size_t number = 0; number < buckets.size(); ++number) {
      Item *next = list + buckets[number].start;
      for (int64_t part = 0; part < parts; ++part) {
        cursors[part * pitch + number] = next;
        for (uint32_t bin = buckets[number].lowBin;
             bin <= buckets[number].highBin; ++bin)
          next += counts[part * bins.count + bin];
      }
    }
    read([&](Part &, int64_t part, int64_t first, int64_t count, Key *keys) {
      ChunkOf<uint32_t> places;
      Keys<Key>::classify(keys, count, bins, places.data());
      auto move = [&, next = &cursors[part * pitch],
                   table = bucketOfBin.data()](auto getItem) {
#pragma GCC unroll 4
        for (int64_t index = 0; index < count; ++index) {
          uint16_t bucket = table[places[index]];
          if (bucket == kDropped)
            continue;
          Item *place = next[bucket]++;
          // The hardware follows far fewer streams than these.
          __builtin_prefetch(reinterpret_cast<char *>(place) + 64, 1);
          *place = getItem(index);
        }
      };
      if (given)
        move([from = given + first](int64_t index) { return from[index]; });
      else
        move([=](int64_t index) {
          return Item::make(keys[index], first + index);
        });
    });
  }

  /// One thread would hold the others up with a larger bucket.
  bool isSmall(const Bucket &bucket) const {
    return bucket.count <=
           std::clamp(kept / workers.threads, 8 * kLeastBucket, kLargestBucket);
  }

  Window getWanted(const Bucket &bucket) const {
    int64_t first = std::max(window.skip, bucket.rank);
    return {first,
            std::min(window.getEnd(), bucket.rank + bucket.count) - first};
  }

  void sortSmallBuckets(const Range<Key> &range) const {
    int64_t largestSmall = 0;
    for (const Bucket &bucket : buckets)
      if (isSmall(bucket))
        largestSmall = std::max(largestSmall, bucket.count);
    int64_t threads = std::min(workers.threads, std::ssize(buckets));
    Storage spare = workers.allocate(threads * largestSmall * sizeof(Item));
    if (!spare || workers.mustStop())
      return;
    workers.share(std::ssize(buckets), threads, [&](int64_t worker, int64_t n) {
      if (isSmall(buckets[n]))
        sortBucket(buckets[n], range,
                   static_cast<Item *>(spare.get()) + worker * largestSmall);
    });
  }

  /// Each has one bin, and so a far narrower range. Returns those for which a
  /// second list would be too long: they are read from the row again.
  std::vector<Bucket> sortLargeBuckets() const {
    std::vector<Bucket> crowded;
    for (const Bucket &bucket : buckets) {
      if (isSmall(bucket) || workers.mustStop())
        continue;
      Partition inner{job,
                      workers,
                      row,
                      bucket.count,
                      list + bucket.start,
                      firstRank + bucket.rank,
                      given,
                      isLossy};
      if (given || kept + bucket.count <= length + length / 4)
        inner.run();
      else if (inner.summarize().ascends)
        inner.emitUnchanged();
      else
        crowded.push_back(bucket);
    }
    return crowded;
  }

  void sortBucket(const Bucket &bucket, const Range<Key> &range,
                  Item *spare) const {
    Window wanted = getWanted(bucket);
    Consumer<Key> consumer(job);
    seek(consumer, wanted.skip);
    consumer.add(LocalSort<Item>::select(
        std::span(list + bucket.start, bucket.count), spare,
        bins.narrow(range, bucket.lowBin, bucket.highBin),
        {wanted.skip - bucket.rank, wanted.take}));
  }
};
} // namespace

template <typename Key>
void sortByBuckets(const SortJob &job, int64_t row, const Workers &workers) {
  if (job.needsPositions != 0 ||
      !Partition<Plain<Key>>{job, workers, row}.run())
    Partition<Placed<Key>>{job, workers, row}.run();
}

template void sortByBuckets<uint32_t>(const SortJob &, int64_t,
                                      const Workers &);
template void sortByBuckets<uint64_t>(const SortJob &, int64_t,
                                      const Workers &);

} // namespace mlir::td::runtime::sorting
