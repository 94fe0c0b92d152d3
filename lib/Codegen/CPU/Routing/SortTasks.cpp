//===- SortTasks.cpp - The two tasks that the runtime's sort calls --------===//

#include "Codegen/CPU/Routing/Routing.h"

#include "Codegen/Builder/RuntimeCalls.h"
#include "TensorDialect/ABI/Routines.h"
#include "TensorDialect/ABI/Sort.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;
using runtime::SortChunk;
using runtime::SortJob;

static constexpr int64_t kKeyLanes = 16;

static int64_t getKeyBytes(const Sort &sort) {
  return std::max<int64_t>(sort.getBytes(), 4);
}

static Ptr allocateChunk(TaskBuilder &task, int64_t bytes) {
  return task.allocateScratch((SortChunk::kLength + SortChunk::kSlack) * bytes);
}

static Ptr getList(TaskBuilder &task, int64_t member) {
  return task.toPointer((task.chunk + member).load(task.getI64Type()));
}

/// Lets `operand`, which is row-major, be `list` from the task's first point
/// on.
static void redirectTo(TaskBuilder &task, Operand &operand, Ptr list) {
  operand.scratch = list + (task.i64(0) - task.begin) * operand.getBytes();
}

/// The task's points, counted through all loops.
static void emitPoints(TaskBuilder &task, const LoopNest &nest,
                       const Payload &body) {
  task.forEachRun(
      nest.extents, task.begin, task.end, {},
      [&](const Vals &at, Val first, Val last, Vals none) {
        Vals offsets;
        for (const Operand &operand : nest.getOperands())
          offsets.push_back(operand.getOffset(task, at));
        task.when(
            task.test(hasConsecutiveRows(nest, body)),
            [&] { emitRow(task, nest, body, offsets, last - first); },
            [&] { emitStridedRow(task, nest, body, offsets, last - first); });
        return none;
      });
}

static void emitKeys(TaskBuilder &task, const Sort &sort) {
  int64_t bytes = sort.getBytes();
  Ptr elements = allocateChunk(task, bytes),
      keys = getList(task, offsetof(SortChunk, keys));
  Val count = task.end - task.begin;
  Type lanes = task.getLanesType(kKeyLanes, bytes);
  LoopNest nest = sort.source.nest;
  // Elements that lie in order need no copy, but for their last vector.
  const Operand *plain = nest.inputs.size() == 1 ? &nest.inputs[0] : nullptr;
  bool isPlain = plain && plain->isMemory && nest.rank() == 1 &&
                 plain->getInnerStride() == 1 &&
                 sort.source.body.getNumOps() == 0 &&
                 sort.source.body.getResults() == sort.source.body.getInputs();
  Val whole = isPlain ? count - count % kKeyLanes : task.i64(0);
  auto encode = [&](Ptr from, Val first, Val last, Val lossy) {
    return task.loop(
        first, last, kKeyLanes, lossy, [&](Val at, Vals found) -> Vals {
          Val raw = (from + at * bytes).load(lanes, 1);
          (keys + at * getKeyBytes(sort))
              .store(sort.key.encode(raw).to(8 * getKeyBytes(sort)), 1);
          if (!sort.key.hasSharedKeys())
            return found;
          return {found[0] |
                  sort.key.isLossy(raw).select(raw.like(-1), raw.like(0))};
        })[0];
  };
  Val lossy = task.constant(lanes, 0);
  if (isPlain) {
    Ptr first = task.getPointer(plain->buffer) + task.begin * bytes;
    lossy = encode(first, task.i64(0), whole, lossy);
    task.loop(whole, count, 1, [&](Val at) {
      (elements + at * bytes)
          .store((first + at * bytes).load(task.getIntegerType(8 * bytes), 1));
    });
  } else {
    Operand &output = nest.outputs.emplace_back(
        Operand{{SymbolicLayout::rowMajor(nest.extents), bytes}});
    redirectTo(task, output, elements);
    emitPoints(task, nest, sort.source.body);
  }
  (elements + count * bytes).store(task.constant(lanes, 0), 1);
  lossy = encode(elements, whole, count, lossy);
  if (sort.values.isNeeded())
    (task.chunk + offsetof(SortChunk, isLossy))
        .store(task.isAny(lossy.differs(0)).to(64));
}

