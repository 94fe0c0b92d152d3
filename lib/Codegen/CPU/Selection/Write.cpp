//===- Write.cpp - The second pass of a selection -------------------------===//
//
// A segment's bits become a list of positions, and the list becomes results.
// Those that are dense are built on the stack, so that they can leave it in
// whole lines.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

#include "TensorDialect/ABI/Routines.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;
using runtime::Routines;

/// The ranks whose coordinates are computed at a time.
static constexpr int64_t kLanes = 8;
static_assert(kLanes <= runtime::kListSlack);

namespace {
/// Outputs that together fill consecutive rows of memory, one for each rank.
struct DenseRows {
  SmallVector<Operand *> outputs;
  Operand first;
  int64_t rowBytes;
  Ptr stack = {};
  /// If the outputs are all columns: the dimension at each place of a row.
  SmallVector<size_t> dims = {};
};
} // namespace

static SmallVector<size_t> findDims(const Writer &writer,
                                    const DenseRows &rows) {
  SmallVector<size_t> dims;
  for (int64_t place : llvm::seq(std::ssize(rows.outputs)))
    for (const auto &[dim, column] : writer.columns)
      if (llvm::is_contained(rows.outputs, &column) &&
          column.getDistanceFrom(rows.first) == place)
        dims.push_back(dim);
  if (dims.size() != rows.outputs.size())
    dims.clear();
  return dims;
}

static SmallVector<DenseRows, 0> findDenseRows(Writer &writer,
                                               int64_t maxRowBytes) {
  SmallVector<Operand *> outputs;
  for (auto &[dim, column] : writer.columns)
    outputs.push_back(&column);
  for (Writer::Consumer &consumer : writer.consumers)
    llvm::append_range(outputs,
                       llvm::make_pointer_range(consumer.nest.outputs));

  SmallVector<DenseRows, 0> found;
  for (const Operand *first : outputs) {
    int64_t width = first->getStrides()[0].getConstant().value_or(0),
            filled = 0;
    DenseRows rows{{}, *first, width * first->getBytes()};
    for (Operand *output : outputs) {
      const SymbolicLayout &layout = output->buffer.layout;
      SymbolicLayout row{ArrayRef(layout.sizes).drop_front(),
                         ArrayRef(layout.strides).drop_front()};
      Expr start = layout.offset - first->buffer.layout.offset;
      if (output->buffer.base == first->buffer.base &&
          layout.strides[0] == width && isProved(row.isRowMajor()) &&
          isProved(both(isAtMost(0, start),
                        isAtMost(start + row.numElements(), width)))) {
        rows.outputs.push_back(output);
        filled += row.numElements().getStatic();
      }
    }
    if (width > 0 && filled == width && rows.rowBytes <= maxRowBytes)
      found.push_back(rows);
  }
  for (DenseRows &rows : found)
    rows.dims = findDims(writer, rows);
  return found;
}

namespace {
struct WriteSchedule {
  TaskBuilder &task;
  Writer writer;
  Schedule schedule = getSchedule("select", writer.op);
  int64_t batchRanks = schedule["ranks"];
  SmallVector<DenseRows, 0> dense =
      findDenseRows(writer, schedule["row_bytes"]);
  Ptr list = task.allocateScratch(2 * (kSegment + runtime::kListSlack));

  void fillList(Val start, Val found) const {
    Val bits = (task.get(writer.getTotal()) - start).min(kSegment);
    task.callRoutine(offsetof(Routines, listBits),
                     {task.getPointer(writer.count->bitmap) + start / 8,
                      (bits + (kWordBits - 1)) / kWordBits, found, list});
  }

  /// Interleaves vectors of coordinates into the rows from `row` on.
  void storeCoordinates(const DenseRows &rows, const Vals &coordinates,
                        Val row) const {
    SmallVector<Lane> lanes;
    for (int64_t lane : llvm::seq(kLanes))
      for (size_t dim : rows.dims)
        lanes.push_back({coordinates[dim], lane});
    (rows.stack + row * rows.rowBytes).store(task.pick(lanes), 8);
  }

  /// The ranks from `first` up to `last`, of a segment whose own begin at
  /// `before`.
  void writeRanks(Val start, Val before, Val first, Val last, Val bypassCache) {
    for (DenseRows &rows : dense)
      for (Operand *output : rows.outputs)
        output->scratch =
            rows.stack + (task.get(output->buffer.getAddress() -
                                   rows.first.buffer.getAddress()) -
                          first * rows.rowBytes);
    auto locate = [&](Val rank, Type positions) {
      Val inSegment = (list + (rank - before) * 2).load(positions, 2).to(64);
      return task.delinearize(inSegment.like(start) + inSegment,
                              writer.extents);
    };
    size_t vectorColumns = 0;
    // The last vector runs past the list and the rows, into their slack.
    task.loop(first, last, kLanes, [&](Val rank) {
      Vals at = locate(rank, task.getLanesType(kLanes, 2));
      for (const DenseRows &rows : dense) {
        if (!rows.dims.empty())
          storeCoordinates(rows, at, rank - first);
        vectorColumns += rows.dims.size();
      }
    });
    task.loop(first, last, 1, [&](Val rank) {
      Vals at = locate(rank, task.getI16Type());
      if (vectorColumns != writer.columns.size())
        writer.storeColumns(task, at, rank);
      for (const Writer::Consumer &consumer : writer.consumers)
        for (int64_t place : llvm::seq(consumer.width))
          Writer::consume(task, consumer, at, rank, task.i32(place));
    });
    for (const DenseRows &rows : dense)
      task.callRoutine(offsetof(Routines, copy),
                       {rows.first.getPointer(task, first * rows.rowBytes),
                        rows.stack, (last - first) * rows.rowBytes,
                        bypassCache.to(64)});
  }

  void emit() {
    int64_t rankBytes = 0;
    for (DenseRows &rows : dense) {
      rows.stack = task.allocateScratch((batchRanks + kLanes) * rows.rowBytes);
      rankBytes += rows.rowBytes;
    }
    Ptr offsets = task.getPointer(writer.count->offsets);
    auto getOffset = [&](Val segment) {
      return (offsets + segment * 8).load(task.getI64Type());
    };
    Val total = getOffset(task.get(divideUp(writer.getTotal(), kSegment)));
    Val bypassCache = total * rankBytes > task.target.farCacheBytes;

    task.loop(task.begin, task.end, 1, [&](Val segment) {
      Val before = getOffset(segment), found = getOffset(segment + 1) - before;
      Val end = before + writer.limit(task, before, found);
      task.when(before < end, [&] {
        // The last line is shared with the next segment, and so is stored in
        // the cache.
        for (const DenseRows &rows : dense)
          rows.first.getPointer(task, end * rows.rowBytes).prefetch();
        fillList(segment * kSegment, found);
        task.loop(before & -batchRanks, end, batchRanks, [&](Val batch) {
          writeRanks(segment * kSegment, before, batch.max(before),
                     (batch + batchRanks).min(end), bypassCache);
        });
      });
    });
  }
};
} // namespace

void cpu::scheduleWriter(CpuHostBuilder &host, const Writer &writer) {
  TaskBuilder task(host, "select_write");
  WriteSchedule{task, writer}.emit();
  task.run(divideUp(writer.getTotal(), kSegment), kSegment);
}
