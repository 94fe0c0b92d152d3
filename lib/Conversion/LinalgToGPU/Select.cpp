//===- Select.cpp - Counting and compaction in three kernels --------------===//
//
//   count  reads the input once, and leaves a bitmap and a count per segment;
//   scan   turns the counts into offsets, and stores the total;
//   write  expands each segment's bits in shared memory, and writes its outputs
//          in order, coalesced.
//
// No block waits for another, so nothing depends on how blocks are scheduled.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// A chunk gives each thread one 32-bit word of the bitmap.
static constexpr int64_t kChunk = kBlockSize * 32;
/// A segment is as many chunks as it takes for one block to scan all counts.
static constexpr int64_t kCountsPerThread = 16;
static constexpr int64_t kMaxSegments = kBlockSize * kCountsPerThread;
static constexpr int64_t kScanScratchBytes = 8 * kBlockSize / kWarpSize;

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

/// Calls `emit` with the width of the indices below `count`: once, or in each
/// branch of a test.
static void withIndexWidth(GpuKernel &k, const LoopNest &nest,
                           function_ref<void(unsigned)> emit) {
  // Only divisions are slow in 64 bits, and a single loop has none.
  if (nest.rank() == 1)
    return emit(64);
  IndexWidth width = IndexWidth::get(nest.getCount());
  k.when(k.test(width.suffices), [&] { emit(width.bits); }, [&] { emit(64); });
}

namespace {
struct SelectSchedule {
  Host &host;
  KernelModules &modules;
  Expr total;
  Expr chunks = divideUp(total, kChunk);
  Expr chunksPerSegment = maximum(divideUp(chunks, kMaxSegments), Expr(1));
  Expr segments = divideUp(chunks, chunksPerSegment);
  Buffer counts;
  std::optional<Buffer> bitmap;

  std::pair<Int, Int> getChunks(GpuKernel &k) const {
    Int first = k.block.to(64) * k.get(chunksPerSegment);
    return {first, (first + k.get(chunksPerSegment)).min(k.get(chunks))};
  }

  /// A whole chunk, with wide loads. A thread fills whole bytes of the bitmap.
  Int countWide(GpuKernel &k, const LoopNest &nest, const Body &predicate,
                const RowAccess &access, Int chunk, unsigned bits) const {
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
        (k.getPointer(*bitmap) + index.to(64) * (access.lanes / 8))
            .store(found.to(access.lanes));
      sum = sum + found.popcount();
    }
    return sum;
  }

  /// Any chunk, with any strides: an element for each thread, and a vote.
  Int countNarrow(GpuKernel &k, const LoopNest &nest, const Body &predicate,
                  Int chunk, unsigned bits) const {
    Int start = chunk.to(bits) * kChunk + k.thread.to(bits);
    Int count = k.get(total, bits);
    auto step = [&](Int offset, Ints sum) -> Ints {
      Int index = start + offset.to(bits);
      Ints values =
          nest.load(k, k.delinearize(index.min(count - 1), nest.extents));
      Int holds = predicate.emit(k, values, 0, /*keepConditions=*/true)[0] &
                  (index < count);
      if (bitmap) {
        Int word = k.ballot(holds);
        k.when((k.thread % kWarpSize).equals(0),
               [&] { (k.getPointer(*bitmap) + index.to(64) / 8).store(word); });
      }
      return {sum[0] + holds.to(32)};
    };
    return k.loop(k.i32(0), k.i32(kChunk), kBlockSize, k.i32(0), step)[0];
  }

  void count(const LoopNest &nest, const Body &predicate) const {
    GpuKernel k(host, modules, "select_count");
    Ptr scratch = k.allocateShared(kScanScratchBytes);
    RowAccess access{std::max<int64_t>(kVectorBytes / nest.getMaxBytes(), 8)};
    Expr wideChunks =
        td::choose(access.canAccess(nest), divide(total, kChunk), Expr(0));

    withIndexWidth(k, nest, [&](unsigned bits) {
      auto [first, last] = getChunks(k);
      Int split = k.get(wideChunks).max(first).min(last), sum = k.i64(0);
      if (wideChunks != 0)
        sum = k.loop(first, split, 1, sum, [&](Int chunk, Ints sum) -> Ints {
          return {sum[0] +
                  countWide(k, nest, predicate, access, chunk, bits).to(64)};
        })[0];
      sum = k.loop(split, last, 1, sum, [&](Int chunk, Ints sum) -> Ints {
        return {sum[0] + countNarrow(k, nest, predicate, chunk, bits).to(64)};
      })[0];
      Int found = k.scanBlock(sum, scratch).total;
      k.when(k.thread.equals(0),
             [&] { (k.getPointer(counts) + k.block.to(64) * 8).store(found); });
    });
    k.launch(segments);
  }

