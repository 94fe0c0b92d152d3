//===- RoutinesTest.cpp - Each form that this machine runs ----------------===//

#include "TensorDialect/ABI/Routines.h"

#include <gtest/gtest.h>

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
