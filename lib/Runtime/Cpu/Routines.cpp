//===- Routines.cpp - What the CPU's tasks call ---------------------------===//

#include "TensorDialect/ABI/Routines.h"

#include "Runtime/Cpu/Shuffle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

using namespace mlir::td::runtime;

using Positions = uint16_t __attribute__((vector_size(16)));

/// For each byte, where its bits are.
static constexpr auto kBitPositions = [] {
  std::array<std::array<uint16_t, 8>, 256> table = {};
  for (unsigned byte = 0; byte < 256; ++byte)
    for (unsigned bits = byte, lane = 0; bits != 0; bits &= bits - 1)
      table[byte][lane++] = std::countr_zero(bits);
  return table;
}();

/// A round writes past the last bit of a word rather than branch on each.
template <int BitsPerRound>
[[gnu::always_inline]] static inline void
listInRounds(const uint64_t *words, int64_t count, uint16_t *list) {
  for (int64_t index = 0; index < count; ++index) {
    uint64_t bits = words[index];
    uint16_t *next = list;
    list += std::popcount(bits);
    do {
      // Stores that are volatile are not packed into a vector first, which is
      // slower.
      for (int i = 0; i < BitsPerRound; ++i, bits &= bits - 1)
        *static_cast<volatile uint16_t *>(next++) =
            64 * index + std::countr_zero(bits);
    } while (bits != 0);
  }
}

[[gnu::always_inline]] static inline void
listBits(const uint64_t *words, int64_t count, int64_t found, uint16_t *list) {
  if (found < count)
    return listInRounds<2>(words, count, list);
  if (found < 5 * count / 2)
    return listInRounds<4>(words, count, list);
  const auto *bytes = reinterpret_cast<const uint8_t *>(words);
  Positions base = {}, positions;
#pragma GCC unroll 8
  for (int64_t index = 0; index < 8 * count; ++index, base += 8) {
    uint8_t byte = bytes[index];
    std::memcpy(&positions, &kBitPositions[byte], sizeof(positions));
    positions += base;
    std::memcpy(list, &positions, sizeof(positions));
    list += std::popcount(byte);
  }
}

static void copyPlainly(char *to, const char *from, int64_t bytes, int64_t) {
  std::memcpy(to, from, bytes);
}

#ifdef __x86_64__
[[gnu::target("avx2,bmi,popcnt")]] static void
listBitsWithAvx2(const uint64_t *words, int64_t count, int64_t found,
                 uint16_t *list) {
  listBits(words, count, found, list);
}

[[gnu::target("avx512bw,avx512vbmi2,bmi,popcnt")]] static void
listBitsWithAvx512(const uint64_t *words, int64_t count, int64_t found,
                   uint16_t *list) {
  if (found < count)
    return listInRounds<2>(words, count, list);
  uint16_t __attribute__((vector_size(64))) positions = {};
  for (uint16_t lane = 0; lane < 32; ++lane)
    positions[lane] = lane;
  for (int64_t half = 0; half < 2 * count; ++half, positions += 32) {
    auto bits = static_cast<uint32_t>(words[half / 2] >> half % 2 * 32);
    _mm512_storeu_si512(list, _mm512_maskz_compress_epi16(
                                  bits, reinterpret_cast<__m512i>(positions)));
    list += std::popcount(bits);
  }
}

[[gnu::target("avx2")]] static void
copyWithAvx2(char *to, const char *from, int64_t bytes, int64_t bypassCache) {
  constexpr int64_t kLine = 64;
  int64_t done =
      bypassCache != 0
          ? std::min(-reinterpret_cast<intptr_t>(to) & (kLine - 1), bytes)
          : bytes;
  if (done != 0)
    std::memcpy(to, from, done);
  for (int64_t end = bytes - (bytes - done) % kLine; done < end;
       done += sizeof(__m256i))
    _mm256_stream_si256(
        reinterpret_cast<__m256i *>(to + done),
        _mm256_loadu_si256(reinterpret_cast<const __m256i *>(from + done)));
  if (done != bytes)
    std::memcpy(to + done, from + done, bytes - done);
}
#endif

const std::vector<Routines> &mlir::td::runtime::getRoutines() {
  static const auto &forms = *[] {
    // It is never destroyed, since a task may run while the process ends.
    auto *found =
        new std::vector<Routines>{{listBits, copyPlainly, shufflePlainly}};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
      found->push_back({listBitsWithAvx2, copyWithAvx2, shuffleWithAvx2});
    if (__builtin_cpu_supports("avx512vbmi") &&
        __builtin_cpu_supports("avx512vbmi2"))
      found->push_back({listBitsWithAvx512, copyWithAvx2, shuffleWithAvx512});
#endif
    return found;
  }();
  return forms;
}
