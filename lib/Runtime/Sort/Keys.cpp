//===- Keys.cpp - Loops over keys, in vectors -----------------------------===//

#include "Runtime/Sort/Keys.h"

#include "Runtime/Sort/Vectors.h"

#include <array>
#include <cstring>

namespace mlir::td::runtime::sorting {

namespace {
/// Its lanes are signed, which compare in one instruction.
template <typename Key>
struct Lanes {
  using Signed = std::make_signed_t<Key>;
  using Vector [[gnu::vector_size(32)]] = Signed;
  static constexpr int64_t kCount = sizeof(Vector) / sizeof(Key);
  static constexpr Signed kSign = std::numeric_limits<Signed>::min();

  static Signed toSigned(Key key) { return static_cast<Signed>(key) ^ kSign; }
  explicit Lanes(const Key *keys) {
    std::memcpy(&vector, keys, sizeof(vector));
    vector ^= kSign;
  }
  Vector vector;
};
} // namespace

template <typename Key>
Range<Key> Keys<Key>::measure(const Key *keys, int64_t count) {
  return runInVectors([=] {
    using L = Lanes<Key>;
    typename L::Signed least = ~L::kSign, most = L::kSign;
    Key any = 0, all = ~Key{0};
    for (int64_t index = 0; index < count; ++index) {
      typename L::Signed key = L::toSigned(keys[index]);
      least = key < least ? key : least;
      most = key > most ? key : most;
      any |= keys[index];
      all &= keys[index];
    }
    return Range<Key>{static_cast<Key>(least ^ L::kSign),
                      static_cast<Key>(most ^ L::kSign), any, all};
  });
}

template <typename Key>
bool Keys<Key>::ascend(const Key *keys, int64_t count) {
  return runInVectors([=] {
    Key descents = 0;
    for (int64_t index = 1; index < count; ++index)
      descents += keys[index] < keys[index - 1] ? 1 : 0;
    return descents == 0;
  });
}

template <typename Key>
void Keys<Key>::classify(const Key *keys, int64_t count, Bins<Key> bins,
                         uint32_t *found) {
  runInVectors([=] {
    for (int64_t index = 0; index < count; ++index)
      found[index] = bins.find(keys[index]);
  });
}

template <typename Key>
void Keys<Key>::rank(const Key *keys, int64_t count, uint32_t *ranks) {
  using L = Lanes<Key>;
  runInVectors([=] {
    std::array<typename L::Signed, kFewKeys<Key>> others;
    for (int64_t first = 0; first < count; first += L::kCount)
      std::memcpy(&others[first],
                  &static_cast<const L &>(L(keys + first)).vector, sizeof(L));
    typename L::Vector lane;
    for (int64_t index = 0; index < L::kCount; ++index)
      lane[index] = index;
    // A comparison that holds is -1. An equal key counts if it comes earlier.
    for (int64_t first = 0; first < count; first += L::kCount) {
      typename L::Vector own = L(keys + first).vector, ahead = {};
      int64_t end = std::min(first + L::kCount, count);
      for (int64_t other = 0; other < first; ++other)
        ahead += own < others[other];
      for (int64_t other = first; other < end; ++other)
        ahead -= (own > others[other]) |
                 ((own == others[other]) &
                  (lane > static_cast<L::Signed>(other - first)));
      for (int64_t other = end; other < count; ++other)
        ahead -= own > others[other];
      for (int64_t index = 0; index < L::kCount; ++index)
        ranks[first + index] = first + ahead[index];
    }
  });
}

/// Each of some groups has a key as low as its least.
template <typename Key, int64_t Groups>
static Key boundByGroups(const Key *keys, int64_t count, int64_t wanted) {
  using L = Lanes<Key>;
  return runInVectors([=] {
    std::array<typename L::Signed, Groups> least;
    for (int64_t group = 0; group < Groups; group += L::kCount) {
      typename L::Vector low = L(keys + group).vector;
      for (int64_t first = Groups; first + Groups <= count; first += Groups) {
        typename L::Vector next = L(keys + first + group).vector;
        low = next < low ? next : low;
      }
      std::memcpy(&least[group], &low, sizeof(low));
    }
    // The highest of those that fewer than `wanted` are below.
    typename L::Vector found = typename L::Vector{} + L::kSign;
    for (int64_t group = 0; group < Groups; group += L::kCount) {
      typename L::Vector own, below = {};
      std::memcpy(&own, &least[group], sizeof(own));
      for (typename L::Signed other : least)
        below -= own > other;
      found = ((below < static_cast<L::Signed>(wanted)) & (own > found))
                  ? own
                  : found;
    }
    typename L::Signed bound = L::kSign;
    for (int64_t index = 0; index < L::kCount; ++index)
      bound = std::max<typename L::Signed>(bound, found[index]);
    return static_cast<Key>(bound ^ L::kSign);
  });
}

template <typename Key>
Key Keys<Key>::boundRank(const Key *keys, int64_t count, int64_t wanted) {
  if (wanted <= 10 && count >= 32)
    return boundByGroups<Key, 16>(keys, count, wanted);
  if (wanted <= kLowRank && count >= 64)
    return boundByGroups<Key, 32>(keys, count, wanted);
  return std::numeric_limits<Key>::max();
}

template <typename Key>
int64_t Keys<Key>::filter(const Key *keys, int64_t count, Key bound,
                          uint32_t *places) {
  using L = Lanes<Key>;
  return runInVectors([=] {
    constexpr int64_t kWord = 32;
    std::array<uint32_t, 1024 / kWord + 1> words;
    int64_t found = 0;
    for (int64_t start = 0; start < count; start += 1024) {
      int64_t length = std::min<int64_t>(count - start, 1024), word = 0;
      for (; word * kWord < length; ++word) {
        uint32_t bits = 0;
        for (int64_t index = 0; index < kWord; ++index)
          bits |= uint32_t{L::toSigned(keys[start + word * kWord + index]) >
                           L::toSigned(bound)}
                  << index;
        words[word] = ~bits;
      }
      words[word - 1] &= ~uint32_t{0} >> (word * kWord - length);
      words[word] = 0;
      // Most words have few bits. Writing past the last one saves a branch for
      // each, which could not be predicted.
      for (int64_t pair = 0; pair < word; pair += 2) {
        uint64_t bits = words[pair] | uint64_t{words[pair + 1]} << kWord;
        uint32_t *next = places + found;
        found += std::popcount(bits);
        while (bits != 0)
          for (int round = 0; round < 6; ++round, bits &= bits - 1)
            *static_cast<volatile uint32_t *>(next++) =
                start + pair * kWord + std::countr_zero(bits);
      }
    }
    return found;
  });
}

template struct Keys<uint32_t>;
template struct Keys<uint64_t>;

} // namespace mlir::td::runtime::sorting
