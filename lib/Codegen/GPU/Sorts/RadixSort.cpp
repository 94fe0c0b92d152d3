//===- RadixSort.cpp - Long rows, a byte at a time ------------------------===//
//
// One kernel counts all digits. A pass then reads and writes each element once:
// a tile ranks its elements, and learns from the tiles before it how many of
// each digit they have (Adinets and Merrill, "Onesweep", 2022).
//
// A digit in which a whole row agrees takes no pass. Only the device knows
// which those are, so each pass finds out whether it is a row's first, which
// computes the elements, or its last, which uses them.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Sorts/Sorts.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Each thread of a block looks after one.
static constexpr int64_t kDigits = kBlockSize;

namespace {
/// A list of each row, between two passes.
struct SortList {
  Expr address, rowBytes;
};

struct RadixPlan : SortLaunches {
  int64_t passes = sort.getBytes();
  int64_t perThread = passes > 4 ? 8 : 16, tileSize = perThread * kBlockSize;
  Expr tiles = divideUp(sort.length, tileSize);

  /// A row's words: a byte for each pass, which is 1 if it is needed; a ticket
  /// for each pass; the histograms; and what each tile tells of each digit.
  static constexpr int64_t kTickets = 1, kHistograms = 5;
  int64_t reports = kHistograms + passes * kDigits / 2;
  Expr rowWords = reports + tiles * kDigits;
  Value states = {};
  /// The last pass reads the first of each.
  std::array<SortList, 2> elements = {}, positions = {};

  Ptr getState(GpuKernelBuilder &k, Val row) const {
    return k.getPointer(states) + row * k.get(rowWords * 8);
  }
  /// The elements that share a digit with the row's first are not counted.
  /// Where all do, that saves atomic operations on one counter.
  Val getFirstKey(GpuKernelBuilder &k, Val row) const {
    return sort.key.encode(sort.load(k, row, k.i64(0)));
  }
};

/// What one block does in one pass.
class RadixTile {
public:
  RadixTile(const RadixPlan &plan, GpuKernelBuilder &k, Val pass)
      : plan(plan), sort(plan.sort), k(k), pass(pass),
        row(k.delinearize(k.block, {plan.rows, plan.tiles})[0].to(64)),
        state(plan.getState(k, row)),
        counters(k.allocateShared(4 * kDigits * kBlockSize / kWarpSize)),
        targets(k.allocateShared(4 * kDigits)),
        tileElements(k.allocateShared(plan.tileSize * sort.getBytes())),
        tilePositions(
            k.allocateShared(hasPositions() ? plan.tileSize * 4 : 4)) {}

  void emit() {
    Val needed = state.loadVolatile(k.getI64Type());
    needed = needed.equals(0).select(k.i64(1), needed);
    Val fromHere = needed >> pass.to(64) * 8;
    k.when((fromHere & 1).differs(0), [&] {
      later = fromHere.popcount().to(32) - 1;
      Val isFirst = needed.popcount().equals(fromHere.popcount());
      // A tile waits only for those that have started.
      tile = k.broadcast([&] {
        return (state + (pass.to(64) * 4 + 8 * RadixPlan::kTickets))
            .fetchAndAdd(k.i32(1));
      });
      count =
          (k.get(sort.length, 32) - tile * plan.tileSize).min(plan.tileSize);
      Vals items = k.chooseAll(
          isFirst, [&] { return load(/*isFirst=*/true); },
          [&] { return load(/*isFirst=*/false); });
      reorder(items);
      k.when(
          later.equals(0), [&] { store(/*isLast=*/true); },
          [&] { store(/*isLast=*/false); });
    });
  }

private:
  bool hasPositions() const { return sort.order.isNeeded(); }

  Val getDigit(Val key) const {
    return (key >> (pass * 8).to(key.getBits())).to(8).to(32);
  }
  /// Each warp has a run of the tile.
  Val getIndex(int64_t step) const {
    return k.thread / kWarpSize * (kWarpSize * plan.perThread) +
           k.thread % kWarpSize + step * kWarpSize;
  }
  /// The list that is written when so many passes are `left`.
  Ptr getList(const std::array<SortList, 2> &lists, Val left) const {
    auto locate = [&](const SortList &list) {
      return k.get(list.address) + row * k.get(list.rowBytes);
    };
    return k.toPointer(
        (left & 1).differs(0).select(locate(lists[0]), locate(lists[1])));
  }

