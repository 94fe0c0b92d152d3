//===- Scan.cpp - Running sums --------------------------------------------===//
//
// Short rows, and many rows that lie side by side, take a thread each. Other
// rows take blocks. Where they are too few to fill the device, each is cut into
// parts: a block publishes the total of its part, and waits for those before
// it. Parts are handed out in the order in which blocks start, so every block
// that another waits for is running. Rows that lie side by side share a block,
// as its columns.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Loops/Schedules.h"

#include "Codegen/GPU/Loops/Costs.h"
#include "TensorDialect/ABI/Workspace.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Among the tickets: the blocks that have started, those that are done
/// waiting, and a flag for each that has published its total.
static constexpr int64_t kStarted = 0, kDone = 1, kFirstFlag = 2;

/// Half of a reduction's are still whole waves, since no more than 6 fit at a
/// time.
static int64_t getScanBlocks() {
  GpuTarget reference = GpuTarget::getReference();
  return std::min(reference.multiprocessors *
                      reference.getWaveBlocks(kBlockSize) / 2,
                  runtime::Workspace::kTickets - kFirstFlag);
}

namespace {
struct ScanSchedule {
  GpuKernelBuilder &k;
  const Accumulation &sums;
  const LoopNest &nest = sums.nest;
  RowAccess access{
      std::clamp<int64_t>(kVectorBytes / nest.getMaxBytes(), 4, 8)};
  /// The columns of a block, and the threads of each.
  int64_t width = getWidth(), depth = kBlockSize / width;
  int64_t tile = depth * access.lanes;
  Expr rows = nest.getParallelCount(), length = nest.getReducedCount();
  Expr bands = divideUp(rows, width), tiles = divideUp(length, tile);
  Expr parts = maximum(minimum(divide(getScanBlocks(), maximum(bands, Expr(1))),
                               divide(tiles, 4)),
                       Expr(1));
  Expr isWide = getIsWide();
  Value partials = k.host.allocate(
      choose(isEqual(parts, 1), Expr(0), bands * parts * width), 64);
  Ptr scratch = k.allocateShared(
      width == 1 ? kScanScratchBytes : kBlockSize * sums.getTotalBytes());

  int64_t getWidth() const {
    if (!sums.isAcrossRows())
      return 1;
    return static_cast<int64_t>(llvm::bit_ceil<uint64_t>(std::min(
        nest.getParallelExtents().back().getConstant().value_or(kWarpSize),
        kWarpSize)));
  }
  Val getColumn() const { return k.thread % width; }
  Val getLevel() const { return k.thread / width; }

  Expr getIsWide() const {
    if (width != 1)
      return 0;
    LoopNest moved = nest;
    moved.outputs.erase(moved.outputs.begin());
    return access.canAccess(moved);
  }

  Vals locate(Vals row, Val position) const {
    row.append(k.delinearize(position, nest.getReducedExtents()));
    return row;
  }

  /// In each column, over distances that double.
  GpuKernelBuilder::Scan scanLevels(Val value) const {
    Val level = getLevel(), identity = sums.getIdentity(k);
    auto getSlot = [&](Val at) {
      return scratch + (at * width + getColumn()) * sums.getTotalBytes();
    };
    auto loadEarlier = [&](int64_t distance) {
      return (level < distance)
          .select(identity, sums.load(k, getSlot((level - distance).max(0))));
    };
    auto publish = [&] {
      sums.store(k, getSlot(level), value);
      k.barrier();
    };
    for (int64_t distance = 1; distance < depth; distance *= 2) {
      publish();
      value = sums.combine(k, loadEarlier(distance), value);
      k.barrier();
    }
    publish();
    GpuKernelBuilder::Scan scan{loadEarlier(1),
                                sums.load(k, getSlot(k.i32(depth - 1)))};
    k.barrier();
    return scan;
  }

