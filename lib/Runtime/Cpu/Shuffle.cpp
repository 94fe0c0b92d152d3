//===- Shuffle.cpp - Copies of pixels whose size is known only now --------===//
//
// The short loops at the end make a pixel, and as many pixels as fit in a cache
// line make a step, or else one. A table says which vectors of the source a
// step loads, and where their bytes go. A step may read and write more than its
// pixels, so the few at the ends of the memory are copied by elements.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Cpu/Shuffle.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

using namespace mlir::td;
using namespace mlir::td::runtime;

static constexpr int64_t kLineBytes = 64, kMostPixelBytes = 256;

namespace {
/// One load of a step.
struct Window {
  static constexpr uint8_t kNone = 0x80;

  /// For each byte of a stored vector: its place in the load.
  std::array<uint8_t, kLineBytes> picks;
  int64_t offset;
  /// Whether the vector is complete with it.
  bool isLast;
};

class PixelCopy {
public:
  using Steps = void (*)(const PixelCopy &, char *, const char *, int64_t);

  PixelCopy(const StridedCopy &copy, int64_t vectorBytes) : copy(copy) {
    for (int64_t loop = 0; loop < copy.rank; ++loop)
      addLoop(copy.loops[loop]);
    for (int64_t byte = 0; byte < pixelBytes; ++byte)
      sources[byte] = byte;
    while (rank > 1 && loops[rank - 1].extent * pixelBytes <= kMostPixelBytes)
      repeatSources(loops[--rank], pixelBytes);
    int64_t filled = pixelBytes;
    pixels = std::max<int64_t>(kLineBytes / pixelBytes, 1);
    repeatSources({pixels, loops[rank - 1].stride}, filled);
    toStep = filled;
    fromStep = pixels * loops[rank - 1].stride;
    for (int64_t first = 0; vectorBytes != 0 && first < toStep;
         first += vectorBytes)
      addWindows(first, vectorBytes);
  }

  /// The pixels that start within those elements.
  void run(int64_t begin, int64_t end, Steps steps) const {
    auto round = [&](int64_t element) {
      return (element * copy.elementBytes + pixelBytes - 1) / pixelBytes;
    };
    // A load for each few elements is no faster than copying them.
    bool pays = steps && 2 * numWindows * copy.elementBytes <= toStep;
    const StridedCopy::Loop &row = loops[rank - 1];
    for (int64_t pixel = round(begin), last = round(end); pixel < last;) {
      int64_t from = 0, rest = pixel;
      for (int64_t loop = rank - 1; loop >= 0; rest /= loops[loop--].extent)
        from += rest % loops[loop].extent * loops[loop].stride;
      int64_t count = std::min(row.extent - pixel % row.extent, last - pixel);
      runRow(pixel * pixelBytes, from, count, last * pixelBytes,
             pays ? steps : nullptr);
      pixel += count;
    }
  }

  std::array<Window, kMostPixelBytes> windows;
  int64_t numWindows = 0, toStep = 0, fromStep = 0;

private:
  void addLoop(StridedCopy::Loop loop) {
    (loop.stride < 0 ? lowest : highest) += (loop.extent - 1) * loop.stride;
    StridedCopy::Loop &outer = loops[rank - 1];
    if (loop.extent == 1)
      return;
    if (outer.extent == 1 || outer.stride == loop.extent * loop.stride)
      outer = {outer.extent * loop.extent, loop.stride};
    else
      loops[rank++] = loop;
  }

  void repeatSources(StridedCopy::Loop loop, int64_t &filled) {
    for (int64_t byte = filled; byte < loop.extent * filled; ++byte)
      sources[byte] = sources[byte - filled] + loop.stride;
    filled *= loop.extent;
  }

  /// For the vector that is stored at `first`.
  void addWindows(int64_t first, int64_t vectorBytes) {
    const int64_t *wanted = &sources[first];
    int64_t count = std::min(vectorBytes, toStep - first);
    for (int64_t start = *std::min_element(wanted, wanted + count);
         start != INT64_MAX;) {
      Window &window = windows[numWindows++];
      window.picks.fill(Window::kNone);
      window.offset = start;
      int64_t next = INT64_MAX;
      for (int64_t byte = 0; byte < count; ++byte) {
        if (wanted[byte] >= start + vectorBytes)
          next = std::min(next, wanted[byte]);
        else if (wanted[byte] >= start)
          window.picks[byte] = static_cast<uint8_t>(wanted[byte] - start);
      }
      firstRead = std::min(firstRead, start);
      lastRead = std::max(lastRead, start + vectorBytes);
      window.isLast = next == INT64_MAX;
      start = next;
    }
  }