  /// The raw elements, and then their positions.
  Vals load(bool isFirst) const {
    Vals items(2 * plan.perThread);
    isFirst |= plan.passes == 1;
    for (int64_t step : llvm::seq(plan.perThread)) {
      Val place = tile * plan.tileSize + getIndex(step).min(count - 1);
      items[step] = isFirst ? sort.load(k, row, place.to(64))
                            : (getList(plan.elements, later + 1) +
                               place.to(64) * sort.getBytes())
                                  .load(k.getIntegerType(8 * sort.getBytes()));
      items[plan.perThread + step] =
          isFirst || !hasPositions()
              ? place
              : (getList(plan.positions, later + 1) + place.to(64) * 4)
                    .load(k.getI32Type());
    }
    return items;
  }

  Ptr getCounter(Val warp, Val digit) const {
    return counters + (warp * kDigits + digit) * 4;
  }

  /// Among the warp's elements with this digit.
  Val rankInWarp(Val digit) const {
    Val peers = k.i32(-1), lane = k.thread % kWarpSize;
    for (int64_t bit = 1; bit < kDigits; bit *= 2) {
      Val isSet = (digit & bit).differs(0), set = k.ballot(isSet);
      peers = peers & isSet.select(set, set ^ -1);
    }
    Val earlier = (peers & ((k.i32(1) << lane) - 1)).popcount();
    Val before = k.choose(
        earlier.equals(0),
        [&] {
          return getCounter(k.thread / kWarpSize, digit)
              .fetchAndAdd(peers.popcount());
        },
        [&] { return k.i32(0); });
    return k.shuffleFrom(before, peers.countTrailingZeros()) + earlier;
  }

  /// Sorts the tile into shared memory, and finds where each digit goes.
  void reorder(const Vals &items) const {
    constexpr int64_t kWarps = kBlockSize / kWarpSize;
    for (int64_t warp : llvm::seq(kWarps))
      getCounter(k.i32(warp), k.thread).store(k.i32(0));
    k.barrier();
    // What is past the row's end sorts last.
    Vals digits, ranks;
    for (int64_t step : llvm::seq(plan.perThread))
      ranks.push_back(rankInWarp(digits.emplace_back(
          (getIndex(step) < count)
              .select(getDigit(sort.key.encode(items[step])),
                      k.i32(kDigits - 1)))));
    k.barrier();

    Vals before;
    Val total = k.i32(0);
    for (int64_t warp : llvm::seq(kWarps)) {
      before.push_back(total);
      total = total + getCounter(k.i32(warp), k.thread).load(k.getI32Type());
    }
    report(tile.equals(0), total);
    Val start = k.scanBlock(total, k.allocateShared(kScanScratchBytes)).before;
    for (auto [warp, earlier] : llvm::zip(llvm::seq(kWarps), before))
      getCounter(k.i32(warp), k.thread).store(start + earlier);
    Val inRow = findStartInRow();
    for (int64_t step : llvm::seq(plan.perThread)) {
      Val slot =
          getCounter(k.thread / kWarpSize, digits[step]).load(k.getI32Type()) +
          ranks[step];
      (tileElements + slot * sort.getBytes()).store(items[step]);
      if (hasPositions())
        (tilePositions + slot * 4).store(items[plan.perThread + step]);
    }
    Val earlier = lookBack();
    report(k.test(1), earlier + total);
    (targets + k.thread * 4).store(inRow + earlier - start);
    k.barrier();
  }

  /// Of this thread's digit. It has a barrier.
  Val findStartInRow() const {
    Val counted = (state + ((pass * kDigits + k.thread).to(64) * 4 +
                            8 * RadixPlan::kHistograms))
                      .loadVolatile(k.getI32Type());
    GpuKernelBuilder::Scan scan =
        k.scanBlock(counted, k.allocateShared(kScanScratchBytes));
    return scan.before +
           (k.thread > getDigit(plan.getFirstKey(k, row)))
               .select(k.get(sort.length, 32) - scan.total, k.i32(0));
  }

  /// The upper half of a report rises with each pass, so none has to be
  /// cleared.
  Ptr getReport(Val ofTile) const {
    return state +
           (ofTile.to(64) * kDigits + k.thread.to(64) + plan.reports) * 8;
  }
  void report(Val coversEarlierTiles, Val number) const {
    Val stage = pass * 2 + 1 + coversEarlierTiles.to(32);
    getReport(tile).storeVolatile((stage.to(64) << 32) | number.to(64));
  }

  /// How many of this thread's digit the earlier tiles have.
  Val lookBack() const {
    return k.loopWhile(
        {k.i32(0), tile - 1}, [](Vals now) { return now[1] > -1; },
        [&](Vals now) -> Vals {
          Val word = getReport(now[1]).loadVolatile(k.getI64Type());
          Val stage = (word >> 32).to(32) - pass * 2;
          return {now[0] + (stage > 0).select(word.to(32), k.i32(0)),
                  (stage > 1).select(k.i32(-1), now[1] - (stage > 0).to(32))};
        })[0];
  }