  GpuKernelBuilder::Scan scanBlock(Val value) const {
    if (width != 1)
      return scanLevels(value);
    GpuKernelBuilder::Scan scan =
        k.scanBlock(value, scratch, sums.getIdentity(k),
                    [&](Val a, Val b) { return sums.combine(k, a, b); });
    k.barrier();
    return scan;
  }

  void emitByThread() const {
    Val index = k.block.to(64) * kBlockSize + k.thread.to(64);
    k.when(index < k.get(rows), [&] {
      Vals row = k.delinearize(index, nest.getParallelExtents());
      Vals total = k.loop(k.i64(0), k.get(length), 1, sums.getStart(k, row),
                          [&](Val position, Vals before) -> Vals {
                            return {sums.step(k, locate(row, position),
                                              before[0], /*finishes=*/true)};
                          });
      sums.storeTotal(k, row, total[0]);
    });
  }

  /// A thread's neighbouring points in one tile.
  struct Run {
    Val first, isWhole;
    /// For each point: its raw inputs, and its term.
    SmallVector<Vals> inputs;
    Vals terms;
    Val total;
  };

  Run loadRun(const Vals &row, Val tileIndex) const {
    Run run;
    run.first = tileIndex * tile + getLevel().to(64) * access.lanes;
    run.isWhole =
        k.test(isWide) & (run.first + (access.lanes - 1) < k.get(length));
    run.inputs.resize(access.lanes);
    for (const Operand &input : nest.inputs) {
      auto getOffset = [&](Val position) {
        return input.getOffset(k, locate(row, position));
      };
      auto gather = [&] {
        Vals elements;
        for (int64_t lane : llvm::seq(access.lanes))
          elements.push_back(input.load(
              k, getOffset((run.first + lane).min(k.get(length) - 1))));
        return k.pack(elements);
      };
      Val values = k.choose(
          run.isWhole,
          [&] { return access.load(k, input, getOffset(run.first)); }, gather);
      for (int64_t lane : llvm::seq(access.lanes))
        run.inputs[lane].push_back(k.lane(values, lane));
    }
    Val identity = run.total = sums.getIdentity(k);
    for (int64_t lane : llvm::seq(access.lanes)) {
      run.terms.push_back(
          (run.first + lane < k.get(length))
              .select(sums.getTerm(k, run.inputs[lane]), identity));
      run.total = sums.combine(k, run.total, run.terms.back());
    }
    return run;
  }

  void storeRun(const Vals &row, const Run &run, Val before) const {
    Vals totals = {before};
    for (Val term : run.terms)
      totals.push_back(sums.combine(k, totals.back(), term));
    auto outputs = ArrayRef(nest.outputs).drop_front();
    auto wide = [&] {
      SmallVector<Vals> byOutput(outputs.size());
      for (int64_t lane : llvm::seq(access.lanes))
        for (auto [list, value] : llvm::zip_equal(
                 byOutput, sums.finish(k, run.inputs[lane], totals[lane])))
          list.push_back(value);
      for (auto [output, list] : llvm::zip_equal(outputs, byOutput))
        access.store(k, output, output.getOffset(k, locate(row, run.first)),
                     k.pack(list));
    };
    k.when(run.isWhole, wide, [&] {
      for (int64_t lane : llvm::seq(access.lanes))
        k.when(run.first + lane < k.get(length), [&] {
          for (auto [output, value] : llvm::zip_equal(
                   outputs, sums.finish(k, run.inputs[lane], totals[lane])))
            output.store(k, output.getOffset(k, locate(row, run.first + lane)),
                         value);
        });
    });
  }

