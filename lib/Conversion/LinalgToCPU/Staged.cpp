//===- Staged.cpp - Transposition through a block on the stack ------------===//
//
// The input is read in long runs across, and turned in registers. The block
// then gives long runs along.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Schedules.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// The runs on both sides, and a bound that keeps the block in the L2 cache.
static constexpr int64_t kBlockRunBytes = 512, kMaxRows = 256;
/// Such runs are too short for the hardware to learn to fetch ahead.
static constexpr int64_t kPrefetchRows = 8;

namespace {
struct StagedSchedule {
  Task &task;
  const Transposition &turned;
  const Body &body;
  Expr isLarge;

  const Operand &source = turned.source;
  int64_t bytes = source.getBytes();
  /// The shuffles stay within small vectors, where every machine has fast ones.
  int64_t side = kSmallVectorBytes / bytes;
  int64_t blockAcross = std::min(kBlockRunBytes / bytes, kMaxRows),
          blockAlong = kBlockRunBytes / bytes;
  /// The extra line holds the skew, and spreads the rows over the cache's sets.
  int64_t pitch = kBlockRunBytes + kVectorBytes;
  /// A last square may start before the block does.
  Ptr block = task.allocateScratch((side + blockAcross) * pitch) + side * pitch;

  /// Fills the block. At its edges the squares overlap, so no access is out of
  /// bounds.
  void stage(const Ints &corner, Int numAcross, Int numAlong) const {
    int64_t step = std::abs(source.getInnerStride().getStatic());
    int64_t lanes = step == 1 ? kVectorBytes / bytes : side;
    task.loop(task.i64(0), numAlong, side, [&](Int along) {
      auto getStart = [&](int64_t row) {
        Ints point = corner;
        point.back() =
            (point.back() + along + row).min(task.get(turned.getAlong() - 1));
        return turned.getSourceOffset(task, point);
      };
      Ints starts, later;
      for (int64_t row : llvm::seq(side)) {
        starts.push_back(getStart(row));
        later.push_back(getStart(row + std::max(side, kPrefetchRows)));
      }
      auto turn = [&](Int across, int64_t width) {
        Ints rows;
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
      Int last = lanes == side ? task.i64(0) : numAcross - numAcross % lanes;
      if (lanes != side)
        task.loop(task.i64(0), last, lanes,
                  [&](Int across) { turn(across, lanes); });
      task.loop(last, numAcross, side,
                [&](Int across) { turn(across.min(numAcross - side), side); });
    });
  }

  const Operand &getOutput() const {
    return turned.nest.outputs.empty() ? source : turned.nest.outputs[0];
  }
  Bypass bypass = Bypass::get(
      turned.nest, isLarge, turned.getAlong(),
      isEqual(getOutput().getStrides().end()[-2], turned.getAlong()));
  /// Where rows start anywhere in a line, each moves the ends of its runs on to
  /// the next line, and the block holds that much more.
  Expr skew =
      getOutput().getBytes() < bytes
          ? 0
          : choose(bypass.withinLines,
                   Expr(kVectorBytes / getOutput().getBytes()), Expr(0));

  void writeRow(Ints point, Int row, Int numAlong) const {
    LoopNest nest = turned.nest;
    nest.inputs[turned.input].scratch = block;
    point.end()[-2] = point.end()[-2] + row;
    Ints at = turned.locate(task, point), offsets;
    Int first = task.i64(0), last = numAlong;
    if (skew != 0) {
      const Operand &output = getOutput();
      Int address =
          output.getPointer(task, output.getOffset(task, at)).getAddress();
      Int gap = ((first - address) % kVectorBytes / output.getBytes())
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
    Exprs blocks = turned.space;
    blocks.end()[-2] = divideUp(turned.getAlong(), blockAlong);
    blocks.back() = divideUp(turned.getAcross(), blockAcross);
    task.loop(task.begin, task.end, 1, [&](Int item) {
      Ints corner = task.delinearize(item, blocks);
      Int along =
          blocks.end()[-2] == 1 ? task.i64(0) : corner.end()[-2] * blockAlong;
      Int across =
          blocks.back() == 1 ? task.i64(0) : corner.back() * blockAcross;
      corner.end()[-2] = across;
      corner.back() = along;
      Int numAcross = (task.get(turned.getAcross()) - across).min(blockAcross);
      Int numAlong = (task.get(turned.getAlong()) - along)
                         .min(task.get(skew + blockAlong));
      stage(corner, numAcross, numAlong);
      task.loop(task.i64(0), numAcross, 1,
                [&](Int row) { writeRow(corner, row, numAlong); });
    });
    task.run(productOf(blocks),
             minimum(turned.getAcross(), Expr(blockAcross)) *
                 minimum(turned.getAlong(), Expr(blockAlong)) * bytes);
  }
};
} // namespace

void cpu::scheduleStaged(Host &host, const Transposition &transposition,
                         const Body &body, Expr isLarge) {
  Task task(host, "staged");
  StagedSchedule{task, transposition, body, isLarge}.run();
}
