//===- Stream.cpp - Rows, one after the other -----------------------------===//

#include "Conversion/LinalgToCPU/Task.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// A longer row is cut into pieces, so that threads can share it.
static constexpr int64_t kPieceBytes = int64_t{64} << 10;
/// Rows of this length can be written in any order at full speed.
static constexpr int64_t kLongRowBytes = 1024;

/// An item is one piece of one row. Only a change in the outer loops costs a
/// division: the rows of the second innermost loop are walked by adding.
static void
emitStream(Host &host, const LoopNest &nest,
           function_ref<void(Task &, ArrayRef<Int>, Int)> emitPiece) {
  Expr length = nest.extents.back();
  int64_t pieceLength = kPieceBytes / nest.getMaxBytes();
  Exprs space = {divideUp(length, pieceLength)};
  llvm::append_range(space, ArrayRef(nest.extents).drop_back());
  if (nest.rank() == 1)
    space.push_back(1);

  Task task(host, "stream");
  task.loopWhile(
      task.begin, [&](Ints item) { return item[0] < task.end; },
      [&](Ints item) -> Ints {
        Ints at = task.delinearize(item[0], space);
        Int column = space[0] == 1 ? task.i64(0) : at[0] * pieceLength;
        Int count = (task.get(length) - column).min(pieceLength);
        Int rows = (task.get(space.back()) - at.back()).min(task.end - item[0]);
        task.loop(at.back(), at.back() + rows, 1, [&](Int row) {
          Ints coordinates(at.begin() + 1, at.end() - 1), offsets;
          if (nest.rank() > 1)
            coordinates.push_back(row);
          coordinates.push_back(column);
          for (const Operand &operand : nest.getOperands())
            offsets.push_back(operand.getOffset(task, coordinates));
          emitPiece(task, offsets, count);
        });
        return {item[0] + rows};
      });
  task.run(productOf(space),
           minimum(length, Expr(pieceLength)) * nest.getMaxBytes());
}

/// The same loops, with the repeats just outside the innermost one: each row is
/// then read from memory once, and from the nearest cache after that.
static std::optional<LoopNest> moveRepeatsInwards(LoopNest nest) {
  auto order =
      llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents) - 1));
  std::ranges::sort(order, {}, [&](int64_t loop) {
    return std::pair(nest.isRepeat(loop), loop);
  });
  if (std::ranges::is_sorted(order))
    return std::nullopt;
  order.push_back(std::ssize(order));
  nest.reorder(order);
  return nest;
}

void cpu::scheduleStream(Host &host, LoopNest nest, const Body &body) {
  if (std::optional<Interleaving> pixels = Interleaving::find(nest, body))
    return emitStream(host, pixels->nest,
                      [&](Task &task, ArrayRef<Int> offsets, Int count) {
                        pixels->emitRow(task, body, offsets, count);
                      });

  auto emitRows = [&](const LoopNest &loops, bool isConsecutive) {
    RowOptions options{isConsecutive,
                       shouldBypassCache(loops, loops.extents.back())};
    emitStream(host, loops, [&](Task &task, ArrayRef<Int> offsets, Int count) {
      emitRow(task, loops, body, offsets, count, options);
    });
  };
  auto emit = [&](const LoopNest &loops) {
    host.when(
        host.test(hasConsecutiveRows(loops, body)),
        [&] { emitRows(loops, /*isConsecutive=*/true); },
        [&] { emitRows(loops, /*isConsecutive=*/false); });
  };
  std::optional<LoopNest> reusing = moveRepeatsInwards(nest);
  if (!reusing)
    return emit(nest);
  host.when(
      host.test(
          isAtMost(kLongRowBytes, nest.extents.back() * nest.getMaxBytes())),
      [&] { emit(*reusing); }, [&] { emit(nest); });
}

/// An item is one piece of all the rows that may fall on each other.
void cpu::scheduleScatteredRows(Host &host, LoopNest nest, Body body) {
  constexpr int64_t kScatteredPieceBytes = 2048;
  Exprs space = nest.getParallelExtents(), rows = nest.getReducedExtents();
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents)));
  std::rotate(&order[space.size() - 1], &order[space.size() - 1] + 1,
              order.end());
  nest.reorder(order);
  body.setSteps(nest.getInnerSteps(), host);
  int64_t pieceLength = kScatteredPieceBytes / nest.getMaxBytes();
  space.back() = divideUp(space.back(), pieceLength);

  Task task(host, "scatter");
  task.loop(task.begin, task.end, 1, [&](Int item) {
    Ints outer = task.delinearize(item, space);
    Int column = outer.pop_back_val() * pieceLength;
    Int count = (task.get(nest.extents.back()) - column).min(pieceLength);
    task.loop(task.i64(0), task.get(productOf(rows)), 1, [&](Int row) {
      Ints at = outer, offsets;
      at.append(task.delinearize(row, rows));
      at.push_back(column);
      for (const Operand &input : nest.inputs)
        offsets.push_back(input.getOffset(task, at));
      emitRow(task, nest, body, offsets, count,
              {isProved(hasConsecutiveRows(nest, body))});
    });
  });
  task.run(productOf(space),
           productOf(rows) * minimum(nest.extents.back(), Expr(pieceLength)) *
               nest.getMaxBytes());
}
