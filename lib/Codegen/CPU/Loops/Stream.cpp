//===- Stream.cpp - Rows, one after the other -----------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

#include "Codegen/CPU/Loops/Sweep.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// What it costs to start a row, and to fetch a cache line for one element.
static constexpr int64_t kRowCost = 16, kLineCost = 4;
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
/// output. If those make a long run, the items follow the input. Each step of a
/// row has up to `points`.
static void
emitStream(CpuHostBuilder &host, const Schedule &stream, const LoopNest &nest,
           int64_t pieceBytes,
           function_ref<void(TaskBuilder &, ArrayRef<Val>, Val)> emitPiece,
           int64_t points = 1) {
  int64_t bytes = nest.getMaxBytes() * points;
  for (const Operand &output : nest.outputs)
    bytes = std::max(bytes, output.getBytes() * Interleaving::getWidth(output));
  int64_t pieceLength = std::max<int64_t>(
      llvm::bit_floor<uint64_t>(pieceBytes / bytes), kVectorBytes);
  Expr length = nest.extents.back(),
       rowBytes = minimum(maximum(length, Expr(1)), Expr(pieceLength)) * bytes;
  Expr rows = nest.rank() == 1 ? 1 : nest.extents.end()[-2];

  SmallVector<int64_t> order = getReadingOrder(nest);
  Expr rowsInRun = minimum(divideUp(stream["run_bytes"], rowBytes),
                           Expr(stream["rows_in_run"]));
  Expr followsInput = std::ranges::is_sorted(order)
                          ? 0
                          : isAtMost(stream["run_bytes"] / 4,
                                     minimum(rowsInRun, rows) * rowBytes);
  Expr rowsInItem = choose(followsInput, rowsInRun,
                           divideUp(stream["piece_bytes"] / 8, rowBytes));
  // Other tasks fill the gaps between its rows, which must stay in the cache.
  if (host.defer && nest.rank() > 1 && !nest.outputs.empty())
    rowsInItem = minimum(
        rowsInItem, divideUp(stream["piece_bytes"],
                             maximum(nest.outputs[0].getStrides().end()[-2] *
                                         nest.outputs[0].getBytes(),
                                     Expr(1))));
  Exprs space = nest.extents;
  space.back() = divideUp(length, pieceLength);
  if (nest.rank() > 1)
    space.end()[-2] = divideUp(rows, rowsInItem);

  TaskBuilder task(host, "stream");
  task.loop(task.begin, task.end, 1, [&](Val item) {
    auto locate = [&](SmallVector<int64_t> loops) {
      loops.insert(loops.begin(), std::ssize(loops));
      Vals at(nest.rank());
      for (auto [loop, coordinate] : llvm::zip_equal(
               loops,
               task.delinearize(
                   item, SymbolicLayout{space, space}.permuted(loops).sizes)))
        at[loop] = space[loop] == 1 ? task.i64(0) : coordinate;
      return at;
    };
    Vals at = task.chooseAll(
        task.test(followsInput), [&] { return locate(order); },
        [&] { return locate(llvm::to_vector(llvm::seq(std::ssize(order)))); });
    at.back() = space.back() == 1 ? task.i64(0) : at.back() * pieceLength;
    Val count = (task.get(length) - at.back()).min(pieceLength);
    Val first =
        nest.rank() == 1 ? task.i64(0) : at.end()[-2] * task.get(rowsInItem);
    task.loop(first, (first + task.get(rowsInItem)).min(task.get(rows)), 1,
              [&](Val row) {
                if (nest.rank() > 1)
                  at.end()[-2] = row;
                Vals offsets;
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
static LoopNest moveLongLoopInwards(const LoopNest &nest, int64_t minRow) {
  LoopNest chosen = nest;
  for (size_t loop = nest.rank() - std::min(nest.rank(), kMaxShortLoops + 1);
       loop < nest.rank(); ++loop) {
    LoopNest swapped = nest;
    swapped.moveInwards(loop);
    chosen = chooseOrder(isAtMost(minRow, nest.extents[loop]), swapped, chosen);
  }
  return chosen;
}

Candidate cpu::getInterleaved(CpuHostBuilder &host, const Computation &map,
                              Expr isLarge) {
  Schedule schedule = getSchedule("interleaved", map.op),
           stream = getSchedule("stream", map.op);
  std::optional<Interleaving> pixels = Interleaving::find(map.nest, map.body);
  if (!pixels)
    return {schedule};
  int64_t vectorBytes = schedule["vector_bytes"];
  auto emit = [=, &host, &map] {
    emitStream(host, stream, pixels->nest, stream["piece_bytes"],
               [&](TaskBuilder &task, ArrayRef<Val> offsets, Val count) {
                 emitPixels(task, *pixels, map.body, offsets, count,
                            vectorBytes, isLarge);
               });
  };
  // Each access comes with a shuffle.
  return {
      schedule, 1,
      getAccessCost(map.nest, 2,
                    std::max<int64_t>(vectorBytes / map.nest.getMaxBytes(), 2)),
      emit};
}

Candidate cpu::getStream(CpuHostBuilder &host, const Computation &map,
                         Expr isLarge) {
  Schedule stream = getSchedule("stream", map.op);
  const LoopNest &nest = map.nest;
  Expr length = nest.extents.back();
  auto emit = [=, &host, &map, &nest] {
    Bypass bypass = Bypass::get(nest, isLarge, length,
                                nest.outputs.size() == 1
                                    ? nest.outputs[0].buffer.layout.isRowMajor()
                                    : 0);
    emitStream(host, stream, nest, stream["piece_bytes"],
               [&](TaskBuilder &task, ArrayRef<Val> offsets, Val count) {
                 emitRow(task, nest, map.body, offsets, count, bypass);
               });
  };
  // A row of a known length is one vector, however short.
  Expr fillsVectors = length.isConstant() || nest.rank() == 1
                          ? 1
                          : either(isAtMost(stream["min_row"], length),
                                   isMultipleOf(length * nest.getMaxBytes(),
                                                kSmallVectorBytes));
  int64_t known = length.getConstant().value_or(kMaxInt);
  int64_t cost =
      getAccessCost(nest, 1,
                    std::min(kVectorBytes / nest.getMaxBytes(), known)) +
      getAccessCost(nest, kRowCost / 2, known);
  return {stream, hasConsecutiveRows(nest, map.body), cost, emit, fillsVectors};
}

/// Without the short loops, which are `inner`.
static LoopNest dropLoops(LoopNest nest, const ShortLoops &inner) {
  nest.reorder(llvm::to_vector(
      llvm::seq(std::ssize(nest.extents) - std::ssize(inner.extents))));
  return nest;
}

static Expr findPackedBypass(const LoopNest &nest, const ShortLoops &inner,
                             Expr isLarge) {
  LoopNest flat = dropLoops(nest, inner);
  flat.extents.back() = flat.extents.back() * inner.getCount();
  for (auto [output, whole] : llvm::zip_equal(flat.outputs, nest.outputs)) {
    if (inner.findStep(whole) != Expr(1))
      return 0;
    output.buffer.layout.sizes = flat.extents;
    output.buffer.layout.strides.back() = 1;
  }
  return Bypass::get(flat,
                     both(isLarge, Sweep::suitsBypass(flat.extents.back())),
                     flat.extents.back(), 0)
      .always;
}

Candidate cpu::getPackedStream(CpuHostBuilder &host, const Computation &map,
                               Expr isLarge) {
  Schedule schedule = getSchedule("stream_packed", map.op);
  const LoopNest &nest = map.nest;
  ShortLoops inner = ShortLoops::find(nest.extents);
  if (inner.extents.empty() || !map.body.hasVectorPart())
    return {schedule};
  auto emit = [=, &host, &map, &nest] {
    Schedule stream = getSchedule("stream", map.op);
    LoopNest outer = dropLoops(nest, inner);
    Expr bypasses = findPackedBypass(nest, inner, isLarge);
    auto emitPiece = [&](TaskBuilder &task, ArrayRef<Val> offsets, Val count) {
      Sweep sweep{.task = task, .body = map.body, .inner = inner};
      for (auto [operand, offset] :
           llvm::zip_equal(nest.getOperands(), offsets)) {
        Sweep::Place place{operand, offset, bypasses};
        place.operand.buffer.layout.strides =
            ArrayRef(operand.getStrides()).drop_front(outer.rank() - 1);
        (sweep.inputs.size() < nest.inputs.size() ? sweep.inputs
                                                  : sweep.outputs)
            .push_back(place);
      }
      sweep.addToLanes(count, {});
    };
    emitStream(host, stream, outer, stream["piece_bytes"], emitPiece,
               inner.most);
  };

  int64_t length = nest.extents.back().getConstant().value_or(inner.most / 2);
  int64_t cost = getAccessCost(nest, 1, Sweep::kLanes);
  for (const Operand &operand : nest.getOperands())
    if (!inner.findStep(operand))
      cost +=
          isProved(operand.isConsecutive()) && nest.extents.back().isConstant()
              ? kCostElements * kRowCost / 2 / length
              : kCostElements;
  // Without arithmetic there is nothing that full vectors would do faster.
  int64_t weight = map.body.split().second.getWeight();
  bool fillsVectors =
      length % 8 == 0 && isProved(hasConsecutiveRows(nest, map.body));
  return {schedule, inner.areShort(), cost, emit, weight > 1 && !fillsVectors};
}

Candidate cpu::getStridedStream(CpuHostBuilder &host, const Computation &map) {
  auto emit = [&host, &map] {
    Schedule stream = getSchedule("stream", map.op);
    LoopNest loops = moveLongLoopInwards(map.nest, stream["min_row"]);
    // The loops around a piece come back to its lines, which must still be in
    // the cache.
    emitStream(host, stream, loops, host.target.nearCacheBytes / 8,
               [&](TaskBuilder &task, ArrayRef<Val> offsets, Val count) {
                 emitStridedRow(task, loops, map.body, offsets, count);
               });
  };
  return {getSchedule("stream_strided", map.op), 1,
          getAccessCost(map.nest, 1 + kLineCost, 1), emit};
}

/// The hardware does not foresee the step from one piece to the next.
static void prefetchLaterRow(TaskBuilder &task, const LoopNest &nest,
                             ArrayRef<Val> offsets, Val count) {
  constexpr int64_t kRowsAhead = 4;
  for (auto [input, offset] : llvm::zip_equal(nest.inputs, offsets)) {
    if (!input.isMemory || input.getInnerStride() != 1)
      continue;
    Val later = offset + task.get(input.getStrides().end()[-2] *
                                  input.getBytes() * kRowsAhead);
    task.loop(task.i64(0), count * input.getBytes(), kVectorBytes,
              [&](Val at) { input.getPointer(task, later + at).prefetch(); });
  }
}

/// An item is one piece of all the rows that may fall on each other. If rows
/// are stacked, as the heads of a token are, short ones share a piece.
static void emitScatteredRows(CpuHostBuilder &host, LoopNest nest, Payload body,
                              int64_t pieceBytes, bool areStacked) {
  Exprs space = nest.getParallelExtents(), rows = nest.getReducedExtents();
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents)));
  std::rotate(&order[space.size() - 1], &order[space.size() - 1] + 1,
              order.end());
  nest.reorder(order);
  body.setSteps(nest.getInnerSteps(), host);
  int64_t pieceLength = pieceBytes / nest.getMaxBytes();
  Expr length = nest.extents.back(), stack = 1, height = 1;
  space.back() = divideUp(length, pieceLength);
  if (areStacked) {
    stack = divideUp(Expr(pieceLength), maximum(length, Expr(1)));
    height = space.end()[-2];
    space.end()[-2] = divideUp(height, stack);
  }

  TaskBuilder task(host, "scatter");
  int64_t bytes = 0;
  for (const Operand &input : nest.inputs)
    if (input.isMemory && input.getInnerStride() != 0)
      bytes = std::max(bytes, input.getBytes());
  task.bypassesCache =
      isLess(host.target.farCacheBytes, nest.getCount() * bytes);
  task.loop(task.begin, task.end, 1, [&](Val item) {
    Vals outer = task.delinearize(item, space);
    Val column = outer.pop_back_val() * pieceLength;
    Val count = (task.get(length) - column).min(pieceLength);
    Val first = areStacked ? outer.back() * task.get(stack) : task.i64(0);
    Val last = (first + task.get(stack)).min(task.get(height));
    task.loop(task.i64(0), task.get(productOf(rows)), 1, [&](Val row) {
      Vals places = task.delinearize(row, rows);
      task.loop(first, last, 1, [&](Val layer) {
        Vals at = outer, offsets;
        if (areStacked)
          at.back() = layer;
        at.append(places);
        at.push_back(column);
        for (const Operand &input : nest.inputs)
          offsets.push_back(input.getOffset(task, at));
        if (!rows.empty())
          prefetchLaterRow(task, nest, offsets, count);
        if (isProved(hasConsecutiveRows(nest, body)))
          emitRow(task, nest, body, offsets, count);
        else
          emitStridedRow(task, nest, body, offsets, count);
      });
    });
  });
  task.run(productOf(space), productOf(rows) * minimum(stack, height) *
                                 minimum(length, Expr(pieceLength)) *
                                 nest.getMaxBytes());
}

Candidate cpu::getScatteredRows(CpuHostBuilder &host,
                                const Computation &scatter) {
  Schedule schedule = getSchedule("scatter", scatter.op);
  LoopOp op = scatter.op;
  const LoopNest &nest = scatter.nest;
  bool hasRows = nest.numReductions < nest.rank() && op.getNumLoops() != 0 &&
                 op.isParallel(op.getNumLoops() - 1);
  bool areStacked = hasRows && nest.numReductions + 1 < nest.rank() &&
                    op.isParallel(op.getNumLoops() - 2);
  return {schedule, hasRows, kCostElements * nest.getMaxBytes() / kVectorBytes,
          [=, &host, &scatter] {
            emitScatteredRows(host, scatter.nest, scatter.body,
                              schedule["piece_bytes"], areStacked);
          }};
}
