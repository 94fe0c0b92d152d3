//===- Reduce.cpp - Long reductions ---------------------------------------===//
//
// A block takes a tile of results, and has `depth` threads for each. Where
// there are too few tiles to fill the device, several blocks share one, and the
// last of them to finish combines their totals. The order is the same in every
// run.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Loops/Schedules.h"

#include "Codegen/GPU/Loops/RowsPlan.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Tiles that share blocks have a ticket each.
static int64_t getReduceBlocks() {
  GpuTarget reference = GpuTarget::getReference();
  return std::min(reference.multiprocessors *
                      reference.getWaveBlocks(kBlockSize),
                  2 * runtime::Workspace::kTickets);
}

namespace {
struct ReduceSchedule {
  const Accumulation &sums;
  const LoopNest &nest = sums.nest;
  Schedule settings = getSchedule("reduce", sums.op);
  int64_t loads = settings["loads"];
  bool isAcross = sums.isAcrossRows();
  RowAccess access{getLanes()};
  Expr results = nest.getParallelCount(), length = nest.getReducedCount();
  Expr depth = getDepth(), width = divide(kBlockSize, depth);
  Expr tiles = divideUp(results, width);
  Expr parts =
      maximum(minimum(divide(getReduceBlocks(), maximum(tiles, Expr(1))),
                      divide(length, depth *access.lanes * loads * 2)),
              Expr(1));

  /// Lanes that a thread gathers would each request the sectors again.
  int64_t getLanes() const {
    RowAccess wide{kVectorBytes / nest.getMaxBytes()};
    auto isGathered = [&](const Operand &x) {
      return isRefuted(wide.isWide(x));
    };
    return isAcross || nest.numReductions == 0 ||
                   llvm::any_of(nest.inputs, isGathered)
               ? 1
               : wide.lanes;
  }

  Expr getDepth() const {
    if (!isAcross)
      return roundUpToPowerOfTwo(divideUp(length, access.lanes * loads),
                                 kBlockSize);
    return choose(isAtMost(GpuTarget::getReference().getFullThreads(), results),
                  Expr(1),
                  divide(kBlockSize, roundUpToPowerOfTwo(results, kWarpSize)));
  }

  /// Combines every `stride`th of the terms from `first` up to `count`.
  Val sumTerms(GpuKernelBuilder &k, Val first, Val count, Val stride,
               int64_t lanes, function_ref<Vals(Val)> load) const {
    Val identity = sums.getIdentity(k, lanes);
    // Copies of a term with branches would only take registers.
    int64_t inFlight = sums.hasPlainTerms() ? loads : 1;
    auto round = [&](Val index, Vals total) -> Vals {
      SmallVector<Vals> loaded;
      for (int64_t i : llvm::seq(inFlight))
        loaded.push_back(load((index + stride * i).min(count - 1)));
      for (int64_t i : llvm::seq(inFlight))
        total[0] = sums.combine(
            k, total[0],
            (index + stride * i < count)
                .select(sums.getTerm(k, loaded[i], lanes), identity));
      return total;
    };
    Val total = k.loop(first, count, stride * inFlight, identity, round)[0];
    Val sum = lanes == 0 ? total : k.lane(total, 0);
    for (int64_t lane = 1; lane < lanes; ++lane)
      sum = sums.combine(k, sum, k.lane(total, lane));
    return sum;
  }

