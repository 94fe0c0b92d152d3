//===- Staged.cpp - Transposition through a block on the stack ------------===//
//
// The transposed input is read in long runs along its own fast loop, "across",
// and turned in registers. The block then gives long runs along the output's.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Task.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// The shuffles stay within 16 bytes, where every machine has fast ones.
static constexpr int64_t kSquareBytes = 16;
/// The runs on both sides, and a bound that keeps the block in the L2 cache.
static constexpr int64_t kRunBytes = 512;
static constexpr int64_t kMaxRows = 256;
/// Such runs are too short for the hardware to learn to fetch ahead.
static constexpr int64_t kPrefetchRows = 16;

namespace {
struct BlockShape {
  int64_t across, along;
  /// Bytes between its rows. The extra line spreads them over the cache's sets.
  int64_t pitch;

  explicit BlockShape(int64_t bytes)
      : across(std::min(kRunBytes / bytes, kMaxRows)), along(kRunBytes / bytes),
        pitch(along * bytes + kVectorBytes) {}
};
} // namespace

/// Fills `block` with `numAcross` rows of `numAlong` elements. At the edges,
/// lanes are masked and rows are read again, so no access is out of bounds.
static void stage(Task &task, const Operand &input, Int offset, Int numAcross,
                  Int numAlong, Ptr block, const BlockShape &shape) {
  int64_t bytes = input.getBytes();
  int64_t side = kSquareBytes / bytes, lanes = kVectorBytes / bytes;
  Operand line = input;
  line.buffer.layout.strides.back() = 1;

  task.loop(task.i64(0), numAlong, side, [&](Int along) {
    Ints starts;
    for (int64_t row : llvm::seq(side))
      starts.push_back(
          input.advance(task, offset, (along + row).min(numAlong - 1)));
    auto turn = [&](Int across, Value mask) {
      Ints rows;
      for (Int start : starts)
        rows.push_back(
            line.loadLanes(task, start + across * bytes, lanes, 1, mask));
      for (Int start : starts)
        input
            .getPointer(task, input.advance(task, start + across * bytes,
                                            task.i64(kPrefetchRows)))
            .prefetch();
      Ptr corner = block + (across * shape.pitch + along * bytes);
      for (auto [row, squares] : llvm::enumerate(task.transpose(rows)))
        for (int64_t first = 0; first < lanes; first += side)
          (corner + (first + static_cast<int64_t>(row)) * shape.pitch)
              .store(task.shuffle(
                  squares, squares,
                  llvm::to_vector(llvm::seq(first, first + side))));
    };
    Int rest = numAcross % lanes, last = numAcross - rest;
    task.loop(task.i64(0), last, lanes, [&](Int across) { turn(across, {}); });
    task.when(rest > 0, [&] { turn(last, firstLanes(task, lanes, rest)); });
  });
}

void cpu::scheduleStaged(Host &host, LoopNest nest, const Body &body,
                         size_t input, size_t loop) {
  nest.moveNextToInnermost(loop);
  size_t acrossLoop = nest.rank() - 2, alongLoop = nest.rank() - 1;
  Operand transposed = nest.inputs[input];
  BlockShape shape(transposed.getBytes());
  Exprs space = nest.extents;
  space[acrossLoop] = divideUp(space[acrossLoop], shape.across);
  space[alongLoop] = divideUp(space[alongLoop], shape.along);

  Task task(host, "staged");
  Ptr block = task.allocateScratch(shape.across * shape.pitch);
  nest.inputs[input].scratch = block;
  nest.inputs[input].buffer.layout.strides.back() = 1;
  RowOptions options{
      isProved(hasConsecutiveRows(nest, body)),
      shouldBypassCache(nest, minimum(nest.extents.back(), Expr(shape.along)))};

  task.loop(task.begin, task.end, 1, [&](Int item) {
    Ints corner = task.delinearize(item, space);
    auto enter = [&](size_t d, int64_t size) {
      corner[d] = space[d] == 1 ? task.i64(0) : corner[d] * size;
      return (task.get(nest.extents[d]) - corner[d]).min(size);
    };
    Int numAcross = enter(acrossLoop, shape.across);
    Int numAlong = enter(alongLoop, shape.along);
    stage(task, transposed, transposed.getOffset(task, corner), numAcross,
          numAlong, block, shape);
    task.loop(task.i64(0), numAcross, 1, [&](Int row) {
      Ints coordinates = corner, offsets;
      coordinates[acrossLoop] = corner[acrossLoop] + row;
      for (const Operand &operand : nest.getOperands())
        offsets.push_back(operand.scratch
                              ? row * shape.pitch
                              : operand.getOffset(task, coordinates));
      emitRow(task, nest, body, offsets, numAlong, options);
    });
  });
  task.run(productOf(space),
           minimum(nest.extents[acrossLoop], Expr(shape.across)) *
               minimum(nest.extents[alongLoop], Expr(shape.along)) *
               transposed.getBytes());
}
