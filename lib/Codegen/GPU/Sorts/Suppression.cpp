//===- Suppression.cpp - Non-maximum suppression in one kernel ------------===//
//
// A block decides on a chunk of 32 boxes, one for each lane. Its warps share
// the earlier chunks, and wait for the verdict on one only if a box of it
// overlaps one of theirs. Chunks are handed out in the order in which blocks
// start, so every block that another waits for is running.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Sorts/Sorts.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Set in a verdict, whose low half has the chunk's kept boxes.
static constexpr int64_t kDecided = int64_t{1} << kWarpSize;

namespace {
struct SuppressionBlock {
  static constexpr int64_t kWarps = kBlockSize / kWarpSize;

  GpuKernelBuilder &k;
  const Suppression &work;
  /// The next chunk to hand out, and then the verdicts.
  Value states;
  Val lane = k.thread % kWarpSize, warp = k.thread / kWarpSize;
  Val chunk = k.broadcast([&] {
                 return k.getPointer(states).fetchAndAdd(k.i32(1));
               }).to(64);
  Val number = chunk * kWarpSize + lane.to(64), last = k.get(work.count - 1);
  Val start = work.loadStart(k, number.min(last));
  Box box = work.loadBox(k, number.min(last));

  Ptr getVerdict(Val other) const {
    return k.getPointer(states) + (other + 1) * 8;
  }
  /// All lanes get the same.
  Val readVerdict(Val other) const {
    return k.shuffleFrom(getVerdict(other).loadVolatile(k.getI64Type()),
                         k.i32(0));
  }

  /// Which of the `candidates` of a chunk could suppress this lane's box.
  Val findRivals(Val other, Val candidates) const {
    return k.loopWhile(
        {candidates, k.i32(0)}, [&](Vals at) { return at[0].differs(0); },
        [&](Vals at) -> Vals {
          Val bit = at[0].countTrailingZeros(),
              rival = other * kWarpSize + bit.to(64);
          Val hits = work.loadBox(k, rival.min(last))
                         .overlaps(k, box, work.getThreshold(k)) &
                     (rival < number) & (rival < start).equals(0);
          return {at[0] & (at[0] - 1), at[1] | (hits.to(32) << bit)};
        })[1];
  }

  /// The lanes whose boxes a kept one of an earlier chunk suppresses.
  Val meet(Val other) const {
    Val seen = readVerdict(other);
    Val rivals =
        findRivals(other, seen.equals(0).select(k.i32(-1), seen.to(32)));
    Val matters = k.ballot(rivals.differs(0)).differs(0);
    seen = k.loopWhile(
        seen, [&](Vals at) { return matters & at[0].equals(0); },
        [&](Vals) -> Vals { return {readVerdict(other)}; })[0];
    return k.ballot((rivals & seen.to(32)).differs(0));
  }

  /// Each round settles one more box at least, and only the greedy choice is a
  /// fixed point.
  Val settle(Val alive, Val rivals) const {
    return k.loopWhile(
        {alive, k.i32(0)}, [&](Vals at) { return at[0].differs(at[1]); },
        [&](Vals at) -> Vals {
          return {alive & k.ballot((rivals & at[0]).equals(0)), at[0]};
        })[0];
  }

  void emit() const {
    Ptr findings = k.allocateShared(4 * kWarps);
    Val rivals = findRivals(chunk, warp.equals(0).select(k.i32(-1), k.i32(0)));
    Val first = work.loadStart(k, chunk * kWarpSize) / kWarpSize;
    Val dead = k.loopWhile(
        {first + warp.to(64), k.ballot(number > last)},
        [&](Vals at) { return (at[0] < chunk) & at[1].differs(-1); },
        [&](Vals at) -> Vals {
          return {at[0] + kWarps, at[1] | meet(at[0])};
        })[1];
    k.when(lane.equals(0), [&] { (findings + warp * 4).store(dead); });
    k.barrier();
    k.when(warp.equals(0), [&] {
      for (int64_t other : llvm::seq<int64_t>(1, kWarps))
        dead = dead | (findings + other * 4).load(k.getI32Type());
      Val kept = settle(dead ^ -1, rivals);
      k.when(lane.equals(0),
             [&] { getVerdict(chunk).storeVolatile(kept.to(64) | kDecided); });
      k.when((number > last).equals(0), [&] {
        work.store(k, number, (kept & (k.i32(1) << lane)).differs(0));
      });
    });
  }
};
} // namespace

void cuda::scheduleSuppression(GpuHostBuilder &host, const Suppression &work) {
  Expr chunks = divideUp(work.count, kWarpSize);
  Value states = allocateZeros(host, chunks + 1);
  GpuKernelBuilder k(host, "suppress");
  auto emit = [&] { SuppressionBlock{k, work, states}.emit(); };
  k.launchAll(k.chooseSchedule(
      work.op, {{getSchedule("suppress", work.op), 1, 0, emit, 1, chunks}}));
  memref::DeallocOp::create(host, states);
}
