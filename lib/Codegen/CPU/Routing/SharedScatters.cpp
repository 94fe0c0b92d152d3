//===- SharedScatters.cpp - Points that may collide, on all threads -------===//
//
// Neither schedule needs an atomic operation, and neither result depends on the
// number of threads.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Routing/Routing.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// Each thread combines its points in a target of its own, and those are then
/// combined.
static void emitPrivateTargets(CpuHostBuilder &host, const Update &update,
                               Expr threads) {
  const LoopNest &nest = update.parts.nest;
  int64_t bytes = update.target.elementBytes;
  Expr size = update.target.layout.numElements(), count = nest.getCount();
  // Two threads share no cache line.
  Expr pitch = size * bytes + 2 * kVectorBytes;
  Value copies = host.allocate(threads * pitch, 8);
  {
    TaskBuilder task(host, "scatter");
    task.loop(task.begin, task.end, 1, [&](Val part) {
      Ptr own = task.getPointer(copies) + part * task.get(pitch);
      task.loop(task.i64(0), task.get(size), 1, [&](Val index) {
        (own + index * bytes).store(update.getIdentity(task));
      });
      Val step = task.get(divideUp(count, threads));
      task.forEachRun(
          nest.extents, part * step, ((part + 1) * step).min(task.get(count)),
          {}, [&](const Vals &first, Val begin, Val end, Vals none) {
            task.loop(task.i64(0), end - begin, 1, [&](Val index) {
              Vals at = first;
              at.back() = at.back() + index;
              Update::Step point = update.evaluate(task, at);
              task.when(point.isValid, [&] {
                update.accumulate(task, own + point.offset, point.raw);
              });
            });
            return none;
          });
    });
    task.run(threads, count * bytes);
  }
  TaskBuilder task(host, "combine");
  task.loop(task.i64(0), task.get(threads), 1, [&](Val part) {
    Ptr own = task.getPointer(copies) + part * task.get(pitch);
    task.loop(task.begin, task.end, 1, [&](Val index) {
      update.accumulate(
          task, task.getPointer(update.target) + index * bytes,
          (own + index * bytes).load(task.getIntegerType(8 * bytes)));
    });
  });
  task.run(size, threads * bytes);
  memref::DeallocOp::create(host, copies);
}

namespace {
/// The indices that are the same for a whole row of points. Rows that differ in
/// them cannot collide.
struct RowKey {
  Computation indices;
  Exprs sizes;

  static RowKey find(const Update &update, const Computation &scatter) {
    const LoopNest &nest = scatter.nest;
    ArrayRef<Value> inputs = scatter.body.getInputs();
    auto getInput = [&](Value value) {
      return nest.inputs[llvm::find(inputs, value) - inputs.begin()];
    };
    auto isOfRow = [&](Value value) {
      return llvm::all_of(
          ArrayRef(getInput(value).getStrides()).drop_back(nest.numReductions),
          [](Expr stride) { return stride == 0; });
    };
    SmallVector<Value> kept;
    Exprs sizes;
    for (auto [index, size] :
         llvm::zip_equal(update.getIndices(), update.target.layout.sizes)) {
      Payload alone(scatter.op, index, /*withEffects=*/false);
      if (alone.getInputs().empty() ||
          !llvm::all_of(alone.getInputs(), isOfRow))
        continue;
      kept.push_back(index);
      sizes.push_back(size);
    }
    Payload body(scatter.op, kept, /*withEffects=*/false);
    LoopNest own = nest;
    own.inputs = llvm::map_to_vector(body.getInputs(), getInput);
    return {{own, body, scatter.op}, sizes};
  }

  Val evaluate(TaskBuilder &task, ArrayRef<Val> at) const {
    return task.linearize(indices.body.emit(task, indices.nest.load(task, at)),
                          SymbolicLayout::rowMajor(sizes).strides, 1);
  }
};
} // namespace

