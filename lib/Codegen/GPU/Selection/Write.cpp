//===- Write.cpp - The second kernel of a selection -----------------------===//

#include "Codegen/GPU/Selection/Select.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

static void writeSegment(GpuKernelBuilder &k, const Writer &writer, Ptr scratch,
                         Ptr list, bool isAlone) {
  auto [first, last] =
      Segments(k.host, *writer.count, writer.getTotal()).getChunks(k);
  ChunkWriter steps(k, writer, list);
  Ptr bitmap = k.getPointer(writer.count->bitmap);
  // A sparse selection does little but wait for these, so they come in pairs.
  auto loadPair = [&](Val start) {
    Vals words;
    for (int64_t i : {0, 1})
      words.push_back(k.choose(
          start + i < last, [&] { return steps.loadWord(bitmap, start + i); },
          [&] { return k.i32(0); }));
    return words;
  };
  auto writeChunk = [&](Val chunk, Vals state) -> Vals {
    Val before = state[0], word = state[1];
    // The next pair is on its way while the second chunk of this one is
    // written.
    Vals next = k.chooseAll(((chunk - first) & 1).equals(0),
                            [&] { return Vals{state[2], state[2]}; },
                            [&] { return loadPair(chunk + 1); });
    GpuKernelBuilder::Scan places = k.scanBlock(word.popcount(), scratch);
    steps.expand(word, places.before);
    // The barrier in the next chunk's scan keeps the list until it is read.
    k.barrier();
    steps.write(chunk, before, places.total);
    return {before + places.total.to(64), next[0], next[1]};
  };
  k.when(first < last, [&] {
    Val start = Segments::getSlot(k, *writer.count).load(k.getI64Type());
    Vals words = loadPair(first);
    // A warp that waited for the count first would request these words late.
    // Several writers share their sizes, which must then precede them all.
    if (isAlone)
      k.readSizesHere();
    k.when(writer.limit(k, start, k.i64(1)) > 0, [&] {
      k.loop(first, last, 1, {start, words[0], words[1]}, writeChunk);
    });
  });
}

void cuda::scheduleWriters(GpuHostBuilder &host, ArrayRef<Writer> writers) {
  GpuKernelBuilder k(host, "select_write");
  Ptr scratch = k.allocateShared(kScanScratchBytes),
      list = ChunkWriter::allocateList(k);
  SmallVector<KernelPart> parts;
  for (const Writer &writer : writers)
    parts.push_back(
        {Segments(host, *writer.count, writer.getTotal()).count,
         [&] { writeSegment(k, writer, scratch, list, /*isAlone=*/false); }});
  k.launchAll(parts);
}

void cuda::scheduleOneBlock(GpuHostBuilder &host, const Writer &writer,
                            Value guard) {
  Segments segments(host, *writer.count, writer.getTotal());
  GpuKernelBuilder k(host,
                     isProved(segments.isSmall) ? "select" : "select_write");
  Ptr scratch = k.allocateShared(kScanScratchBytes),
      list = ChunkWriter::allocateList(k);
  k.when(k.test(segments.isSmall), [&] {
    emitCount(k, *writer.count, scratch, std::nullopt);
    k.barrier();
  });
  k.readSizesHere();
  k.when(guard ? k.capture(host.wrap(guard)) : k.test(1),
         [&] { writeSegment(k, writer, scratch, list, /*isAlone=*/true); });
  k.launch(segments.count);
}
