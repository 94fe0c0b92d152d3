//===- Stream.cpp - Rows, one after the other -----------------------------===//

#include "Conversion/LinalgToCPU/Schedules.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// A longer row is cut into pieces, so that threads can share it.
static constexpr int64_t kPieceBytes = int64_t{64} << 10;
/// Runs of this length can be written in any order at full speed. The rows that
/// make one up come from as many places, which the hardware must be able to
/// follow.
static constexpr int64_t kRunBytes = 1024, kMaxRowsInRun = 32;
/// The loops around a strided piece come back to its lines, which must still be
/// in the cache.
static constexpr int64_t kStridedPieceBytes = 4096;
/// A shorter row costs more to start than to run.
static constexpr int64_t kMinRowLength = 12;
static constexpr size_t kMaxShortLoops = 3;

/// The outer loops in the order of an input that reads no element twice, but
/// for repeats. Those come last, so that the nearest cache serves them.
static SmallVector<int64_t> getReadingOrder(const LoopNest &nest) {
  auto order =
      llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents) - 1));
  const Operand *full = llvm::find_if(nest.inputs, [&](const Operand &input) {
    return input.isMemory && llvm::all_of(order, [&](int64_t loop) {
             return input.getStrides()[loop] != 0 || nest.isRepeat(loop);
           });
  });
  if (full != nest.inputs.end())
    full->sortByStride(order);
  return order;
}

/// An item is one piece of a row, or several rows that follow each other in the
/// output. If those make a long run, the items follow the input.
static void
emitStream(Host &host, const LoopNest &nest, int64_t pieceBytes,
           function_ref<void(Task &, ArrayRef<Int>, Int)> emitPiece) {
  int64_t bytes = nest.getMaxBytes();
  for (const Operand &output : nest.outputs)
    bytes = std::max(bytes, output.getBytes() * Pixels::getWidth(output));
  int64_t pieceLength = std::max<int64_t>(
      llvm::bit_floor<uint64_t>(pieceBytes / bytes), kVectorBytes);
  Expr length = nest.extents.back(),
       rowBytes = minimum(maximum(length, Expr(1)), Expr(pieceLength)) * bytes;
  Expr rows = nest.rank() == 1 ? 1 : nest.extents.end()[-2];

  SmallVector<int64_t> order = getReadingOrder(nest);
  Expr rowsInRun = minimum(divideUp(kRunBytes, rowBytes), Expr(kMaxRowsInRun));
  Expr followsInput =
      std::ranges::is_sorted(order)
          ? 0
          : isAtMost(kRunBytes / 4, minimum(rowsInRun, rows) * rowBytes);
  Expr rowsInItem =
      choose(followsInput, rowsInRun, divideUp(kPieceBytes / 8, rowBytes));
  Exprs space = nest.extents;
  space.back() = divideUp(length, pieceLength);
  if (nest.rank() > 1)
    space.end()[-2] = divideUp(rows, rowsInItem);

  Task task(host, "stream");
  task.loop(task.begin, task.end, 1, [&](Int item) {
    auto locate = [&](SmallVector<int64_t> loops) {
      loops.insert(loops.begin(), std::ssize(loops));
      Ints at(nest.rank());
      for (auto [loop, coordinate] : llvm::zip_equal(
               loops,
               task.delinearize(
                   item, SymbolicLayout{space, space}.permuted(loops).sizes)))
        at[loop] = space[loop] == 1 ? task.i64(0) : coordinate;
      return at;
    };
    Ints at = task.chooseAll(
        task.test(followsInput), [&] { return locate(order); },
        [&] { return locate(llvm::to_vector(llvm::seq(std::ssize(order)))); });
    at.back() = space.back() == 1 ? task.i64(0) : at.back() * pieceLength;
    Int count = (task.get(length) - at.back()).min(pieceLength);
    Int first =
        nest.rank() == 1 ? task.i64(0) : at.end()[-2] * task.get(rowsInItem);
    task.loop(first, (first + task.get(rowsInItem)).min(task.get(rows)), 1,
              [&](Int row) {
                if (nest.rank() > 1)
                  at.end()[-2] = row;
                Ints offsets;
                for (const Operand &operand : nest.getOperands())
                  offsets.push_back(operand.getOffset(task, at));
                emitPiece(task, offsets, count);
              });
  });
  task.run(productOf(space), minimum(rowsInItem, rows) * rowBytes);
}

/// One task serves both orders of the same loops, and the host decides.
static LoopNest chooseOrder(Expr condition, const LoopNest &ifTrue,
                            LoopNest nest) {
  auto merge = [&](Exprs &list, const Exprs &first) {
    for (auto [second, wanted] : llvm::zip_equal(list, first))
      second = choose(condition, wanted, second);
  };
  merge(nest.extents, ifTrue.extents);
  for (auto [operand, first] :
       llvm::zip(nest.getOperands(), ifTrue.getOperands())) {
    merge(operand.buffer.layout.strides, first.getStrides());
    operand.buffer.layout.sizes = nest.extents;
  }
  return nest;
}

/// The innermost loop that is long changes places with a short row.
static LoopNest moveLongLoopInwards(const LoopNest &nest) {
  LoopNest chosen = nest;
  for (size_t loop = nest.rank() - std::min(nest.rank(), kMaxShortLoops + 1);
       loop < nest.rank(); ++loop) {
    auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents)));
    std::swap(order[loop], order.back());
    LoopNest swapped = nest;
    swapped.reorder(order);
    chosen = chooseOrder(isAtMost(kMinRowLength, nest.extents[loop]), swapped,
                         chosen);
  }
  return chosen;
}

void cpu::scheduleStream(Host &host, const Job &job, Expr isLarge) {
  const auto &[nest, body] = job;
  if (std::optional<Pixels> pixels = Pixels::find(nest, body))
    return emitStream(host, pixels->nest, kPieceBytes,
                      [&](Task &task, ArrayRef<Int> offsets, Int count) {
                        emitPixels(task, *pixels, body, offsets, count,
                                   isLarge);
                      });

  auto emitConsecutive = [&] {
    Bypass bypass = Bypass::get(nest, isLarge, nest.extents.back(),
                                nest.outputs.size() == 1
                                    ? nest.outputs[0].buffer.layout.isRowMajor()
                                    : 0);
    emitStream(host, nest, kPieceBytes,
               [&](Task &task, ArrayRef<Int> offsets, Int count) {
                 emitRow(task, nest, body, offsets, count, bypass);
               });
  };
  auto emitStrided = [&] {
    LoopNest loops = moveLongLoopInwards(nest);
    emitStream(host, loops, kStridedPieceBytes,
               [&](Task &task, ArrayRef<Int> offsets, Int count) {
                 emitStridedRow(task, loops, body, offsets, count);
               });
  };
  // A row of a known length is one vector, however short.
  Expr length = nest.extents.back();
  Expr fillsVectors = length.isConstant() || nest.rank() == 1
                          ? 1
                          : either(isAtMost(kMinRowLength, length),
                                   isMultipleOf(length * nest.getMaxBytes(),
                                                kSmallVectorBytes));
  host.when(host.test(both(hasConsecutiveRows(nest, body), fillsVectors)),
            emitConsecutive, emitStrided);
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
      if (isProved(hasConsecutiveRows(nest, body)))
        emitRow(task, nest, body, offsets, count);
      else
        emitStridedRow(task, nest, body, offsets, count);
    });
  });
  task.run(productOf(space),
           productOf(rows) * minimum(nest.extents.back(), Expr(pieceLength)) *
               nest.getMaxBytes());
}
