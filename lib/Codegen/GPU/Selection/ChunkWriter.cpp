//===- ChunkWriter.cpp - From a chunk's bits to its results ---------------===//

#include "Codegen/GPU/Selection/Select.h"

#include "TensorDialect/Dialect/IR/TDOps.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

Val ChunkWriter::loadWord(Ptr bitmap, Val chunk) const {
  // The words past the mask's end are never written.
  Val index = chunk * kBlockSize + k.thread.to(64);
  return k.choose(
      index < k.get(divideUp(writer.getTotal(), 32)),
      [&] { return (bitmap + index * 4).load(k.getI32Type()); },
      [&] { return k.i32(0); });
}

void ChunkWriter::expand(Val word, Val place) const {
  k.loopWhile(
      {word, place}, [](Vals left) { return left[0].differs(0); },
      [&](Vals left) -> Vals {
        (list + left[1] * 2)
            .store((k.thread * 32 + left[0].countTrailingZeros()).to(16));
        return {left[0] & (left[0] - 1), left[1] + 1};
      });
}

/// How many items a thread loads before it stores the first. An item with many
/// loads has enough in flight, and more would only take registers.
static int64_t getItemsInFlight(ArrayRef<const Writer::Consumer *> consumers,
                                int64_t wantedBytes) {
  constexpr int64_t kMaxLoads = 8;
  int64_t bytes = 0, loads = 0;
  auto addLoad = [&](int64_t size) {
    bytes += size;
    ++loads;
  };
  for (const Writer::Consumer *consumer : consumers) {
    if (consumer->body.storesOrAdds())
      return 1;
    for (Value buffer : consumer->body.getLoadedBuffers())
      addLoad(getElementBytes(getElementTypeOrSelf(buffer)));
    for (auto [input, dim] :
         llvm::zip_equal(consumer->nest.inputs, consumer->dims))
      if (dim < 0 && input.isMemory && input.getStrides().front() != 0)
        addLoad(input.getBytes());
  }
  return loads == 0 ? 1
                    : std::min(llvm::divideCeilSigned(wantedBytes, bytes),
                               llvm::divideCeilSigned(kMaxLoads, loads));
}

/// Threads take the elements of the results in turn, whatever the rows' width,
/// so that a warp's stores are side by side. The consumers of one width share a
/// loop, and with it their common arithmetic.
void ChunkWriter::writeWidth(int64_t width, Val chunk, Val before,
                             Val length) const {
  SmallVector<const Writer::Consumer *> consumers;
  for (const Writer::Consumer &consumer : writer.consumers)
    if (consumer.width == width)
      consumers.push_back(&consumer);
  int64_t inFlight = getItemsInFlight(
      consumers, getSchedule("select", writer.op)["gather_bytes"]);
  Val end = length * width;

  struct Item {
    Val rank, place;
    Vals coordinates = {};
    SmallVector<Vals> results = {};
  };
  auto evaluate = [&](Val number) {
    Val row = number / width;
    Item item{before + row.to(64), number % width};
    item.coordinates = k.delinearize(
        chunk * kChunk + (list + row * 2).load(k.getI16Type()).to(64),
        writer.extents);
    for (const Writer::Consumer *consumer : consumers)
      item.results.push_back(Writer::evaluate(k, *consumer, item.coordinates,
                                              item.rank, item.place));
    return item;
  };
  auto store = [&](const Item &item) {
    if (width == 1)
      writer.storeColumns(k, item.coordinates, item.rank);
    for (auto [consumer, values] : llvm::zip_equal(consumers, item.results))
      Writer::store(k, *consumer, item.rank, item.place, values);
  };
  k.loop(k.thread, end, inFlight * kBlockSize, [&](Val first) {
    auto exists = [&](int64_t i) { return first + i * kBlockSize < end; };
    // Past the end, a thread loads its first item again, which needs no branch.
    SmallVector<Item, 0> items = {evaluate(first)};
    for (int64_t i : llvm::seq<int64_t>(1, inFlight))
      items.push_back(
          evaluate(exists(i).select(first + i * kBlockSize, first)));
    for (const Item &item : llvm::drop_begin(items))
      for (const Vals &values : item.results)
        llvm::for_each(values, [&](Val value) { k.pin(value); });
    store(items.front());
    for (int64_t i : llvm::seq<int64_t>(1, inFlight))
      k.when(exists(i), [&] { store(items[i]); });
  });
}

void ChunkWriter::write(Val chunk, Val before, Val found) const {
  Val length = writer.limit(k, before, found);
  llvm::SmallSetVector<int64_t, 2> widths;
  if (!writer.columns.empty())
    widths.insert(1);
  for (const Writer::Consumer &consumer : writer.consumers)
    widths.insert(consumer.width);
  for (int64_t width : widths)
    writeWidth(width, chunk, before, length);
}
