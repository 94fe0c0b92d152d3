//===- Select.cpp - Counting and compaction on threads --------------------===//
//
// One pass turns the input into a bitmap and a count for each segment. After a
// scan of the counts, a second pass reads only the bitmap, and each segment
// knows where its output starts.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Task.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

static constexpr int64_t kWordBits = 64;
/// Positions within a segment fit in 16 bits, and their list in the cache.
static constexpr int64_t kSegment = int64_t{1} << 13;
/// Bits taken from a word between two tests whether any are left.
static constexpr int64_t kBitsPerRound = 4;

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
    Value mask = count ? firstLanes(task, kWordBits, *count) : Value();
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

  /// Replaces each count by the sum of those before it, and returns the total.
  Int scan() {
    Ptr first = Ptr::fromAddress(host, host.get(counts.getAddress()), 0);
    return host.loop(host.i64(0), host.get(segments), 1, host.i64(0),
                     [&](Int segment, Ints sum) -> Ints {
                       Ptr slot = first + segment * 8;
                       Int count = slot.load(host.getI64Type());
                       slot.store(sum[0]);
                       return {sum[0] + count};
                     })[0];
  }
};
} // namespace

void cpu::scheduleCount(Host &host, Count &count) {
  LoopNest nest = count.getNest(host);
  CountSchedule schedule{host, nest.getCount()};
  count.offsets = host.allocate(schedule.segments, 64);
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

/// Appends the positions of the bits of `word` to `list`. A round writes past
/// the last of them rather than branch on each.
static void expand(Task &task, Int word, Int base, Ptr list, Int length) {
  auto round = [&](Ints state) -> Ints {
    Int bits = state[0];
    for (int64_t i : llvm::seq(kBitsPerRound)) {
      (list + (state[1] + i) * 2)
          .store((base + bits.countTrailingZeros()).to(16));
      bits = bits & (bits - 1);
    }
    return {bits, state[1] + kBitsPerRound};
  };
  task.loopWhile(
      round({word, length}), [](Ints state) { return state[0].differs(0); },
      round);
}

void cpu::scheduleWriter(Host &host, const Writer &writer) {
  Task task(host, "select_write");
  Ptr list = task.allocateScratch(2 * (kSegment + kBitsPerRound));
  auto writeSegment = [&](Int start, Int before) {
    Ptr words = task.getPointer(writer.count->bitmap) + start / 8;
    Int length = task.loop(
        task.i64(0), (task.get(writer.getTotal()) - start).min(kSegment),
        kWordBits, task.i64(0), [&](Int base, Ints length) -> Ints {
          Int word = (words + base / 8).load(task.getI64Type());
          expand(task, word, base, list, length[0]);
          return {length[0] + word.popcount()};
        })[0];

    task.loop(task.i64(0), writer.limit(task, before, length), 1, [&](Int i) {
      Int position = start + (list + i * 2).load(task.getI16Type()).to(64);
      Ints at = task.delinearize(position, writer.extents);
      writer.storeColumns(task, at, before + i);
      for (const Writer::Consumer &consumer : writer.consumers)
        for (int64_t place : llvm::seq(consumer.width))
          Writer::consume(task, consumer, at, before + i, task.i32(place));
    });
  };
  task.loop(task.begin, task.end, 1, [&](Int segment) {
    Int before = (task.getPointer(writer.count->offsets) + segment * 8)
                     .load(task.getI64Type());
    task.when(writer.limit(task, before, task.i64(1)) > 0,
              [&] { writeSegment(segment * kSegment, before); });
  });
  task.run(divideUp(writer.getTotal(), kSegment), kSegment);
}
