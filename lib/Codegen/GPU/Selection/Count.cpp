//===- Count.cpp - The first kernel of a selection ------------------------===//

#include "Codegen/GPU/Selection/Select.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Whether the predicate asks of one byte if it is not 0.
static bool testsByte(const LoopNest &nest, const Payload &predicate) {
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
static Val packNonzeroBytes(CodeBuilder &code, Val bytes) {
  Val words = code.bitcast(bytes, code.getLanesType(4, 4)), bits = code.i32(0);
  for (int64_t i : llvm::seq<int64_t>(4)) {
    Val word = code.lane(words, i);
    // Adding 0x7f carries into a byte's top bit unless its other bits are 0.
    Val tops = (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
    // The product has the four top bits side by side, at its own top.
    bits = bits | ((tops * 0x00204081) >> 28 << 4 * i);
  }
  return bits;
}

namespace {
struct CountSchedule {
  GpuKernelBuilder &k;
  const Payload &predicate;
  LoopNest nest;
  std::optional<Ptr> bitmap;
  int64_t bytesInFlight;
  Expr total = nest.getCount();

  /// The bits of the vector `index`, whose inputs are `values`. They are whole
  /// bytes of the bitmap.
  Val record(Val index, const Vals &values, int64_t lanes) const {
    Val found = k.i32(0);
    if (testsByte(nest, predicate) && lanes == kVectorBytes) {
      found = packNonzeroBytes(k, values[0]);
    } else {
      Val holds = predicate.emit(k, values, lanes, /*keepConditions=*/true)[0];
      for (int64_t lane : llvm::seq(lanes))
        found = found | k.lane(holds, lane).select(k.i32(1 << lane), k.i32(0));
    }
    if (bitmap)
      (*bitmap + index * (lanes / 8)).store(found.to(lanes));
    return found;
  }

  /// Whole chunks, with wide loads.
  Val countWide(const RowAccess &access, Val first, Val last) const {
    int64_t perChunk = kChunk / access.lanes, bytes = 0;
    for (const Operand &input : nest.inputs)
      if (input.isMemory && input.getInnerStride() != 0)
        bytes += input.getBytes() * access.lanes;
    int64_t perRound = perChunk / kBlockSize;
    while (perRound > 1 && perRound * bytes > bytesInFlight)
      perRound /= 2;

    Exprs space = access.getSpace(nest.extents);
    auto round = [&](Val start, Vals sum) -> Vals {
      auto getIndex = [&](int64_t i) {
        return start + (k.thread + i * kBlockSize).to(64);
      };
      SmallVector<Vals> loaded;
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
  Val countNarrow(Val first, Val last) const {
    constexpr int64_t kLoads = 4;
    Val count = k.get(total);
    auto round = [&](Val start, Vals sum) -> Vals {
      auto getIndex = [&](int64_t i) {
        return start + (k.thread + i * kBlockSize).to(64);
      };
      SmallVector<Vals> loaded;
      for (int64_t i : llvm::seq(kLoads))
        loaded.push_back(nest.load(
            k, k.delinearize(getIndex(i).min(count - 1), nest.extents)));
      for (int64_t i : llvm::seq(kLoads)) {
        Val holds =
            predicate.emit(k, loaded[i], 0, /*keepConditions=*/true)[0] &
            (getIndex(i) < count);
        sum[0] = sum[0] + holds.to(64);
        if (!bitmap)
          continue;
        Val word = k.ballot(holds);
        k.when((k.thread % kWarpSize).equals(0),
               [&] { (*bitmap + getIndex(i) / 8).store(word); });
      }
      return sum;
    };
    return k.loop(first * kChunk, (last * kChunk).min(count),
                  kLoads * kBlockSize, k.i64(0), round)[0];
  }

  Val count(Val first, Val last) const {
    RowAccess access{std::max<int64_t>(kVectorBytes / nest.getMaxBytes(), 8)};
    Expr wideChunks = td::choose(access.canAccessWidely(nest),
                                 divide(total, kChunk), Expr(0));
    Val split = k.get(wideChunks).max(first).min(last);
    Val sum = wideChunks == 0 ? k.i64(0) : countWide(access, first, split);
    return wideChunks == divideUp(total, kChunk)
               ? sum
               : sum + countNarrow(split, last);
  }
};
} // namespace

Val cuda::countChunks(GpuKernelBuilder &k, const Count &count,
                      std::optional<Ptr> bitmap, Val first, Val last) {
  return CountSchedule{k, count.predicate, count.getNest(k.host), bitmap,
                       getSchedule("select", count.op)["count_bytes"]}
      .count(first, last);
}

static void publishCount(GpuKernelBuilder &k, Count &count, Val total) {
  k.when(k.thread.equals(0), [&] {
    k.getPointer(count.getCounter()).store(total);
    if (!count.mailbox)
      return;
    // The host must not take a count for good whose predicate has failed.
    if (k.canFail())
      k.fenceForHost();
    Val mailbox = k.capture(k.host.wrap(count.mailbox));
    k.when(mailbox.differs(0),
           [&] { k.toPointer(mailbox).storeVolatile(total); });
  });
}

/// Replaces each segment's count by the sum of those before it.
static void scanCounts(GpuKernelBuilder &k, Count &count, Expr segments,
                       Ptr scratch) {
  // One block runs this, but all pay for its registers.
  constexpr int64_t kPerThread = 4;
  auto round = [&](Val start, Vals total) -> Vals {
    Val first = start + k.thread * kPerThread, sum = k.i64(0);
    Ptr slots = k.getPointer(count.offsets) + first.to(64) * 8;
    auto exists = [&](int64_t i) { return first + i < k.get(segments, 32); };
    Vals before;
    for (int64_t i : llvm::seq(kPerThread))
      before.push_back(k.choose(
          exists(i),
          [&] { return (slots + i * 8).loadVolatile(k.getI64Type()); },
          [&] { return k.i64(0); }));
    for (Val &own : before)
      sum = sum + std::exchange(own, sum);

    GpuKernelBuilder::Scan sums = k.scanBlock(sum, scratch);
    for (int64_t i : llvm::seq(kPerThread))
      k.when(exists(i), [&] {
        (slots + i * 8).store(total[0] + sums.before + before[i]);
      });
    k.barrier();
    return {total[0] + sums.total};
  };
  publishCount(k, count,
               k.loop(k.i32(0), k.get(segments, 32), kPerThread * kBlockSize,
                      k.i64(0), round)[0]);
}

void cuda::emitCount(GpuKernelBuilder &k, Count &count, Ptr scratch,
                     std::optional<int64_t> ticket) {
  Segments segments(k.host, count, count.getNest(k.host).getCount());
  auto [first, last] = segments.getChunks(k);
  std::optional<Ptr> bitmap;
  if (count.bitmap)
    bitmap = k.getPointer(count.bitmap);
  Val found =
      k.scanBlock(countChunks(k, count, bitmap, first, last), scratch).total;
  k.when(
      k.test(ticket ? segments.isSmall : 1),
      [&] {
        k.when(k.thread.equals(0),
               [&] { k.getPointer(count.offsets).store(k.i64(0)); });
        publishCount(k, count, found);
      },
      [&] {
        k.when(k.thread.equals(0),
               [&] { Segments::getSlot(k, count).store(found); });
        k.when(k.isLastToArrive(k.getTicket(k.i32(ticket.value_or(0))),
                                k.get(segments.count, 32)),
               [&] { scanCounts(k, count, segments.count, scratch); });
      });
}

static bool isAwaited(Count &count) {
  return llvm::any_of(
      getAccesses(getRootBuffer(count.getCounter())), [](Operation *user) {
        return isa<tdk::SizeOp>(user) &&
               llvm::any_of(user->getUsers(), llvm::IsaPred<tdk::WaitOp>);
      });
}

void cuda::scheduleCounts(GpuHostBuilder &host, ArrayRef<Count *> counts) {
  SmallVector<std::pair<Count *, Expr>> launched;
  Value wholeWaves;
  for (Count *count : counts) {
    if (count->op.getSinglePass())
      continue;
    Expr total = count->getNest(host).getCount();
    if (!isProved(Segments(host, *count, total).isSmall))
      count->maxSegments = wholeWaves =
          wholeWaves ? wholeWaves : host.getWholeWaves();
    Segments segments(host, *count, total);
    count->offsets =
        host.allocate(choose(segments.isSmall, Expr(1),
                             minimum(segments.chunks, Expr(kMaxWholeWaves))),
                      64);
    if (count->flags)
      count->bitmap = host.allocate(segments.chunks * kBlockSize, 32);
    if (isAwaited(*count))
      count->mailbox = host.call(
          Export::Mailbox,
          Value(host.get(host.getBuffer(count->getCounter()).getAddress())),
          host.getI64Type());
    Expr blocks = choose(both(count->isDeferred(), segments.isSmall), Expr(0),
                         segments.count);
    if (blocks != 0)
      launched.emplace_back(count, blocks);
  }
  if (launched.empty())
    return;
  GpuKernelBuilder k(host, "select_count");
  Ptr scratch = k.allocateShared(kScanScratchBytes);
  SmallVector<KernelPart> parts;
  for (auto [count, blocks] : launched)
    parts.push_back({blocks, [&k, count, scratch, ticket = std::ssize(parts)] {
                       emitCount(k, *count, scratch, ticket);
                     }});
  k.launchAll(parts);
}
