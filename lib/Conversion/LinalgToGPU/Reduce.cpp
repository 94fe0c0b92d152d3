//===- Reduce.cpp - Long reductions ---------------------------------------===//
//
// A block takes a tile of results, and has `depth` threads for each. Where
// there are too few tiles to fill the device, several blocks share one, and the
// last of them to finish combines their totals. The order is the same in every
// run.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

static constexpr int64_t kReduceBlocks = 1024, kLoadsInFlight = 4;

/// The least power of two that is at least `count`, or else `limit`.
static Expr roundUpToPowerOfTwo(Expr count, int64_t limit) {
  Expr power = limit;
  for (int64_t smaller = limit / 2; smaller > 0; smaller /= 2)
    power = choose(isAtMost(count, smaller), Expr(smaller), power);
  return power;
}

namespace {
struct ReduceSchedule {
  Host &host;
  const Accumulation &sums;
  const LoopNest &nest = sums.nest;
  bool isAcross = sums.isAcrossRows();
  RowAccess access{isAcross || nest.numReductions == 0
                       ? 1
                       : kVectorBytes / nest.getMaxBytes()};
  Expr results = nest.getParallelCount(), length = nest.getReducedCount();
  Expr depth = getDepth(), width = divide(kBlockSize, depth);
  Expr tiles = divideUp(results, width);
  Expr parts =
      maximum(minimum(divide(kReduceBlocks, maximum(tiles, Expr(1))),
                      divide(length, depth *access.lanes * kLoadsInFlight * 2)),
              Expr(1));

  Expr getDepth() const {
    if (!isAcross)
      return roundUpToPowerOfTwo(
          divideUp(length, access.lanes * kLoadsInFlight), kBlockSize);
    return choose(isAtMost(kReduceBlocks * kBlockSize, results), Expr(1),
                  divide(kBlockSize, roundUpToPowerOfTwo(results, kWarpSize)));
  }

  /// Combines every `stride`th of the terms from `first` up to `count`.
  Int sumTerms(GpuKernel &k, Int first, Int count, Int stride, int64_t lanes,
               function_ref<Ints(Int)> load) const {
    Int identity = sums.getIdentity(k, lanes);
    // Copies of a term with branches would only take registers.
    int64_t inFlight = sums.hasPlainTerms() ? kLoadsInFlight : 1;
    auto round = [&](Int index, Ints total) -> Ints {
      SmallVector<Ints> loaded;
      for (int64_t i : llvm::seq(inFlight))
        loaded.push_back(load((index + stride * i).min(count - 1)));
      for (int64_t i : llvm::seq(inFlight))
        total[0] = sums.combine(
            k, total[0],
            (index + stride * i < count)
                .select(sums.getTerm(k, loaded[i], lanes), identity));
      return total;
    };
    Int total = k.loop(first, count, stride * inFlight, identity, round)[0];
    Int sum = lanes == 0 ? total : k.lane(total, 0);
    for (int64_t lane = 1; lane < lanes; ++lane)
      sum = sums.combine(k, sum, k.lane(total, lane));
    return sum;
  }

  /// A thread's share of the reduction at `place`: vectors, and then the rest.
  Int sumShare(GpuKernel &k, const Ints &place, Int first, Int stride) const {
    Exprs extents = nest.getReducedExtents();
    auto join = [&](const Ints &rest) {
      return llvm::to_vector(llvm::concat<const Int>(place, rest));
    };
    LoopNest inputs = nest;
    inputs.outputs.clear();
    Expr vectors = access.lanes == 1
                       ? 0
                       : choose(access.canAccess(inputs),
                                divide(length, access.lanes), Expr(0));
    Int total =
        sumTerms(k, first + k.get(vectors * access.lanes), k.get(length),
                 stride, 0, [&](Int index) {
                   return nest.load(k, join(k.delinearize(index, extents)));
                 });
    if (vectors == 0)
      return total;
    return sums.combine(
        k, total,
        sumTerms(k, first, k.get(vectors), stride, access.lanes,
                 [&](Int index) {
                   return access.load(
                       k, nest,
                       join(access.locate(k, index, access.getSpace(extents))));
                 }));
  }

  void run() const {
    int64_t bytes = sums.getTotalBytes();
    Value partials = host.allocate(
        choose(isEqual(parts, 1), Expr(0), tiles * parts * width), 8 * bytes);
    GpuKernel k(host, "reduce");
    Ptr shared = k.allocateShared(kBlockSize * bytes);
    // Neighbouring threads read neighbouring elements.
    Ints inBlock = k.delinearize(k.thread, isAcross ? Exprs{depth, width}
                                                    : Exprs{width, depth});
    Int column = inBlock[isAcross ? 1 : 0], level = inBlock[isAcross ? 0 : 1];
    Ints inGrid = k.delinearize(k.block, {tiles, parts});
    Int result = inGrid[0].to(64) * k.get(width) + column.to(64);
    Ints place = k.delinearize(result.min(k.get(results) - 1),
                               nest.getParallelExtents());

    auto getSlot = [&](Int distance) {
      return shared +
             (k.thread + distance * k.get(isAcross ? width : 1, 32)) * bytes;
    };
    // Gives the threads of level 0 the total of their column.
    auto combineLevels = [&](Int total) {
      return k.loopWhile(
          {total, k.get(depth, 32) / 2},
          [](Ints state) { return state[1] > 0; },
          [&](Ints state) -> Ints {
            sums.store(k, getSlot(k.i32(0)), state[0]);
            k.barrier();
            Int other = sums.load(
                k, getSlot((level < state[1]).select(state[1], k.i32(0))));
            k.barrier();
            return {sums.combine(k, state[0], other), state[1] / 2};
          })[0];
    };
    auto finish = [&](Int total) {
      k.when(level.equals(0) & (result < k.get(results)), [&] {
        sums.storeTotal(k, place,
                        sums.combine(k, sums.getStart(k, place), total));
      });
    };
    auto getPartial = [&](Int part) {
      Int block = inGrid[0] * k.get(parts, 32) + part;
      return k.getPointer(partials) +
             (block * k.get(width, 32) + column).to(64) * bytes;
    };
    auto combineParts = [&] {
      finish(combineLevels(
          k.loop(level, k.get(parts, 32), k.get(depth, 32), sums.getIdentity(k),
                 [&](Int part, Ints total) -> Ints {
                   return {sums.combine(
                       k, total[0],
                       sums.load(k, getPartial(part), /*isVolatile=*/true))};
                 })[0]));
    };

    Int first = (inGrid[1] * k.get(depth, 32) + level).to(64);
    Int total = combineLevels(sumShare(k, place, first, k.get(parts * depth)));
    k.when(
        k.test(isEqual(parts, 1)), [&] { finish(total); },
        [&] {
          k.when(level.equals(0),
                 [&] { sums.store(k, getPartial(inGrid[1]), total); });
          k.when(k.isLastToArrive(k.getTicket(inGrid[0]), k.get(parts, 32)),
                 combineParts);
        });
    k.launch(tiles * parts);
    memref::DeallocOp::create(host, partials);
  }
};
} // namespace

void cuda::scheduleReduce(Host &host, const Accumulation &sums) {
  ReduceSchedule{host, sums}.run();
}