  void store(bool isLast) const {
    if (!isLast && plan.passes == 1)
      return;
    k.loop(k.thread, count, k.blockSize, [&](Val slot) {
      Val raw = (tileElements + slot * sort.getBytes())
                    .load(k.getIntegerType(8 * sort.getBytes()));
      Val position = hasPositions()
                         ? (tilePositions + slot * 4).load(k.getI32Type())
                         : k.i32(0);
      Val rank =
          ((targets + getDigit(sort.key.encode(raw)) * 4).load(k.getI32Type()) +
           slot)
              .to(64);
      if (isLast) {
        Val place = rank - k.get(sort.skip), take = k.get(sort.take);
        return k.when(place.isBelow(take), [&] {
          sort.store(k, row * take + place, raw, position.to(64));
        });
      }
      (getList(plan.elements, later) + rank * sort.getBytes()).store(raw);
      if (hasPositions())
        (getList(plan.positions, later) + rank * 4).store(position);
    });
  }

  const RadixPlan &plan;
  const Sort &sort;
  GpuKernelBuilder &k;
  Val pass, row;
  Ptr state;
  /// By warp and digit; and by digit, how far an element moves from its slot.
  Ptr counters, targets;
  Ptr tileElements, tilePositions;
  /// The passes that this row needs after this one, and the tile's elements.
  Val later, tile, count;
};
} // namespace

static void countDigits(const RadixPlan &plan) {
  GpuKernelBuilder k(plan.host, "sort_count");
  Vals inGrid = k.delinearize(k.block, {plan.rows, plan.getParts()});
  Val row = inGrid[0].to(64), first = plan.getFirstKey(k, row);
  Ptr bins = k.allocateShared(4 * kDigits * plan.passes),
      state = plan.getState(k, row);
  for (int64_t pass : llvm::seq(plan.passes))
    (bins + (k.thread + pass * kDigits) * 4).store(k.i32(0));
  k.barrier();
  plan.readPart(k, row, inGrid[1], [&](Val key, Val, Val isValid) {
    for (int64_t pass : llvm::seq(plan.passes)) {
      Val digit = (key >> 8 * pass).to(8);
      k.when(isValid & digit.differs((first >> 8 * pass).to(8)), [&] {
        (bins + (digit.to(32) + pass * kDigits) * 4).fetchAndAdd(k.i32(1));
      });
    }
  });
  k.barrier();
  for (int64_t pass : llvm::seq(plan.passes)) {
    Val bin = k.thread + pass * kDigits,
        count = (bins + bin * 4).load(k.getI32Type());
    k.when(count > 0, [&] {
      (state + (bin.to(64) * 4 + 8 * RadixPlan::kHistograms))
          .fetchAndAdd(count);
      (state + pass).store(k.constant(k.getI8Type(), 1));
    });
  }
  k.launch(plan.rows * plan.getParts());
}

void cuda::emitRadixSort(const SortLaunches &launches) {
  RadixPlan plan{launches};
  GpuHostBuilder &host = plan.host;
  const Sort &sort = plan.sort;
  plan.states = allocateZeros(plan.host, plan.rows * plan.rowWords);
  SmallVector<Value> temporaries = {plan.states};
  auto allocate = [&](int64_t bytes) -> SortList {
    Value list = temporaries.emplace_back(
        host.allocate(plan.rows * sort.length, 8 * bytes));
    return {host.getBuffer(list).getAddress(), sort.length * bytes};
  };
  // Until the last pass, the results' memory is free.
  auto addLists = [&](std::array<SortList, 2> &lists,
                      const Sort::Output &output, int64_t bytes) {
    lists[0] = lists[1] = allocate(bytes);
    if (plan.passes > 2)
      lists[1] = output.isStored && sort.take == sort.length
                     ? SortList{output.buffer.getAddress(),
                                sort.length * output.buffer.elementBytes}
                     : allocate(bytes);
  };
  if (plan.passes > 1)
    addLists(plan.elements, sort.values, sort.getBytes());
  if (plan.passes > 1 && sort.order.isNeeded())
    addLists(plan.positions, sort.order, 4);

  countDigits(plan);
  host.loop(host.i32(0), host.i32(plan.passes), 1, [&](Val pass) {
    GpuKernelBuilder k(host, "sort_pass");
    RadixTile(plan, k, k.capture(pass)).emit();
    k.launch(plan.rows * plan.tiles);
  });
  for (Value buffer : temporaries)
    memref::DeallocOp::create(host, buffer);
}
