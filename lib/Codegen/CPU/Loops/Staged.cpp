//===- Staged.cpp - Transposition through a block on the stack ------------===//
//
// The input is read in long runs across, and transposed in registers. The block
// then gives long runs along.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

namespace {
struct StagedSchedule {
  TaskBuilder &task;
  const Transposition &transposed;
  const Payload &body;
  Expr isLarge;
  const Schedule &schedule;

  const Operand &source = transposed.source;
  int64_t bytes = source.getBytes();
  /// The shuffles stay within small vectors, where every machine has fast ones.
  int64_t side = kSmallVectorBytes / bytes;
  int64_t blockAcross =
              std::min(schedule["run_bytes"] / bytes, schedule["rows"]),
          blockAlong = schedule["run_bytes"] / bytes;
  /// The extra line holds the skew, and spreads the rows over the cache's sets.
  int64_t pitch = schedule["run_bytes"] + kVectorBytes;
  /// A last square may start before the block does.
  Ptr block = task.allocateScratch((side + blockAcross) * pitch) + side * pitch;

  /// Fills the block. At its edges the squares overlap, so no access is out of
  /// bounds.
  void stage(const Vals &corner, Val numAcross, Val numAlong) const {
    int64_t step = std::abs(source.getInnerStride().getStatic());
    int64_t lanes = step == 1 ? kVectorBytes / bytes : side;
    task.loop(task.i64(0), numAlong, side, [&](Val along) {
      auto getStart = [&](int64_t row) {
        Vals point = corner;
        point.back() = (point.back() + along + row)
                           .min(task.get(transposed.getAlong() - 1));
        return transposed.getSourceOffset(task, point);
      };
      Vals starts, later;
      for (int64_t row : llvm::seq(side)) {
        starts.push_back(getStart(row));
        later.push_back(
            getStart(row + std::max(side, schedule["prefetch_rows"])));
      }
      auto storeTransposed = [&](Val across, int64_t width) {
        Vals rows;
        for (auto [start, next] : llvm::zip_equal(starts, later)) {
          rows.push_back(task.loadStrided(
              source, source.advance(task, start, across), width));
          source.getPointer(task, source.advance(task, next, across))
              .prefetch();
        }
        Ptr place = block + (across * pitch + along * bytes);
        for (auto [row, squares] : llvm::enumerate(task.transpose(rows)))
          for (int64_t first = 0; first < width; first += side)
            (place + (first + static_cast<int64_t>(row)) * pitch)
                .store(task.slice(squares, first, side));
      };
      Val last = lanes == side ? task.i64(0) : numAcross - numAcross % lanes;
      if (lanes != side)
        task.loop(task.i64(0), last, lanes,
                  [&](Val across) { storeTransposed(across, lanes); });
      task.loop(last, numAcross, side, [&](Val across) {
        storeTransposed(across.min(numAcross - side), side);
      });
    });
  }

  const Operand &getOutput() const {
    return transposed.nest.outputs.empty() ? source
                                           : transposed.nest.outputs[0];
  }
  Bypass bypass = Bypass::get(
      transposed.nest, isLarge, transposed.getAlong(),
      isEqual(getOutput().getStrides().end()[-2], transposed.getAlong()));
  /// Where rows start anywhere in a line, each moves the ends of its runs on to
  /// the next line, and the block holds that much more.
  Expr skew =
      getOutput().getBytes() < bytes
          ? 0
          : choose(bypass.withinLines,
                   Expr(kVectorBytes / getOutput().getBytes()), Expr(0));

  void writeRow(Vals point, Val row, Val numAlong) const {
    LoopNest nest = transposed.nest;
    nest.inputs[transposed.input].scratch = block;
    point.end()[-2] = point.end()[-2] + row;
    Vals at = transposed.locate(task, point), offsets;
    Val first = task.i64(0), last = numAlong;
    if (skew != 0) {
      const Operand &output = getOutput();
      Val address =
          output.getPointer(task, output.getOffset(task, at)).getAddress();
      Val gap = ((first - address) % kVectorBytes / output.getBytes())
                    .min(task.get(skew));
      last = (gap + blockAlong).min(numAlong);
      first = at.back().equals(0).select(first, gap.min(last));
    }
    at.back() = at.back() + first;
    for (const Operand &operand : nest.getOperands())
      offsets.push_back(operand.scratch ? row * pitch + first * bytes
                                        : operand.getOffset(task, at));
    if (isProved(hasConsecutiveRows(nest, body)))
      emitRow(task, nest, body, offsets, last - first, bypass);
    else
      emitStridedRow(task, nest, body, offsets, last - first);
  }

  void run() const {
    // The next block continues the rows of the input.
    Exprs blocks = transposed.space;
    blocks.end()[-2] = divideUp(transposed.getAlong(), blockAlong);
    blocks.back() = divideUp(transposed.getAcross(), blockAcross);
    task.loop(task.begin, task.end, 1, [&](Val item) {
      Vals corner = task.delinearize(item, blocks);
      Val along =
          blocks.end()[-2] == 1 ? task.i64(0) : corner.end()[-2] * blockAlong;
      Val across =
          blocks.back() == 1 ? task.i64(0) : corner.back() * blockAcross;
      corner.end()[-2] = across;
      corner.back() = along;
      Val numAcross =
          (task.get(transposed.getAcross()) - across).min(blockAcross);
      Val numAlong = (task.get(transposed.getAlong()) - along)
                         .min(task.get(skew + blockAlong));
      stage(corner, numAcross, numAlong);
      task.loop(task.i64(0), numAcross, 1,
                [&](Val row) { writeRow(corner, row, numAlong); });
    });
    task.run(productOf(blocks),
             minimum(transposed.getAcross(), Expr(blockAcross)) *
                 minimum(transposed.getAlong(), Expr(blockAlong)) * bytes);
  }
};
} // namespace

Candidate cpu::getStaged(CpuHostBuilder &host, const Computation &map,
                         Expr isLarge) {
  Schedule schedule = getSchedule("staged", map.op);
  std::optional<Transposition> found = Transposition::find(map.nest);
  if (!found)
    return {schedule};
  auto emit = [=, &host, &map] {
    TaskBuilder task(host, "staged");
    StagedSchedule{task, *found, map.body, isLarge, schedule}.run();
  };
  // The block is written and read once, and its shuffles count as one more
  // access.
  int64_t cost =
      getAccessCost(map.nest, 3, kVectorBytes / map.nest.getMaxBytes());
  return {schedule, found->hasLongRuns(), cost, emit,
          found->isWorthStaging(map)};
}
