//===- Interleaved.cpp - A row of pixels ----------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// As few as let each output be stored in small vectors, since the shuffles
/// take registers; but enough to fill a vector with the widest operand.
static int64_t chooseLanes(const LoopNest &nest, int64_t vectorBytes) {
  int64_t lanes = 1;
  for (const Operand &output : nest.outputs)
    lanes = std::max(
        lanes, kSmallVectorBytes /
                   std::gcd(kSmallVectorBytes, Interleaving::getWidth(output) *
                                                   output.getBytes()));
  // Planes are written a line at a time, so that no line waits for the others.
  int64_t bytes = nest.outputs.size() > 1 ? kVectorBytes : vectorBytes;
  auto length = static_cast<uint64_t>(
      nest.extents.back().getConstant().value_or(kMaxInt));
  return std::max(lanes, std::min<int64_t>(bytes / nest.getMaxBytes(),
                                           llvm::bit_floor(length / 2)));
}

/// In vectors whose length is a power of two, since LLVM would take any other
/// apart. The last one overlaps the one before.
static Val loadRun(TaskBuilder &task, Ptr first, int64_t count, int64_t bytes) {
  int64_t part =
      std::min<int64_t>(llvm::bit_floor<uint64_t>(count), kVectorBytes / bytes);
  SmallVector<Lane> lanes;
  while (std::ssize(lanes) < count) {
    int64_t start = std::min<int64_t>(std::ssize(lanes), count - part);
    Val loaded =
        (first + start * bytes).load(task.getLanesType(part, bytes), 1);
    for (int64_t lane : llvm::seq<int64_t>(std::ssize(lanes) - start, part))
      lanes.push_back({loaded, lane});
  }
  return task.pick(lanes);
}

void cpu::emitPixels(TaskBuilder &task, const Interleaving &pixels,
                     const Payload &body, ArrayRef<Val> offsets, Val count,
                     int64_t vectorBytes, Expr isLarge) {
  const LoopNest &nest = pixels.nest;
  auto emit = [&](Val at, int64_t lanes, bool bypassCache) {
    Vals loaded;
    for (auto [input, length, start] :
         llvm::zip(nest.inputs, pixels.lengths, offsets)) {
      Val offset = input.advance(task, start, at);
      int64_t width = Interleaving::getWidth(input);

      loaded.push_back(
          width == 1 ? input.loadLanes(task, offset, lanes, 1)
                     : loadRun(task, input.getPointer(task, offset),
                               (lanes - 1) * width + length, input.getBytes()));
    }
    for (auto [output, start, values] :
         llvm::zip_equal(nest.outputs, offsets.drop_front(nest.inputs.size()),
                         pixels.emit(task, body, loaded, lanes))) {
      Ptr target = output.getPointer(task, output.advance(task, start, at));
      // LLVM takes a vector whose length is no power of two apart, lane by
      // lane.
      for (int64_t first = 0; first < values.getLanes();) {
        int64_t part =
            std::min(llvm::bit_floor<uint64_t>(values.getLanes() - first),
                     static_cast<uint64_t>(vectorBytes / output.getBytes()));
        (target + first * output.getBytes())
            .store(task.slice(values, first, part),
                   bypassCache ? kSmallVectorBytes : 1, bypassCache);
        first += part;
      }
    }
  };
  int64_t lanes = chooseLanes(nest, vectorBytes);
  Val last = count - count % lanes;
  auto emitVectors = [&](bool bypassCache) {
    task.loop(task.i64(0), last, lanes,
              [&](Val at) { emit(at, lanes, bypassCache); });
  };
  task.when(
      task.test(Bypass::get(nest, isLarge, nest.extents.back(), 0).always),
      [&] { emitVectors(true); }, [&] { emitVectors(false); });
  task.loop(last, count, 1, [&](Val at) { emit(at, 1, false); });
}
