//===- Product.cpp - Matrix products in tiles of shared memory ------------===//

#include "Codegen/GPU/Loops/Schedules.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// A block has a square tile of the result, and each thread a square of it.
static constexpr int64_t kThreadsAcross = 16, kThreadTile = 4,
                         kProductTile = kThreadsAcross * kThreadTile;
static_assert(kThreadsAcross * kThreadsAcross == kBlockSize);
/// The steps of the sums that are in shared memory at a time.
static constexpr int64_t kSlab = 16;
/// The padding spreads the steps over the banks, and keeps vectors aligned.
static constexpr int64_t kSlabPitch = kProductTile + kThreadTile;

namespace {
/// The part of one factor that a thread brings to shared memory.
struct SlabLoader {
  SlabLoader(GpuKernelBuilder &k, const Contraction &product,
             const Contraction::Side &side, Val batch, Val first, Ptr shared)
      : k(k), product(product), side(side), input(product.getInput(side)),
        shared(shared) {
    // Neighbouring threads take neighbours in memory.
    bool isDeep = input.getInnerStride() == 1;
    Val base = product.getOffset(k, input, product.batch, batch);
    Val last = k.get(product.count(side.loops)) - 1;
    for (int64_t turn = 0; turn < kSlab * kProductTile; turn += kBlockSize) {
      Val place =
          isDeep ? k.thread / kSlab + turn / kSlab : k.thread % kProductTile;
      steps.push_back(isDeep ? k.thread % kSlab
                             : k.thread / kProductTile + turn / kProductTile);
      places.push_back(place);
      offsets.push_back(base +
                        product.getOffset(k, input, side.loops,
                                          (first + place.to(64)).min(last)));
    }
  }

  /// The raw elements of the slab from `first` on. Past the end, the last step
  /// is read again.
  Vals load(Val first, Val depth) const {
    Vals raw;
    for (auto [offset, step] : llvm::zip_equal(offsets, steps))
      raw.push_back(input.load(
          k, offset + product.getOffset(k, input, product.depth,
                                        (first + step.to(64)).min(depth - 1))));
    return raw;
  }

  void store(ArrayRef<Val> raw, Val first, Val depth) const {
    for (auto [element, step, place] : llvm::zip_equal(raw, steps, places))
      product.store(
          k, getPlace(step, place),
          (first + step.to(64) < depth)
              .select(product.getFactor(k, side, element), product.getZero(k)));
  }

  Ptr getPlace(Val step, Val place) const {
    return shared + (step * kSlabPitch + place) * product.getBytes();
  }

  GpuKernelBuilder &k;
  const Contraction &product;
  const Contraction::Side &side;
  const Operand &input;
  Ptr shared;
  Vals steps, places, offsets;
};
} // namespace

static Exprs getProductGrid(const Contraction &product) {
  return {product.count(product.batch),
          divideUp(product.count(product.rows.loops), kProductTile),
          divideUp(product.count(product.columns.loops), kProductTile)};
}

static void emitProduct(GpuKernelBuilder &k, const Contraction &product) {
  Vals at = k.delinearize(k.block.to(64), getProductGrid(product));
  Val firstRow = at[1] * kProductTile, firstColumn = at[2] * kProductTile;
  int64_t slabBytes = kSlab * kSlabPitch * product.getBytes();
  Ptr shared = k.borrowShared(2 * slabBytes);
  SlabLoader rows(k, product, product.rows, at[0], firstRow, shared);
  SlabLoader columns(k, product, product.columns, at[0], firstColumn,
                     shared + slabBytes);
  // A thread's rows are neighbours, and its columns lie between other threads'.
  Val row = k.thread / kThreadsAcross * kThreadTile;
  Val column = k.thread % kThreadsAcross;

  Val depth = k.get(product.count(product.depth));
  Vals sums = k.loop(
      k.i64(0), depth, kSlab,
      Vals(kThreadTile * kThreadTile, product.getZero(k)),
      [&](Val first, Vals tile) {
        Vals left = rows.load(first, depth), right = columns.load(first, depth);
        k.barrier();
        rows.store(left, first, depth);
        columns.store(right, first, depth);
        k.barrier();
        for (int64_t step : llvm::seq(kSlab)) {
          Val strip =
              product.load(k, rows.getPlace(k.i32(step), row), kThreadTile);
          for (int64_t j : llvm::seq(kThreadTile)) {
            Val factor = product.load(
                k, columns.getPlace(k.i32(step), column + j * kThreadsAcross));
            for (int64_t i : llvm::seq(kThreadTile)) {
              Val &sum = tile[i * kThreadTile + j];
              sum = product.multiplyAdd(k, k.lane(strip, i), factor, sum);
            }
          }
        }
        return tile;
      });

  const Operand &output = product.getOutput();
  Val base = product.getOffset(k, output, product.batch, at[0]);
  auto locate = [&](const Contraction::Side &side, Val index) {
    Val count = k.get(product.count(side.loops));
    return std::pair(index < count, product.getOffset(k, output, side.loops,
                                                      index.min(count - 1)));
  };
  SmallVector<std::pair<Val, Val>> across;
  for (int64_t j : llvm::seq(kThreadTile))
    across.push_back(locate(
        product.columns, firstColumn + (column + j * kThreadsAcross).to(64)));
  for (int64_t i : llvm::seq(kThreadTile)) {
    std::pair<Val, Val> down =
        locate(product.rows, firstRow + (row + i).to(64));
    for (int64_t j : llvm::seq(kThreadTile))
      k.when(down.first & across[j].first, [&] {
        product.finish(k, base + down.second + across[j].second,
                       sums[i * kThreadTile + j]);
      });
  }
}

Candidate cuda::getProduct(GpuKernelBuilder &kernel,
                           const Contraction &product) {
  // Only `reduce` shares one long sum among blocks.
  constexpr int64_t kFewLines = 4, kFewTiles = 16, kLongSum = 1 << 13;
  Expr blocks = productOf(getProductGrid(product));
  Expr pays =
      both(both(isLess(kFewLines, product.count(product.rows.loops)),
                isLess(kFewLines, product.count(product.columns.loops))),
           either(isLess(kFewTiles, blocks),
                  isAtMost(product.count(product.depth), kLongSum)));
  return {getSchedule("product", product.op),
          1,
          0,
          [&kernel, &product] { emitProduct(kernel, product); },
          pays,
          blocks};
}
