//===- Staged.cpp - Transposition through a block on the stack ------------===//
//
// The transposed input is read in long runs along its own fast loop, "across",
// and turned in registers. The block then gives long runs along the output's.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Schedules.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// The shuffles stay within 16 bytes, where every machine has fast ones.
static constexpr int64_t kSquareBytes = 16;
/// The runs on both sides, and a bound that keeps the block in the L2 cache.
static constexpr int64_t kBlockRunBytes = 512, kMaxRows = 256;
/// Such runs are too short for the hardware to learn to fetch ahead.
static constexpr int64_t kPrefetchRows = 8;

namespace {
struct BlockShape {
  int64_t across, along;
  /// Bytes between its rows. The extra line holds the skew, and spreads them
  /// over the cache's sets.
  int64_t pitch;

  explicit BlockShape(int64_t bytes)
      : across(std::min(kBlockRunBytes / bytes, kMaxRows)),
        along(kBlockRunBytes / bytes), pitch(along * bytes + kVectorBytes) {}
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
              .store(task.slice(squares, first, side));
    };
    Int rest = numAcross % lanes, last = numAcross - rest;
    task.loop(task.i64(0), last, lanes, [&](Int across) { turn(across, {}); });
    task.when(rest > 0, [&] { turn(last, task.firstLanes(lanes, rest)); });
  });
}

void cpu::scheduleStaged(Host &host, Job job,
                         const Transposition &transposition, Expr isLarge) {
  auto &[nest, body] = job;
  nest.moveNextToInnermost(transposition.loop);
  size_t acrossLoop = nest.rank() - 2, alongLoop = nest.rank() - 1;
  Operand transposed = nest.inputs[transposition.input];
  int64_t bytes = transposed.getBytes();
  BlockShape shape(bytes);
  Exprs space = nest.extents;
  space[acrossLoop] = divideUp(space[acrossLoop], shape.across);
  space[alongLoop] = divideUp(space[alongLoop], shape.along);

  Task task(host, "staged");
  Ptr block = task.allocateScratch(shape.across * shape.pitch);
  nest.inputs[transposition.input].scratch = block;
  nest.inputs[transposition.input].buffer.layout.strides.back() = 1;
  const Operand &output = nest.outputs.empty() ? transposed : nest.outputs[0];
  Expr length = nest.extents.back();
  Bypass bypass = Bypass::get(nest, isLarge, length,
                              isEqual(output.getStrides()[acrossLoop], length));
  // Where rows start anywhere in a line, each moves the ends of its runs on to
  // the next line, and the block holds that much more.
  int64_t line = kVectorBytes / output.getBytes();
  Expr skew = output.getBytes() < bytes
                  ? 0
                  : choose(bypass.withinLines, Expr(line), Expr(0));

  task.loop(task.begin, task.end, 1, [&](Int item) {
    // The next block continues the rows of the input.
    Exprs order = space;
    std::swap(order[acrossLoop], order[alongLoop]);
    Ints corner = task.delinearize(item, order);
    std::swap(corner[acrossLoop], corner[alongLoop]);
    auto enter = [&](size_t d, int64_t size, Expr more) {
      corner[d] = space[d] == 1 ? task.i64(0) : corner[d] * size;
      return (task.get(nest.extents[d]) - corner[d]).min(task.get(more + size));
    };
    Int numAcross = enter(acrossLoop, shape.across, 0);
    Int numAlong = enter(alongLoop, shape.along, skew);
    stage(task, transposed, transposed.getOffset(task, corner), numAcross,
          numAlong, block, shape);
    task.loop(task.i64(0), numAcross, 1, [&](Int row) {
      Ints at = corner, offsets;
      at[acrossLoop] = corner[acrossLoop] + row;
      Int first = task.i64(0), last = numAlong;
      if (skew != 0) {
        Int address =
            output.getPointer(task, output.getOffset(task, at)).getAddress();
        Int gap = ((first - address) % kVectorBytes / output.getBytes())
                      .min(task.get(skew));
        last = (gap + shape.along).min(numAlong);
        first = corner[alongLoop].equals(0).select(first, gap.min(last));
      }
      at[alongLoop] = corner[alongLoop] + first;
      for (const Operand &operand : nest.getOperands())
        offsets.push_back(operand.scratch ? row * shape.pitch + first * bytes
                                          : operand.getOffset(task, at));
      if (isProved(hasConsecutiveRows(nest, body)))
        emitRow(task, nest, body, offsets, last - first, bypass);
      else
        emitStridedRow(task, nest, body, offsets, last - first);
    });
  });
  task.run(productOf(space),
           minimum(nest.extents[acrossLoop], Expr(shape.across)) *
               minimum(length, Expr(shape.along)) * bytes);
}