  void scan(const Buffer &counter) const {
    GpuKernel k(host, modules, "select_scan");
    Int first = k.thread * kCountsPerThread, sum = k.i64(0);
    Ptr slots = k.getPointer(counts) + first * 8;
    auto exists = [&](int64_t i) { return first + i < k.get(segments, 32); };
    Ints before;
    for (int64_t i : llvm::seq(kCountsPerThread))
      before.push_back(k.choose(
          exists(i), [&] { return (slots + i * 8).load(k.getI64Type()); },
          [&] { return k.i64(0); }));
    for (Int &count : before)
      sum = sum + std::exchange(count, sum);

    GpuKernel::Scan sums =
        k.scanBlock(sum, k.allocateShared(kScanScratchBytes));
    k.when(k.thread.equals(0),
           [&] { k.getPointer(counter).store(sums.total); });
    for (int64_t i : llvm::seq(kCountsPerThread))
      k.when(exists(i),
             [&] { (slots + i * 8).store(sums.before + before[i]); });
    k.launch(1);
  }

  void write(Selection &compaction) const {
    LoopNest nest = compaction.getActionNest(host);
    GpuKernel k(host, modules, "select_write");
    Ptr scratch = k.allocateShared(kScanScratchBytes);
    Ptr list = k.allocateShared(2 * kChunk);
    auto [first, last] = getChunks(k);
    auto loadWord = [&](Int chunk) {
      return (k.getPointer(*bitmap) +
              (chunk * kBlockSize + k.thread.to(64)) * 4)
          .load(k.getI32Type());
    };
    Int start =
        (k.getPointer(counts) + k.block.to(64) * 8).load(k.getI64Type());

    auto writeChunk = [&](Int chunk, Ints state) -> Ints {
      Int before = state[0], word = state[1];
      // The next word is on its way while this chunk is written.
      Int nextWord = loadWord((chunk + 1).min(last - 1));
      GpuKernel::Scan places = k.scanBlock(word.popcount(), scratch);
      k.loopWhile(
          {word, places.before}, [](Ints left) { return left[0].differs(0); },
          [&](Ints left) -> Ints {
            (list + left[1] * 2)
                .store((k.thread * 32 + left[0].countTrailingZeros()).to(16));
            return {left[0] & (left[0] - 1), left[1] + 1};
          });
      // The barrier in the next chunk's scan keeps the list until it is read.
      k.barrier();
      withIndexWidth(k, nest, [&](unsigned bits) {
        k.loop(k.thread, places.total, kBlockSize, [&](Int i) {
          Int index = chunk.to(bits) * kChunk +
                      (list + i * 2).load(k.getI16Type()).to(bits);
          compaction.emitAction(k, nest, k.delinearize(index, nest.extents),
                                before + i.to(64));
        });
      });
      return {before + places.total.to(64), nextWord};
    };
    k.when(compaction.mayAct(k, start), [&] {
      k.loop(first, last, 1, {start, loadWord(first)}, writeChunk);
    });
    k.launch(segments);
  }
};
} // namespace

void cuda::scheduleSelect(Host &host, KernelModules &modules, Selection &count,
                          Selection *compaction) {
  LoopNest nest =
      LoopNest::getInOrder(count.op, count.predicate.getInputs(), host);
  SelectSchedule schedule{host, modules, nest.getCount()};
  SmallVector<Value> scratch = {host.allocate(schedule.segments, 64)};
  schedule.counts = host.getBuffer(scratch.back());
  if (compaction) {
    scratch.push_back(host.allocate(schedule.chunks * kBlockSize, 32));
    schedule.bitmap = host.getBuffer(scratch.back());
  }

  if (schedule.total != 0)
    schedule.count(nest, count.predicate);
  schedule.scan(host.getBuffer(count.getCounter()));
  if (compaction && schedule.total != 0) {
    host.setInsertionPoint(compaction->op);
    schedule.write(*compaction);
  }
  for (Value buffer : scratch)
    memref::DeallocOp::create(host, buffer);
}
