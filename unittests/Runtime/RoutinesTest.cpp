//===- RoutinesTest.cpp - Each form that this machine runs ----------------===//

#include "TensorDialect/ABI/Routines.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

using namespace mlir::td::runtime;

TEST(Routines, ListTheBitsAtEveryDensity) {
  constexpr uint16_t kUntouched = 0xffff;
  std::mt19937 random(1);
  for (const Routines &form : getRoutines()) {
    for (double density : {0.0, 0.01, 0.03, 0.1, 0.5, 1.0}) {
      for (int64_t count : {1, 7, 128}) {
        std::vector<uint64_t> words(count);
        std::vector<uint16_t> expected;
        for (int64_t bit = 0; bit < 64 * count; ++bit) {
          if (!std::bernoulli_distribution(density)(random))
            continue;
          words[bit / 64] |= uint64_t{1} << bit % 64;
          expected.push_back(bit);
        }
        std::vector<uint16_t> list(expected.size() + kListSlack + 1,
                                   kUntouched);
        form.listBits(words.data(), count, std::ssize(expected), list.data());
        EXPECT_EQ(list.back(), kUntouched);
        list.resize(expected.size());
        EXPECT_EQ(list, expected);
      }
    }
  }
}

TEST(Routines, CopyAtEveryAlignment) {
  std::vector<char> from(300);
  std::iota(from.begin(), from.end(), 1);
  for (const Routines &form : getRoutines()) {
    for (int64_t start = 0; start < 64; ++start) {
      for (int64_t bytes : {0, 1, 63, 64, 65, 200}) {
        std::vector<char> to(from.size()), expected = to;
        std::copy_n(from.begin(), bytes, expected.begin() + start);
        form.copy(&to[start], from.data(), bytes, /*bypassCache=*/1);
        EXPECT_EQ(to, expected);
      }
    }
  }
}

/// Its buffers have no byte to spare, so that a sanitizer sees any overrun.
TEST(Routines, ShuffleAnyLayoutInAnyShares) {
  std::mt19937 random(1);
  auto draw = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int trial = 0; trial < 2000; ++trial) {
    StridedCopy copy{.elementBytes = int64_t{1} << draw(0, 4),
                     .rank = draw(1, 4)};
    std::vector<int64_t> sources = {0};
    for (int64_t loop = copy.rank - 1, longLoop = draw(0, loop); loop >= 0;
         --loop) {
      auto &[extent, stride] = copy.loops[loop];
      extent = loop == longLoop ? draw(1, 150) : draw(1, 5);
      stride =
          (draw(0, 3) == 0 ? draw(-200, 200) : draw(-2, 6)) * copy.elementBytes;
      auto inner = std::ssize(sources);
      for (int64_t at = inner; at < inner * extent; ++at)
        sources.push_back(sources[at - inner] + stride);
    }
    auto [lowest, highest] = std::ranges::minmax(sources);
    std::vector<char> from(highest - lowest + copy.elementBytes), expected;
    std::ranges::generate(from, [&] { return static_cast<char>(random()); });
    copy.from = from.data() - lowest;
    for (int64_t source : sources)
      std::copy_n(copy.from + source, copy.elementBytes,
                  std::back_inserter(expected));

    int64_t cut = draw(0, std::ssize(sources));
    for (const Routines &form : getRoutines()) {
      std::vector<char> to(expected.size());
      copy.to = to.data();
      // The first share must not write into the second.
      form.shuffle(&copy, cut, std::ssize(sources));
      form.shuffle(&copy, 0, cut);
      ASSERT_EQ(to, expected) << "trial " << trial;
    }
  }
}
