//===- Write.cpp - The second kernel of a selection -----------------------===//

#include "Conversion/LinalgToGPU/Select.h"

#include "Conversion/LinalgToGPU/LateWait.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

namespace {
struct WriteSchedule {
  GpuKernel &k;
  const Writer &writer;
  /// Shared memory: for scans, and for the positions within a chunk.
  Ptr scratch, list;
  Segments segments{writer.getTotal()};

  /// Threads take the elements of the results in turn, whatever the rows'
  /// width, so that a warp's stores are side by side. The consumers of one
  /// width share a loop, and with it their common arithmetic.
  void writeList(Int chunk, Int before, Int length) const {
    llvm::SmallSetVector<int64_t, 2> widths;
    if (!writer.columns.empty())
      widths.insert(1);
    for (const Writer::Consumer &consumer : writer.consumers)
      widths.insert(consumer.width);
    for (int64_t width : widths) {
      k.loop(k.thread, length * width, kBlockSize, [&](Int item) {
        Int row = item / width, rank = before + row.to(64);
        Int position =
            chunk * kChunk + (list + row * 2).load(k.getI16Type()).to(64);
        Ints at = k.delinearize(position, writer.extents);
        if (width == 1)
          writer.storeColumns(k, at, rank);
        for (const Writer::Consumer &consumer : writer.consumers)
          if (consumer.width == width)
            Writer::consume(k, consumer, at, rank, item % width);
      });
    }
  }

  void emit() const {
    auto [first, last] = segments.getChunks(k);
    auto loadWord = [&](Int chunk) {
      // The words past the mask's end are never written.
      Int index = chunk * kBlockSize + k.thread.to(64);
      Int lastWord = (k.get(segments.total) - 1) / 32;
      Int word = (k.getPointer(writer.count->bitmap) + index.min(lastWord) * 4)
                     .load(k.getI32Type());
      return (index > lastWord).select(k.i32(0), word);
    };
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
      writeList(chunk, before, writer.limit(k, before, places.total));
      return {before + places.total.to(64), nextWord};
    };
    Int start = (k.getPointer(writer.count->offsets) + k.block.to(64) * 8)
                    .load(k.getI64Type());
    k.when((first < last) & (writer.limit(k, start, k.i64(1)) > 0), [&] {
      k.loop(first, last, 1, {start, loadWord(first)}, writeChunk);
    });
  }
};
} // namespace

void cuda::scheduleWriters(Host &host, ArrayRef<Writer> writers,
                           gpu::LaunchFuncOp soleCount) {
  Segments segments(writers.front().getTotal());
  std::optional<LateWait> wait;
  if (soleCount && !isRefuted(segments.isSmall))
    wait = LateWait::find(host, soleCount, writers.front());

  GpuKernel k(host,
              wait && isProved(segments.isSmall) ? "select" : "select_write");
  Ptr scratch = k.allocateShared(kScanScratchBytes),
      list = k.allocateShared(2 * kChunk);
  if (!wait) {
    SmallVector<Variant> parts;
    for (const Writer &writer : writers) {
      WriteSchedule schedule{k, writer, scratch, list};
      parts.push_back(
          {1, schedule.segments.count, [schedule] { schedule.emit(); }});
    }
    k.launchAll(parts);
    return;
  }

  k.when(k.test(segments.isSmall), [&] {
    emitCount(k, *writers.front().count, scratch, std::nullopt);
    k.barrier();
  });
  // The count is known from here on.
  Int isSafe = k.test(1);
  Operation *counted = Value(k.i32(0)).getDefiningOp();
  for (Value check : wait->getChecks())
    isSafe = isSafe & k.capture(host.wrap(check));
  k.when(isSafe,
         [&] { WriteSchedule{k, writers.front(), scratch, list}.emit(); });
  wait->apply(host, k.launch(segments.count), counted, segments);
}