static void decodeValues(TaskBuilder &task, const Sort &sort, Ptr values) {
  int64_t bytes = sort.getBytes(), keyBytes = getKeyBytes(sort);
  Ptr keys = getList(task, offsetof(SortChunk, keys));
  Val count = task.end - task.begin;
  task.loop(task.i64(0), count, kKeyLanes, [&](Val at) {
    Val key =
        (keys + at * keyBytes).load(task.getLanesType(kKeyLanes, keyBytes), 1);
    (values + at * bytes).store(sort.key.decode(key.to(8 * bytes)), 1);
  });
  if (!sort.key.hasSharedKeys())
    return;
  Val isLossy =
      (task.chunk + offsetof(SortChunk, isLossy)).load(task.getI64Type());
  task.loop(
      task.i64(0), isLossy.differs(0).select(count, task.i64(0)), 1,
      [&](Val at) {
        Val key =
            (keys + at * keyBytes).load(task.getIntegerType(8 * keyBytes));
        task.when(sort.key.isShared(key.to(8 * bytes)), [&] {
          Val position =
              (getList(task, offsetof(SortChunk, positions)) + at * 4)
                  .load(task.getI32Type());
          (values + at * bytes)
              .store(sort.load(
                  task,
                  task.divide(task.begin + at, maximum(sort.take, Expr(1))),
                  position.to(64)));
        });
      });
}

static void emitResults(TaskBuilder &task, const Sort &sort) {
  Ptr values = allocateChunk(task, sort.getBytes()),
      order = allocateChunk(task, 8);
  Val count = task.end - task.begin;
  if (sort.values.isNeeded())
    decodeValues(task, sort, values);
  if (sort.order.isNeeded()) {
    Ptr positions = getList(task, offsetof(SortChunk, positions));
    task.loop(task.i64(0), count, kKeyLanes, [&](Val at) {
      (order + at * 8)
          .store((positions + at * 4)
                     .load(task.getLanesType(kKeyLanes, 4), 1)
                     .to(64),
                 1);
    });
  }
  auto store = [&](const Sort::Output &output, Ptr list) {
    int64_t bytes = output.buffer.elementBytes;
    if (!output.isStored)
      return;
    Expr isLarge =
        isLess(task.target.farCacheBytes, sort.rows * sort.take * bytes);
    task.callRoutine(offsetof(runtime::Routines, copy),
                     {task.getPointer(output.buffer) + task.begin * bytes, list,
                      count * bytes, task.test(isLarge).to(64)});
  };
  store(sort.values, values);
  store(sort.order, order);
  for (const Computation &map : sort.consumers) {
    LoopNest nest = map.nest;
    for (Operand &input : nest.inputs)
      if (sort.isValues(input) || sort.isOrder(input))
        redirectTo(task, input, sort.isValues(input) ? values : order);
    emitPoints(task, nest, map.body);
  }
}

static void emitSort(CpuHostBuilder &host, const Sort &sort) {
  Ptr job(host, allocateOnStack(host, sizeof(SortJob), alignof(SortJob)));
  bool canFail = false;
  auto addTask = [&](int64_t member, StringRef name,
                     void (*emit)(TaskBuilder &, const Sort &)) {
    TaskBuilder task(host, name, /*takesChunk=*/true);
    emit(task, sort);
    auto [function, environment] = task.finish();
    (job + (member + offsetof(SortJob::Task, run)))
        .store(function.getAddress());
    (job + (member + offsetof(SortJob::Task, environment)))
        .store(environment.getAddress());
    canFail |= task.canFail();
  };
  addTask(offsetof(SortJob, produce), "sort_keys", emitKeys);
  addTask(offsetof(SortJob, consume), "sort_results", emitResults);
  auto set = [&](int64_t member, Expr number) {
    (job + member).store(host.get(number));
  };
  set(offsetof(SortJob, rows), sort.rows);
  set(offsetof(SortJob, length), sort.length);
  set(offsetof(SortJob, skip), sort.skip);
  set(offsetof(SortJob, take), sort.take);
  set(offsetof(SortJob, keyBytes), getKeyBytes(sort));
  set(offsetof(SortJob, needsPositions), sort.order.isNeeded() ? 1 : 0);
  host.call(Export::Sort, Value(job));
  if (canFail)
    host.call(Export::CheckFaults, {});
}

Candidate cpu::getSort(CpuHostBuilder &host, const Sort &sort) {
  return {getSchedule("sort", sort.source.op), 1, 0,
          [&host, &sort] { emitSort(host, sort); }};
}