  /// Publishes `own`, and returns the total of the `part` blocks before
  /// `block`.
  Val exchange(Val block, Val part, Val own) const {
    auto getFlag = [&](Val other) { return k.getTicket(other + kFirstFlag); };
    auto getPartial = [&](Val other) {
      return k.getPointer(partials) + (other * width + getColumn()).to(64) * 8;
    };
    k.when(getLevel().equals(0), [&] {
      sums.store(k, getPartial(block), own);
      k.fence();
      getFlag(block).fetchAndAdd(k.i32(1));
    });
    Vals seen = k.loop(
        block - part + getLevel(), block, depth, sums.getIdentity(k),
        [&](Val other, Vals total) -> Vals {
          k.loopWhile(
              {},
              [&](const Vals &) {
                return getFlag(other).loadVolatile(k.getI32Type()) < width;
              },
              [](Vals none) { return none; });
          k.fence();
          return {sums.combine(
              k, total[0],
              sums.load(k, getPartial(other), /*isVolatile=*/true))};
        });
    Val blocks = k.get(bands * parts, 32);
    k.when(k.isLastToArrive(k.getTicket(k.i32(kDone)), blocks), [&] {
      k.loop(k.thread, blocks, kBlockSize,
             [&](Val other) { getFlag(other).store(k.i32(0)); });
      k.when(k.thread.equals(0),
             [&] { k.getTicket(k.i32(kStarted)).store(k.i32(0)); });
    });
    return scanBlock(seen[0]).total;
  }

  void emitByBlock() const {
    Val isCut = k.test(isLess(1, parts));
    auto takeTurn = [&] {
      return k.getTicket(k.i32(kStarted)).fetchAndAdd(k.i32(1));
    };
    Val block = k.choose(
        isCut, [&] { return k.broadcast(takeTurn); }, [&] { return k.block; });
    Vals inGrid = k.delinearize(block, {bands, parts});
    // A column past the last row repeats that, and stores nothing.
    Val number = inGrid[0].to(64) * width + getColumn().to(64),
        exists = width == 1 ? k.test(1) : number < k.get(rows);
    Vals row =
        k.delinearize(number.min(k.get(rows - 1)), nest.getParallelExtents());
    Val step = k.get(divideUp(tiles, parts)), first = inGrid[1].to(64) * step;
    Val last = (first + step).min(k.get(tiles));

    Val start = sums.getStart(k, row);
    auto addEarlierParts = [&] {
      Vals own = k.loop(
          first, last, 1, sums.getIdentity(k),
          [&](Val index, Vals total) -> Vals {
            return {sums.combine(k, total[0], loadRun(row, index).total)};
          });
      return sums.combine(k, start,
                          exchange(block, inGrid[1], scanBlock(own[0]).total));
    };
    start = k.choose(isCut, addEarlierParts, [&] { return start; });
    Vals total =
        k.loop(first, last, 1, start, [&](Val index, Vals before) -> Vals {
          Run run = loadRun(row, index);
          GpuKernelBuilder::Scan scan = scanBlock(run.total);
          k.when(exists, [&] {
            storeRun(row, run, sums.combine(k, before[0], scan.before));
          });
          return {sums.combine(k, before[0], scan.total)};
        });
    k.when(exists & getLevel().equals(0) &
               inGrid[1].equals(k.get(parts - 1, 32)),
           [&] { sums.storeTotal(k, row, total[0]); });
  }
};
} // namespace

void cuda::scheduleScan(GpuHostBuilder &host, const Accumulation &sums) {
  GpuKernelBuilder k(host, "scan");
  ScanSchedule schedule{k, sums};
  Schedule byThread = getSchedule("scan_by_thread", sums.op);
  int64_t manyRows = GpuTarget::getReference().getFullThreads() / kWarpSize;
  Expr pays =
      either(isAtMost(schedule.length, byThread["short_row"]),
             both(sums.isAcrossRows(), isAtMost(manyRows, schedule.rows)));
  // A block may read its part twice, and scans the totals of its threads.
  int64_t cost =
      getOperandsCost({1}, sums.nest.inputs) + getInstructionCost(1, 1);
  k.launchAll(k.chooseSchedule(
      sums.op,
      {{byThread, 1, cost, [&] { schedule.emitByThread(); }, pays,
        divideUp(schedule.rows, kBlockSize)},
       {getSchedule("scan", sums.op), 1, 2 * cost,
        [&] { schedule.emitByBlock(); }, 1, schedule.bands * schedule.parts}}));
  memref::DeallocOp::create(host, schedule.partials);
}
