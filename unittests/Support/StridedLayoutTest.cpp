//===- StridedLayoutTest.cpp - Stride arithmetic against brute force ------===//

#include "TensorDialect/Support/StridedLayout.h"

#include <gtest/gtest.h>

using namespace mlir::td;
using Layout = StridedLayout<int64_t>;
using Ints = std::vector<int64_t>;

/// The address of each element, in row-major order.
static Ints listAddresses(const Layout &layout) {
  Ints addresses = {layout.offset};
  for (size_t d = 0; d < layout.rank(); ++d) {
    Ints next;
    for (int64_t address : addresses)
      for (int64_t i = 0; i < layout.sizes[d]; ++i)
        next.push_back(address + i * layout.strides[d]);
    addresses = next;
  }
  return addresses;
}

/// The only strides that can work are the distances of the first steps.
static bool canView(const Ints &addresses, const Ints &target) {
  Layout candidate{target, Ints(target.size()), addresses[0]};
  int64_t step = 1;
  for (size_t d = target.size(); d-- > 0; step *= target[d])
    candidate.strides[d] = target[d] == 1 ? 0 : addresses[step] - addresses[0];
  return listAddresses(candidate) == addresses;
}

static std::vector<Ints> listTuples(const Ints &choices, size_t length) {
  std::vector<Ints> tuples = {{}};
  for (size_t i = 0; i < length; ++i) {
    std::vector<Ints> longer;
    for (const Ints &tuple : tuples)
      for (int64_t choice : choices)
        longer.emplace_back(tuple).push_back(choice);
    tuples = longer;
  }
  return tuples;
}

/// All shapes of `count` elements, up to `rank`.
static std::vector<Ints> listShapes(int64_t count, int rank) {
  std::vector<Ints> shapes(count == 1 ? 1 : 0);
  for (int64_t size = 1; rank > 0 && size <= count; ++size)
    if (count % size == 0)
      for (const Ints &shape : listShapes(count / size, rank - 1))
        shapes.emplace_back(shape).push_back(size);
  return shapes;
}

TEST(StridedLayout, ViewRuleMatchesAddressEnumeration) {
  int64_t views = 0, copies = 0;
  for (size_t rank = 0; rank <= 3; ++rank) {
    for (const Ints &sizes : listTuples({1, 2, 3, 4}, rank)) {
      std::vector<Ints> targets = listShapes(productOf(sizes), 4);
      for (const Ints &strides :
           listTuples({-2, -1, 0, 1, 2, 3, 4, 6, 12}, rank)) {
        Layout layout{sizes, strides, 100};
        Ints addresses = listAddresses(layout);
        for (const Ints &target : targets) {
          auto [view, exists] = layout.reshaped(target);
          bool isRight = exists != 0 ? listAddresses(view) == addresses
                                     : !canView(addresses, target);
          ASSERT_TRUE(isRight)
              << testing::PrintToString(std::tie(sizes, strides, target));
          ++(exists != 0 ? views : copies);
        }
      }
    }
  }
  EXPECT_GT(views, 100'000);
  EXPECT_GT(copies, 100'000);
}

TEST(StridedLayout, EmptyTensorsAlwaysAlias) {
  Layout empty{{0, 3, 4}, {5, 7, 9}};
  EXPECT_TRUE(empty.reshaped({3, 4, 0}).exists);
  EXPECT_EQ(empty.reshaped({3, 4, 0}).layout.strides, (Ints{4, 1, 1}));
  EXPECT_EQ(empty.reshaped({0, 3, 4}).layout.strides, empty.strides);
}

TEST(StridedLayout, RowMajorIgnoresUnitDimensions) {
  EXPECT_TRUE((Layout{{1, 5, 1}, {9, 1, 7}}).isRowMajor());
  EXPECT_FALSE((Layout{{2, 2, 2}, {3, 3, 1}}).isRowMajor());
}

TEST(StridedLayout, SlicesFollowPython) {
  auto slice = [](int64_t start, int64_t stop, int64_t step) {
    return listAddresses(Layout::rowMajor({5}).sliced(
        0, SliceRange<int64_t>::get(5, start, stop, step)));
  };
  EXPECT_EQ(slice(-9, 2, 1), (Ints{0, 1}));
  EXPECT_EQ(slice(5, 8, 1), Ints());
  EXPECT_EQ(slice(3, -100, -2), (Ints{3, 1}));
  EXPECT_EQ(slice(kMaxInt, -kMaxInt, -1), (Ints{4, 3, 2, 1, 0}));
  EXPECT_EQ(slice(1, kMaxInt, kMaxInt), Ints{1});
}

TEST(StridedLayout, TileIsASpaceOfTwiceTheRank) {
  EXPECT_EQ(listAddresses(Layout{{2}, {3}}.tiled({2, 2})),
            (Ints{0, 3, 0, 3, 0, 3, 0, 3}));
}

TEST(StridedLayout, SizesThatOverflowSaturate) {
  EXPECT_TRUE(fitsInMemory(Ints{1 << 30, 1 << 30}, 4));
  EXPECT_FALSE(fitsInMemory(Ints{1 << 30, 1 << 30, 0}, 8));
  EXPECT_EQ((Layout{{3, 3}, {kMaxInt / 2, -4}}).span(), kMaxInt);
}

TEST(StridedLayout, VectorsAreAsWideAsEveryRowIsAligned) {
  auto getLanes = [](const StridedLayout<int64_t> &layout) {
    int64_t lanes = 4;
    while (layout.hasAlignedRows(4 * lanes, 4) == 0 ||
           layout.sizes.back() % lanes != 0)
      lanes /= 2;
    return lanes;
  };
  for (auto [flat, nested, lanes] :
       {std::array<int64_t, 3>{17, 51, 1}, {18, 30, 2}, {32, 48, 4}}) {
    EXPECT_EQ(getLanes({{9, 16}, {flat, 1}}), lanes);
    StridedLayout<int64_t> rows{{9, 8, 3}, {nested, 3, 1}};
    EXPECT_EQ(std::pair(rows.canMerge(0), rows.canMerge(1)),
              (std::pair<int64_t, int64_t>(0, 1)));
    EXPECT_EQ(getLanes(rows.merged(1)), lanes);
  }
}
