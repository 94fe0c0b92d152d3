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

  /// A whole chunk, with wide loads. A thread fills whole bytes of the bitmap.
  Int countWide(const RowAccess &access, Int chunk, unsigned bits) const {
    int64_t groups = kChunk / access.lanes;
    Exprs space = access.getSpace(nest.extents);
    Ints indices;
    SmallVector<Ints> loaded;
    for (int64_t first = 0; first < groups; first += kBlockSize) {
      indices.push_back(chunk.to(bits) * groups + (k.thread + first).to(bits));
      loaded.push_back(
          access.load(k, nest, access.locate(k, indices.back(), space)));
    }
    Int sum = k.i32(0);
    for (auto [index, values] : llvm::zip_equal(indices, loaded)) {
      Int found = k.i32(0);
      if (testsByte(nest, predicate)) {
        found = packNonzeroBytes(k, values[0]);
      } else {
        Int holds =
            predicate.emit(k, values, access.lanes, /*keepConditions=*/true)[0];
        for (int64_t lane : llvm::seq(access.lanes))
          found =
              found | k.lane(holds, lane).select(k.i32(1 << lane), k.i32(0));
      }
      if (bitmap)
        (k.getPointer(bitmap) + index.to(64) * (access.lanes / 8))
            .store(found.to(access.lanes));
      sum = sum + found.popcount();
    }
    return sum;
  }

  /// Any chunk, with any strides: an element for each thread, and a vote.
  Int countNarrow(Int chunk, unsigned bits) const {
    Int start = chunk.to(bits) * kChunk + k.thread.to(bits);
    Int count = k.get(segments.total, bits);
    auto step = [&](Int offset, Ints sum) -> Ints {
      Int index = start + offset.to(bits);
      Ints values =
          nest.load(k, k.delinearize(index.min(count - 1), nest.extents));
      Int holds = predicate.emit(k, values, 0, /*keepConditions=*/true)[0] &
                  (index < count);
      if (bitmap) {
        Int word = k.ballot(holds);
        k.when((k.thread % kWarpSize).equals(0),
               [&] { (k.getPointer(bitmap) + index.to(64) / 8).store(word); });
      }
      return {sum[0] + holds.to(32)};
    };
    return k.loop(k.i32(0), k.i32(kChunk), kBlockSize, k.i32(0), step)[0];
  }

  /// This thread's part of the block's segment.
  Int countSegment(unsigned bits) const {
    RowAccess access{std::max<int64_t>(kVectorBytes / nest.getMaxBytes(), 8)};
    Expr wideChunks = td::choose(access.canAccess(nest),
                                 divide(segments.total, kChunk), Expr(0));
    auto [first, last] = segments.getChunks(k);
    Int split = k.get(wideChunks).max(first).min(last), sum = k.i64(0);
    if (wideChunks != 0)
      sum = k.loop(first, split, 1, sum, [&](Int chunk, Ints sum) -> Ints {
        return {sum[0] + countWide(access, chunk, bits).to(64)};
      })[0];
    return k.loop(split, last, 1, sum, [&](Int chunk, Ints sum) -> Ints {
      return {sum[0] + countNarrow(chunk, bits).to(64)};
    })[0];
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
  k.withIndexWidth(schedule.nest.extents, [&](unsigned bits) {
    Ptr counts = k.getPointer(count.offsets),
        counter = k.getPointer(count.getCounter());
    Int found = k.scanBlock(schedule.countSegment(bits), scratch).total;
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