/// All the points of the `row`th row.
static void emitWholeRow(TaskBuilder &task, LoopNest nest, Payload body,
                         Val row) {
  Vals places = task.delinearize(row, nest.getReducedExtents());
  Exprs outer = nest.getParallelExtents();
  if (outer.empty())
    return nest.emitPoint(task, body, places);
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents)));
  std::rotate(&order[outer.size() - 1], &order[outer.size() - 1] + 1,
              order.end());
  nest.reorder(order);
  body.setSteps(nest.getInnerSteps(), task.host);
  outer.pop_back();
  task.loop(task.i64(0), task.get(productOf(outer)), 1, [&](Val layer) {
    Vals at = task.delinearize(layer, outer), offsets;
    at.append(places);
    at.push_back(task.i64(0));
    for (const Operand &input : nest.inputs)
      offsets.push_back(input.getOffset(task, at));
    Val length = task.get(nest.extents.back());
    if (isProved(hasConsecutiveRows(nest, body)))
      emitRow(task, nest, body, offsets, length);
    else
      emitStridedRow(task, nest, body, offsets, length);
  });
}

/// Each thread owns a range of the target, and runs the rows that fall in it,
/// in their order. It lists them first, since a branch on each would be
/// mispredicted.
static void emitOwnedRows(CpuHostBuilder &host, const Computation &scatter,
                          const RowKey &key, Expr threads) {
  constexpr int64_t kListed = 512;
  const LoopNest &nest = scatter.nest;
  TaskBuilder task(host, "scatter");
  Ptr list = task.allocateScratch(kListed * 8);
  Val share = task.get(divideUp(productOf(key.sizes), threads)),
      rows = task.get(nest.getReducedCount());
  Val low = task.begin * share, width = (task.end - task.begin) * share;
  task.loop(task.i64(0), rows, kListed, [&](Val first) {
    Vals found = task.loop(
        first, (first + kListed).min(rows), 1, task.i64(0),
        [&](Val row, Vals count) -> Vals {
          Vals at(nest.rank() - nest.numReductions, task.i64(0));
          at.append(task.delinearize(row, nest.getReducedExtents()));
          (list + count[0] * 8).store(row);
          return {count[0] +
                  (key.evaluate(task, at) - low).isBelow(width).to(64)};
        });
    task.loop(task.i64(0), found[0], 1, [&](Val index) {
      emitWholeRow(task, nest, scatter.body,
                   (list + index * 8).load(task.getI64Type()));
    });
  });
  task.run(threads, nest.getCount() * nest.getMaxBytes());
}

void cpu::addSharedScatters(CpuHostBuilder &host, const Computation &scatter,
                            SmallVectorImpl<Candidate> &candidates) {
  const LoopNest &nest = scatter.nest;
  std::optional<Update> update = Update::find(scatter.op, host);
  if (!update || nest.numReductions == 0)
    return;
  Schedule byCopies = getSchedule("scatter_private", scatter.op),
           byRanges = getSchedule("scatter_owned", scatter.op);
  int64_t bytes = update->target.elementBytes;
  Expr size = update->target.layout.numElements(),
       rowBytes = nest.getParallelCount() * bytes;
  Expr isLarge =
      isLess(2 * host.target.getGrainBytes(), nest.getCount() * bytes);
  if (isRefuted(isLarge) && !byCopies.isPreferred && !byRanges.isPreferred)
    return;
  Expr threads = maximum(host.import(host.toIndex(host.wrap(host.call(
                             Export::Multiprocessors, {}, host.getI64Type())))),
                         Expr(1));
  isLarge = both(isLarge, isLess(1, threads));

  candidates.push_back(
      {byCopies,
       both(update->isExact() && nest.getParallelCount() == 1,
            update->target.layout.isRowMajor()),
       1, [=, &host] { emitPrivateTargets(host, *update, threads); },
       both(isLarge, both(isAtMost(size * bytes, byCopies["target_bytes"]),
                          isAtMost(4 * size * threads, nest.getCount())))});

  // Every thread reads all indices. That pays if a row costs more than its
  // index, and has too few pieces to share.
  RowKey key = RowKey::find(*update, scatter);
  Expr owners = minimum(threads, Expr(byRanges["owners"]));
  Expr isCostly = either(isAtMost(32, rowBytes),
                         isLess(host.target.farCacheBytes / 4, size * bytes));
  LoopOp op = scatter.op;
  bool liesInRows =
      nest.numReductions == nest.rank() || op.isParallel(op.getNumLoops() - 1);
  candidates.push_back(
      {byRanges, both(!key.sizes.empty(), isLess(0, nest.getParallelCount())),
       2, [=, &host, &scatter] { emitOwnedRows(host, scatter, key, owners); },
       both(both(isLarge, both(liesInRows, isCostly)),
            isLess(rowBytes,
                   owners * getSchedule("scatter", op)["piece_bytes"]))});
}