  /// A thread's share of the reduction at `place`: vectors, and then the rest.
  Val sumShare(GpuKernelBuilder &k, const Vals &place, Val first,
               Val stride) const {
    Exprs extents = nest.getReducedExtents();
    auto join = [&](const Vals &rest) {
      return llvm::to_vector(llvm::concat<const Val>(place, rest));
    };
    LoopNest inputs = nest;
    inputs.outputs.clear();
    Expr vectors = access.lanes == 1
                       ? 0
                       : choose(access.canAccess(inputs),
                                divide(length, access.lanes), Expr(0));
    Val total =
        sumTerms(k, first + k.get(vectors * access.lanes), k.get(length),
                 stride, 0, [&](Val index) {
                   return nest.load(k, join(k.delinearize(index, extents)));
                 });
    if (vectors == 0)
      return total;
    return sums.combine(
        k, total,
        sumTerms(k, first, k.get(vectors), stride, access.lanes,
                 [&](Val index) {
                   return access.load(
                       k, nest,
                       join(access.locate(k, index, access.getSpace(extents))));
                 }));
  }
};

/// One thread's view: its column is a result, and its level a share of that.
struct ReduceThread {
  const ReduceSchedule &plan;
  GpuKernelBuilder &k;
  Value partials;
  const Accumulation &sums = plan.sums;
  int64_t bytes = sums.getTotalBytes();
  Ptr shared = k.allocateShared(kBlockSize * bytes);
  // Neighbouring threads read neighbouring elements.
  Vals inBlock =
      k.delinearize(k.thread, plan.isAcross ? Exprs{plan.depth, plan.width}
                                            : Exprs{plan.width, plan.depth});
  Val column = inBlock[plan.isAcross ? 1 : 0],
      level = inBlock[plan.isAcross ? 0 : 1];
  Vals inGrid = k.delinearize(k.block, {plan.tiles, plan.parts});
  Val tile = inGrid[0], part = inGrid[1];
  Val result = tile.to(64) * k.get(plan.width) + column.to(64);
  Vals place = k.delinearize(result.min(k.get(plan.results) - 1),
                             plan.nest.getParallelExtents());

  Ptr getSlot(Val levelsAway) const {
    return shared +
           (k.thread + levelsAway * k.get(plan.isAcross ? plan.width : 1, 32)) *
               bytes;
  }
  Ptr getPartial(Val ofPart) const {
    Val block = tile * k.get(plan.parts, 32) + ofPart;
    return k.getPointer(partials) +
           (block * k.get(plan.width, 32) + column).to(64) * bytes;
  }

  /// Gives the threads of level 0 the total of their column.
  Val combineLevels(Val total) const {
    return k.loopWhile(
        {total, k.get(plan.depth, 32) / 2},
        [](Vals state) { return state[1] > 0; },
        [&](Vals state) -> Vals {
          sums.store(k, getSlot(k.i32(0)), state[0]);
          k.barrier();
          Val other = sums.load(
              k, getSlot((level < state[1]).select(state[1], k.i32(0))));
          k.barrier();
          return {sums.combine(k, state[0], other), state[1] / 2};
        })[0];
  }

  Val sumPartials() const {
    return k.loop(level, k.get(plan.parts, 32), k.get(plan.depth, 32),
                  sums.getIdentity(k), [&](Val other, Vals total) -> Vals {
                    return {sums.combine(
                        k, total[0],
                        sums.load(k, getPartial(other), /*isVolatile=*/true))};
                  })[0];
  }

  void storeResult(Val total) const {
    k.when(level.equals(0) & (result < k.get(plan.results)), [&] {
      sums.storeTotal(k, place,
                      sums.combine(k, sums.getStart(k, place), total));
    });
  }

  void emit() const {
    Val first = (part * k.get(plan.depth, 32) + level).to(64);
    Val total = combineLevels(
        plan.sumShare(k, place, first, k.get(plan.parts * plan.depth)));
    k.when(
        k.test(isEqual(plan.parts, 1)), [&] { storeResult(total); },
        [&] {
          k.when(level.equals(0),
                 [&] { sums.store(k, getPartial(part), total); });
          k.when(k.isLastToArrive(k.getTicket(tile), k.get(plan.parts, 32)),
                 [&] { storeResult(combineLevels(sumPartials())); });
        });
  }
};
} // namespace

void cuda::scheduleReduce(GpuHostBuilder &host, const Accumulation &sums) {
  ReduceSchedule plan{sums};
  Expr blocks = plan.tiles * plan.parts;
  Value partials = host.allocate(
      choose(isEqual(plan.parts, 1), Expr(0), blocks * plan.width),
      8 * sums.getTotalBytes());
  std::optional<Contraction> product = Contraction::find(sums.op, host);
  GpuKernelBuilder kernel(host, product ? "product" : "reduce");
  SmallVector<Candidate, 0> candidates;
  if (product)
    candidates.push_back(getProduct(kernel, *product));
  candidates.push_back({plan.settings, 1, 0,
                        [&] { ReduceThread{plan, kernel, partials}.emit(); }, 1,
                        blocks});
  kernel.launchAll(kernel.chooseSchedule(sums.op, std::move(candidates)));
  memref::DeallocOp::create(host, partials);
}
