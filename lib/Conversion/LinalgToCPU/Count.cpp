//===- Count.cpp - The first pass of a selection --------------------------===//
//
// It turns the input into a bitmap and a count for each segment. After a scan
// of the counts, each segment knows where its output starts.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Schedules.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

namespace {
struct CountSchedule {
  Host &host;
  Expr total;
  Expr segments = divideUp(total, kSegment);
  Buffer counts;
  std::optional<Buffer> bitmap;

  /// The predicate for `count` elements from `column` on, as bits.
  static Int evaluate(Task &task, const LoopNest &nest, const Body &predicate,
                      ArrayRef<Int> offsets, Int column,
                      std::optional<Int> count, bool isConsecutive) {
    auto place = [&](size_t index, Int at) {
      return nest.inputs[index].advance(task, offsets[index], at);
    };
    auto evaluateLanes = [&](Int bit, Ints word) -> Ints {
      Ints values;
      for (auto [index, input] : llvm::enumerate(nest.inputs))
        values.push_back(
            task.loadStrided(input, place(index, column + bit), 8));
      Int holds = predicate.emit(task, values, 8, /*keepConditions=*/true)[0];
      return {word[0] |
              (task.bitcast(holds, task.getI8Type()).to(kWordBits) << bit)};
    };
    if (!isConsecutive && !count && predicate.isVectorizable())
      return task.loop(task.i64(0), task.i64(kWordBits), 8, task.i64(0),
                       evaluateLanes)[0];
    if (!isConsecutive) {
      auto addBit = [&](Int bit, Ints word) -> Ints {
        Ints values;
        for (auto [index, input] : llvm::enumerate(nest.inputs))
          values.push_back(input.load(task, place(index, column + bit)));
        Int holds = predicate.emit(task, values, 0, /*keepConditions=*/true)[0];
        return {word[0] | (holds.to(kWordBits) << bit)};
      };
      return task.loop(task.i64(0), count ? *count : task.i64(kWordBits), 1,
                       task.i64(0), addBit)[0];
    }
    Value mask = count ? task.firstLanes(kWordBits, *count) : Value();
    Ints values;
    for (auto [index, input] : llvm::enumerate(nest.inputs))
      values.push_back(
          input.loadLanes(task, place(index, column), kWordBits, 1, mask));
    Int holds =
        predicate.emit(task, values, kWordBits, /*keepConditions=*/true)[0];
    return task.bitcast(mask ? holds & task.wrap(mask) : holds,
                        task.getI64Type());
  }

  /// Evaluates one row's part of a segment, from `position` up to `stop`: first
  /// to the end of the word that is begun, then whole words, then the rest.
  Int countRun(Task &task, const LoopNest &nest, const Body &predicate,
               ArrayRef<Int> coordinates, Int position, Int stop,
               bool isConsecutive) {
    Ints offsets;
    for (const Operand &input : nest.inputs)
      offsets.push_back(input.getOffset(task, coordinates));
    auto record = [&](Int at, std::optional<Int> count, bool isBegun) {
      Int bits = evaluate(task, nest, predicate, offsets, at - position, count,
                          isConsecutive);
      if (bitmap) {
        Ptr word = task.getPointer(*bitmap) + at / kWordBits * 8;
        word.store(isBegun
                       ? word.load(bits.getType()) | (bits << at % kWordBits)
                       : bits);
      }
      return bits.popcount();
    };
    auto recordPart = [&](Int from, Int to, bool isBegun) {
      return task.choose(
          from < to, [&] { return record(from, to - from, isBegun); },
          [&] { return task.i64(0); });
    };
    Int first = position, sum = task.i64(0);
    if (nest.rank() > 1) {
      first = ((position + (kWordBits - 1)) & -kWordBits).min(stop);
      sum = recordPart(position, first, /*isBegun=*/true);
    }
    Int last = (stop & -kWordBits).max(first);
    sum = task.loop(first, last, kWordBits, sum, [&](Int at, Ints sum) -> Ints {
      return {sum[0] + record(at, std::nullopt, /*isBegun=*/false)};
    })[0];
    return sum + recordPart(last, stop, /*isBegun=*/false);
  }

  void count(const LoopNest &nest, const Body &predicate, bool isConsecutive) {
    Task task(host, "select_count");
    task.loop(task.begin, task.end, 1, [&](Int segment) {
      Int stop = ((segment + 1) * kSegment).min(task.get(total));
      Ints found = task.forEachRun(
          nest.extents, segment * kSegment, stop, {task.i64(0)},
          [&](Ints at, Int first, Int last, Ints sum) -> Ints {
            return {sum[0] + countRun(task, nest, predicate, at, first, last,
                                      isConsecutive)};
          });
      (task.getPointer(counts) + segment * 8).store(found[0]);
    });
    task.run(segments, kSegment * nest.getMaxBytes());
  }

  /// Replaces each count by the sum of those before it. The total follows the
  /// last.
  Int scan() {
    Ptr first = Ptr::fromAddress(host, host.get(counts.getAddress()), 0);
    Int sum = host.loop(host.i64(0), host.get(segments), 1, host.i64(0),
                        [&](Int segment, Ints sum) -> Ints {
                          Ptr slot = first + segment * 8;
                          Int count = slot.load(host.getI64Type());
                          slot.store(sum[0]);
                          return {sum[0] + count};
                        })[0];
    (first + host.get(segments) * 8).store(sum);
    return sum;
  }
};
} // namespace

void cpu::scheduleCount(Host &host, Count &count) {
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
