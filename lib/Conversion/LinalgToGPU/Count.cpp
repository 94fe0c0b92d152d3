//===- Count.cpp - The first kernel of a selection ------------------------===//

#include "Conversion/LinalgToGPU/Select.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Whether the predicate asks of one byte if it is not 0.
static bool testsByte(const LoopNest &nest, const Body &predicate) {
  if (nest.inputs.size() != 1 || nest.inputs[0].getBytes() != 1)
    return false;
  Value input = predicate.getInputs()[0], result = predicate.getResults()[0];
  auto compare = result.getDefiningOp<arith::CmpIOp>();
  return result == input ||
         (compare && compare.getPredicate() == arith::CmpIPredicate::ne &&
          compare.getLhs() == input && input.getType().isInteger(8) &&
          matchPattern(compare.getRhs(), m_Zero()));
}

/// A bit for each of 16 bytes that is not 0, four bytes at a time.
static Int packNonzeroBytes(Code &code, Int bytes) {
  Int words = code.bitcast(bytes, code.getLanesType(4, 4)), bits = code.i32(0);
  for (int64_t i : llvm::seq<int64_t>(4)) {
    Int word = code.lane(words, i);
    // Adding 0x7f carries into a byte's top bit unless its other bits are 0.
    Int tops = (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
    // The product has the four top bits side by side, at its own top.
    bits = bits | ((tops * 0x00204081) >> 28 << 4 * i);
  }
  return bits;
}

namespace {
struct CountSchedule {
  GpuKernel &k;
  const Body &predicate;
  LoopNest nest;
  Value bitmap;
  Segments segments{nest.getCount()};

  /// The bits of the vector `index`, whose inputs are `values`. They are whole
  /// bytes of the bitmap.
  Int record(Int index, const Ints &values, int64_t lanes) const {
    Int found = k.i32(0);
    if (testsByte(nest, predicate) && lanes == kVectorBytes) {
      found = packNonzeroBytes(k, values[0]);
    } else {
      Int holds = predicate.emit(k, values, lanes, /*keepConditions=*/true)[0];
      for (int64_t lane : llvm::seq(lanes))
        found = found | k.lane(holds, lane).select(k.i32(1 << lane), k.i32(0));
    }
    if (bitmap)
      (k.getPointer(bitmap) + index * (lanes / 8)).store(found.to(lanes));
    return found;
  }

  /// Whole chunks, with wide loads.
  Int countWide(const RowAccess &access, Int first, Int last) const {
    // As many loads are in flight as keep the memory busy, and no more: they
    // take registers.
    constexpr int64_t kBytesInFlight = 64;
    int64_t perChunk = kChunk / access.lanes, bytes = 0;
    for (const Operand &input : nest.inputs)
      bytes += input.getBytes() * access.lanes;
    int64_t perRound = perChunk / kBlockSize;
    while (perRound > 1 && perRound * bytes > kBytesInFlight)
      perRound /= 2;

    Exprs space = access.getSpace(nest.extents);
    auto round = [&](Int start, Ints sum) -> Ints {
      auto getIndex = [&](int64_t i) {
        return start + (k.thread + i * kBlockSize).to(64);
      };
      SmallVector<Ints> loaded;
      for (int64_t i : llvm::seq(perRound))
        loaded.push_back(
            access.load(k, nest, access.locate(k, getIndex(i), space)));
      for (int64_t i : llvm::seq(perRound))
        sum[0] = sum[0] +
                 record(getIndex(i), loaded[i], access.lanes).popcount().to(64);
      return sum;
    };
    return k.loop(first * perChunk, last * perChunk, perRound * kBlockSize,
                  k.i64(0), round)[0];
  }

  /// Any chunks, with any strides: an element for each thread, and a vote.
  Int countNarrow(Int first, Int last) const {
    constexpr int64_t kLoads = 4;
    Int count = k.get(segments.total);
    auto round = [&](Int start, Ints sum) -> Ints {
      auto getIndex = [&](int64_t i) {
        return start + (k.thread + i * kBlockSize).to(64);
      };
      SmallVector<Ints> loaded;
      for (int64_t i : llvm::seq(kLoads))
        loaded.push_back(nest.load(
            k, k.delinearize(getIndex(i).min(count - 1), nest.extents)));
      for (int64_t i : llvm::seq(kLoads)) {
        Int holds =
            predicate.emit(k, loaded[i], 0, /*keepConditions=*/true)[0] &
            (getIndex(i) < count);
        sum[0] = sum[0] + holds.to(64);
        if (!bitmap)
          continue;
        Int word = k.ballot(holds);
        k.when((k.thread % kWarpSize).equals(0),
               [&] { (k.getPointer(bitmap) + getIndex(i) / 8).store(word); });
      }
      return sum;
    };
    return k.loop(first * kChunk, (last * kChunk).min(count),
                  kLoads * kBlockSize, k.i64(0), round)[0];
  }

  /// This thread's part of the block's segment.
  Int countSegment() const {
    RowAccess access{std::max<int64_t>(kVectorBytes / nest.getMaxBytes(), 8)};
    Expr wideChunks = td::choose(access.canAccessWidely(nest),
                                 divide(segments.total, kChunk), Expr(0));
    auto [first, last] = segments.getChunks(k);
    Int split = k.get(wideChunks).max(first).min(last);
    Int sum = wideChunks == 0 ? k.i64(0) : countWide(access, first, split);
    return wideChunks == segments.chunks ? sum : sum + countNarrow(split, last);
  }

  /// Replaces each count by the sum of those before it.
  void scan(Ptr counts, Ptr counter, Ptr scratch) const {
    Int first = k.thread * Segments::kCountsPerThread, sum = k.i64(0);
    Ptr slots = counts + first * 8;
    auto exists = [&](int64_t i) {
      return first + i < k.get(segments.count, 32);
    };
    Ints before;
    for (int64_t i : llvm::seq(Segments::kCountsPerThread))
      before.push_back(k.choose(
          exists(i),
          [&] { return (slots + i * 8).loadVolatile(k.getI64Type()); },
          [&] { return k.i64(0); }));
    for (Int &count : before)
      sum = sum + std::exchange(count, sum);

    GpuKernel::Scan sums = k.scanBlock(sum, scratch);
    k.when(k.thread.equals(0), [&] { counter.store(sums.total); });
    for (int64_t i : llvm::seq(Segments::kCountsPerThread))
      k.when(exists(i),
             [&] { (slots + i * 8).store(sums.before + before[i]); });
  }
};
} // namespace

void cuda::emitCount(GpuKernel &k, Count &count, Ptr scratch,
                     std::optional<int64_t> ticket) {
  CountSchedule schedule{k, count.predicate, count.getNest(k.host),
                         count.bitmap};

  Ptr counts = k.getPointer(count.offsets),
      counter = k.getPointer(count.getCounter());
  Int found = k.scanBlock(schedule.countSegment(), scratch).total;
  Expr blocks = ticket ? schedule.segments.count : 1;
  k.when(
      k.test(isEqual(blocks, 1)),
      [&] {
        k.when(k.thread.equals(0), [&] {
          counts.store(k.i64(0));
          counter.store(found);
        });
      },
      [&] {
        k.when(k.thread.equals(0),
               [&] { (counts + k.block.to(64) * 8).store(found); });
        k.when(k.isLastToArrive(k.getTicket(k.i32(ticket.value_or(0))),
                                k.get(blocks, 32)),
               [&] { schedule.scan(counts, counter, scratch); });
      });
}

gpu::LaunchFuncOp cuda::scheduleCounts(Host &host, ArrayRef<Count *> counts) {
  GpuKernel k(host, "select_count");
  Ptr scratch = k.allocateShared(kScanScratchBytes);
  SmallVector<Variant> parts;
  for (Count *count : counts) {
    Segments segments(count->getNest(host).getCount());
    count->offsets = host.allocate(segments.count, 64);
    if (count->flags)
      count->bitmap = host.allocate(segments.chunks * kBlockSize, 32);
    parts.push_back(
        {1, segments.count, [&k, count, scratch, ticket = std::ssize(parts)] {
           emitCount(k, *count, scratch, ticket);
         }});
  }
  return k.launchAll(parts);
}
