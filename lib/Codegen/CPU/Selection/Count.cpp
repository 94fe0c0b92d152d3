//===- Count.cpp - The first pass of a selection --------------------------===//
//
// It turns the input into a bitmap and a count for each segment. After a scan
// of the counts, each segment knows where its output starts.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

namespace {
struct CountSchedule {
  CpuHostBuilder &host;
  Expr total;
  Expr segments = divideUp(total, kSegment);
  Buffer counts;
  std::optional<Buffer> bitmap;

  /// The predicate for `count` elements from `column` on, as bits.
  static Val evaluate(TaskBuilder &task, const LoopNest &nest,
                      const Payload &predicate, ArrayRef<Val> offsets,
                      Val column, std::optional<Val> count,
                      bool isConsecutive) {
    auto place = [&](size_t index, Val at) {
      return nest.inputs[index].advance(task, offsets[index], at);
    };
    auto evaluateLanes = [&](Val bit, Vals word) -> Vals {
      Vals values;
      for (auto [index, input] : llvm::enumerate(nest.inputs))
        values.push_back(
            task.loadStrided(input, place(index, column + bit), 8));
      Val holds = predicate.emit(task, values, 8, /*keepConditions=*/true)[0];
      return {word[0] |
              (task.bitcast(holds, task.getI8Type()).to(kWordBits) << bit)};
    };
    if (!isConsecutive && !count && predicate.isVectorizable())
      return task.loop(task.i64(0), task.i64(kWordBits), 8, task.i64(0),
                       evaluateLanes)[0];
    if (!isConsecutive) {
      auto addBit = [&](Val bit, Vals word) -> Vals {
        Vals values;
        for (auto [index, input] : llvm::enumerate(nest.inputs))
          values.push_back(input.load(task, place(index, column + bit)));
        Val holds = predicate.emit(task, values, 0, /*keepConditions=*/true)[0];
        return {word[0] | (holds.to(kWordBits) << bit)};
      };
      return task.loop(task.i64(0), count ? *count : task.i64(kWordBits), 1,
                       task.i64(0), addBit)[0];
    }
    Value mask = count ? task.firstLanes(kWordBits, *count) : Value();
    Vals values;
    for (auto [index, input] : llvm::enumerate(nest.inputs))
      values.push_back(
          input.loadLanes(task, place(index, column), kWordBits, 1, mask));
    Val holds =
        predicate.emit(task, values, kWordBits, /*keepConditions=*/true)[0];
    return task.bitcast(mask ? holds & task.wrap(mask) : holds,
                        task.getI64Type());
  }

  /// Evaluates one row's part of a segment, from `position` up to `stop`: first
  /// to the end of the word that is begun, then whole words, then the rest.
  Val countRun(TaskBuilder &task, const LoopNest &nest,
               const Payload &predicate, ArrayRef<Val> coordinates,
               Val position, Val stop, bool isConsecutive) {
    Vals offsets;
    for (const Operand &input : nest.inputs)
      offsets.push_back(input.getOffset(task, coordinates));
    auto record = [&](Val at, std::optional<Val> count, bool isBegun) {
      Val bits = evaluate(task, nest, predicate, offsets, at - position, count,
                          isConsecutive);
      if (bitmap) {
        Ptr word = task.getPointer(*bitmap) + at / kWordBits * 8;
        word.store(isBegun
                       ? word.load(bits.getType()) | (bits << at % kWordBits)
                       : bits);
      }
      return bits.popcount();
    };
    auto recordPart = [&](Val from, Val to, bool isBegun) {
      return task.choose(
          from < to, [&] { return record(from, to - from, isBegun); },
          [&] { return task.i64(0); });
    };
    Val first = position, sum = task.i64(0);
    if (nest.rank() > 1) {
      first = ((position + (kWordBits - 1)) & -kWordBits).min(stop);
      sum = recordPart(position, first, /*isBegun=*/true);
    }
    Val last = (stop & -kWordBits).max(first);
    sum = task.loop(first, last, kWordBits, sum, [&](Val at, Vals sum) -> Vals {
      return {sum[0] + record(at, std::nullopt, /*isBegun=*/false)};
    })[0];
    return sum + recordPart(last, stop, /*isBegun=*/false);
  }

  void count(const LoopNest &nest, const Payload &predicate,
             bool isConsecutive) {
    TaskBuilder task(host, "select_count");
    task.loop(task.begin, task.end, 1, [&](Val segment) {
      Val stop = ((segment + 1) * kSegment).min(task.get(total));
      Vals found = task.forEachRun(
          nest.extents, segment * kSegment, stop, {task.i64(0)},
          [&](Vals at, Val first, Val last, Vals sum) -> Vals {
            return {sum[0] + countRun(task, nest, predicate, at, first, last,
                                      isConsecutive)};
          });
      (task.getPointer(counts) + segment * 8).store(found[0]);
    });
    task.run(segments, kSegment * nest.getMaxBytes());
  }

  /// Replaces each count by the sum of those before it. The total follows the
  /// last.
  Val scan() {
    Ptr first = Ptr::fromAddress(host, host.get(counts.getAddress()), 0);
    Val sum = host.loop(host.i64(0), host.get(segments), 1, host.i64(0),
                        [&](Val segment, Vals sum) -> Vals {
                          Ptr slot = first + segment * 8;
                          Val count = slot.load(host.getI64Type());
                          slot.store(sum[0]);
                          return {sum[0] + count};
                        })[0];
    (first + host.get(segments) * 8).store(sum);
    return sum;
  }
};
} // namespace

void cpu::scheduleCount(CpuHostBuilder &host, Count &count) {
  LoopNest nest = count.getNest(host);
  CountSchedule schedule{host, nest.getCount()};
  count.offsets = host.allocate(schedule.segments + 1, 64);
  schedule.counts = host.getBuffer(count.offsets);
  if (count.flags) {
    count.bitmap = host.allocate(divideUp(schedule.total, kWordBits), 64);
    schedule.bitmap = host.getBuffer(count.bitmap);
  }
  host.when(
      host.test(hasConsecutiveRows(nest, count.predicate)),
      [&] { schedule.count(nest, count.predicate, /*isConsecutive=*/true); },
      [&] { schedule.count(nest, count.predicate, /*isConsecutive=*/false); });
  memref::StoreOp::create(host, Value(schedule.scan()), count.getCounter());
}
