//===- SinglePass.cpp - A selection that reads its values once ------------===//
//
// Two kernels read the values that a predicate has tested a second time. Where
// the results' room does not depend on the count, as in bounded mode, one block
// tests a chunk and writes it, while its values are still in the cache.
//
// It finds its offset by decoupled look-back (Merrill and Garland, 2016).
// Chunks are handed out in the order in which blocks start, so every block that
// another waits for is running.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Selection/Select.h"

#include "Codegen/Builder/KernelDialects.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

namespace {
/// A word for each chunk holds a sum, above two bits that say of what. The word
/// before them counts the chunks that have been handed out.
struct LookBack {
  static constexpr int64_t kOwnSum = 1, kRunningSum = 2;
  /// Only one chunk in so many publishes its running sum. Blocks that run one
  /// after the other, as a simulator's do, then take every path too.
  static constexpr int64_t kRunningSumPeriod = 2 * kWarpSize;

  GpuKernelBuilder &k;
  Ptr words;

  Val takeChunk() const {
    return k.broadcast([&] { return words.fetchAndAdd(k.i32(1)); });
  }
  Ptr getWord(Val chunk) const { return words + (chunk + 1) * 8; }
  void publish(Val chunk, Val sum, int64_t kind) const {
    k.when(k.thread.equals(0),
           [&] { getWord(chunk).storeVolatile((sum << 2) | kind); });
  }

  /// For one warp: this lane's share of the sum of the chunks before `chunk`.
  Val collect(Val chunk) const {
    Val lane = k.thread.to(64);
    auto readWindow = [&](Vals state) -> Vals {
      Val other = state[0] - 1 - lane;
      Val word =
          k.loopWhile((other < 0).select(k.i64(kRunningSum), k.i64(0)),
                      [](Vals seen) { return seen[0].equals(0); },
                      [&](const Vals &) -> Vals {
                        return {getWord(other).loadVolatile(k.getI64Type())};
                      })[0];
      Val running = k.ballot((word & kRunningSum).differs(0));
      Val isBeyond = k.thread > running.countTrailingZeros();
      return {running.equals(0).select(state[0] - kWarpSize, k.i64(0)),
              state[1] + isBeyond.select(k.i64(0), word >> 2)};
    };
    return k.loopWhile(
        {chunk, k.i64(0)}, [](Vals state) { return state[0] > 0; },
        readWindow)[1];
  }

  /// After `publish`: the sum of the chunks before `chunk`, in all threads.
  Val findOffset(Val chunk, Val own) const {
    Val share = k.choose(
        k.thread < kWarpSize, [&] { return collect(chunk); },
        [&] { return k.i64(0); });
    Val before = k.scanBlock(share, k.allocateShared(kScanScratchBytes)).total;
    k.when(((chunk + 1) % kRunningSumPeriod).equals(0),
           [&] { publish(chunk, before + own, kRunningSum); });
    return before;
  }
};
} // namespace

static void clearWords(GpuHostBuilder &host, Value words, Expr count) {
  GpuKernelBuilder k(host, "select_clear");
  Val index = k.block.to(64) * kBlockSize + k.thread.to(64);
  k.when(index < k.get(count),
         [&] { (k.getPointer(words) + index * 8).store(k.i64(0)); });
  k.launch(divideUp(count, kBlockSize));
}

void cuda::scheduleSinglePass(GpuHostBuilder &host, const Writer &writer) {
  Expr chunks = divideUp(writer.getTotal(), kChunk);
  Expr isAlone = isAtMost(chunks, 1);
  Value words = host.allocate(chunks + 2, 64);
  if (!isProved(isAlone))
    clearWords(host, words, choose(isAlone, Expr(0), chunks + 1));

  GpuKernelBuilder k(host, "select");
  LookBack lookBack{k, k.getPointer(words)};
  ChunkWriter steps(k, writer, ChunkWriter::allocateList(k));
  Val chunk = k.choose(
                   k.test(isAlone), [&] { return k.i32(0); },
                   [&] { return lookBack.takeChunk(); })
                  .to(64);
  // It holds this chunk's part of the bitmap alone.
  Ptr bitmap = k.allocateShared(kChunk / 8) + chunk * (-kChunk / 8);
  countChunks(k, *writer.count, bitmap, chunk, (chunk + 1).min(k.get(chunks)));
  k.barrier();
  Val word = steps.loadWord(bitmap, chunk);
  GpuKernelBuilder::Scan places =
      k.scanBlock(word.popcount(), k.allocateShared(kScanScratchBytes));
  Val found = places.total.to(64);
  lookBack.publish(chunk, found, LookBack::kOwnSum);
  steps.expand(word, places.before);
  // Its barrier also completes the list.
  Val before = lookBack.findOffset(chunk, found);
  k.when(k.thread.equals(0) & (chunk + 2 > k.get(chunks)), [&] {
    k.getPointer(writer.count->getCounter()).store(before + found);
  });
  steps.write(chunk, before, places.total);
  k.launch(maximum(chunks, Expr(1)));
  memref::DeallocOp::create(host, words);
}