  /// The places are offsets, and nothing is written from `end` on.
  void runRow(int64_t to, int64_t from, int64_t count, int64_t end,
              Steps steps) const {
    auto fits = [&](int64_t step) {
      return to + (step + 1) * toStep + kLineBytes <= end &&
             from + step * fromStep + firstRead >= lowest &&
             from + step * fromStep + lastRead <= highest;
    };
    auto copyElements = [&](int64_t step) {
      int64_t bytes = std::min(pixels, count - step * pixels) * pixelBytes;
      copyEach(copy.to + to + step * toStep, copy.from + from + step * fromStep,
               bytes);
    };
    int64_t first = 0, all = (count + pixels - 1) / pixels, last = all;
    for (; first < all && !(steps && fits(first)); ++first)
      copyElements(first);
    while (last > first && !fits(last - 1))
      --last;
    if (first < last)
      steps(*this, copy.to + to + first * toStep,
            copy.from + from + first * fromStep, last - first);
    for (; last < all; ++last)
      copyElements(last);
  }

  template <int64_t kBytes = 1>
  void copyEach(char *to, const char *from, int64_t bytes) const {
    if constexpr (kBytes < 16)
      if (copy.elementBytes != kBytes)
        return copyEach<2 * kBytes>(to, from, bytes);
    for (int64_t byte = 0; byte < bytes; byte += kBytes)
      std::memcpy(to + byte, from + sources[byte], kBytes);
  }

  const StridedCopy &copy;
  /// Around the pixel.
  std::array<StridedCopy::Loop, StridedCopy::kMostLoops> loops = {{{1, 0}}};
  int64_t rank = 1, pixelBytes = copy.elementBytes, pixels = 0;
  /// Of each byte of a step.
  std::array<int64_t, kMostPixelBytes> sources = {};
  /// The ends of the source's memory, and of what a step loads.
  int64_t lowest = 0, highest = copy.elementBytes, firstRead = 0, lastRead = 0;
};
} // namespace

void runtime::shufflePlainly(const StridedCopy *copy, int64_t begin,
                             int64_t end) {
  PixelCopy(*copy, /*vectorBytes=*/0).run(begin, end, nullptr);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] static void stepWithAvx2(const PixelCopy &table,
                                                 char *to, const char *from,
                                                 int64_t count) {
  const Window *first = table.windows.data(), *last = first + table.numWindows;
  int64_t toStep = table.toStep, fromStep = table.fromStep;
  auto load = [](const void *place) {
    return _mm_loadu_si128(static_cast<const __m128i *>(place));
  };
  for (int64_t step = 0; step < count; ++step) {
    auto *target = reinterpret_cast<__m128i *>(to + step * toStep);
    __m128i bytes = _mm_setzero_si128();
    for (const Window *window = first; window != last; ++window) {
      bytes |= _mm_shuffle_epi8(load(from + step * fromStep + window->offset),
                                load(window->picks.data()));
      if (window->isLast)
        _mm_storeu_si128(target++, std::exchange(bytes, _mm_setzero_si128()));
    }
  }
}

[[gnu::target("avx512bw,avx512vbmi")]] static void
stepWithAvx512(const PixelCopy &table, char *to, const char *from,
               int64_t count) {
  const Window *first = table.windows.data(), *last = first + table.numWindows;
  int64_t toStep = table.toStep, fromStep = table.fromStep;
  for (int64_t step = 0; step < count; ++step) {
    auto *target = reinterpret_cast<__m512i *>(to + step * toStep);
    __m512i bytes = _mm512_setzero_si512();
    for (const Window *window = first; window != last; ++window) {
      __m512i picks = _mm512_loadu_si512(window->picks.data());
      bytes = _mm512_mask_permutexvar_epi8(
          bytes, ~_mm512_movepi8_mask(picks), picks,
          _mm512_loadu_si512(from + step * fromStep + window->offset));
      if (window->isLast)
        _mm512_storeu_si512(target++, bytes);
    }
  }
}

void runtime::shuffleWithAvx2(const StridedCopy *copy, int64_t begin,
                              int64_t end) {
  PixelCopy(*copy, sizeof(__m128i)).run(begin, end, stepWithAvx2);
}

void runtime::shuffleWithAvx512(const StridedCopy *copy, int64_t begin,
                                int64_t end) {
  PixelCopy(*copy, sizeof(__m512i)).run(begin, end, stepWithAvx512);
}
#endif
