//===- Suppress.cpp - Non-maximum suppression in vectors ------------------===//
//
// Threads share the groups. A group's kept boxes are listed in a plane for each
// coordinate, and a box meets them a vector at a time, until one overlaps it.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Routing/Routing.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// A box takes about as long as moving this many bytes.
static constexpr int64_t kBytesPerBox = 512;

namespace {
struct SuppressionTask {
  CpuHostBuilder &host;
  const Suppression &work;
  int64_t bytes = work.boxes.elementBytes, lanes = kVectorBytes / bytes;
  /// A group's list begins at its own first box.
  Expr planeLength = work.count + lanes;
  Value planes = host.allocate(planeLength * (Box::kArea + 1), 8 * bytes);
  TaskBuilder task{host, "suppress"};

  Ptr getPlace(size_t part, Val place) {
    return task.getPointer(planes) +
           (task.get(planeLength * static_cast<int64_t>(part)) + place) * bytes;
  }

  /// By one of the listed boxes from `first` up to `last`.
  Val isSuppressed(Box box, Val first, Val last) {
    for (Value &part : box.parts)
      part = task.splat(part, lanes);
    Val threshold = task.splat(work.getThreshold(task), lanes);
    return task.loopWhile(
        {first, task.test(0)},
        [&](Vals at) { return (at[0] < last) & at[1].equals(0); },
        [&](Vals at) -> Vals {
          Box listed;
          for (auto [number, part] : llvm::enumerate(listed.parts))
            part = getPlace(number, at[0]).load(threshold.getType(), bytes);
          Val hits = listed.overlaps(task, box, threshold) &
                     task.firstLanes(lanes, (last - at[0]).min(lanes));
          return {at[0] + lanes, task.isAny(hits)};
        })[1];
  }

  /// Returns the new end of the list.
  Val visit(Val number, Val listEnd) {
    Val start = work.loadStart(task, number);
    listEnd = listEnd.max(start);
    Box box = work.loadBox(task, number);
    Val isKept = isSuppressed(box, start, listEnd).equals(0);
    work.store(task, number, isKept);
    for (auto [place, part] : llvm::enumerate(box.parts))
      getPlace(place, listEnd).store(part, bytes);
    return listEnd + isKept.to(64);
  }

  /// A task has the groups that start among its items.
  void emit() {
    Val count = task.get(work.count);
    auto startsBefore = [&](Val number, Val bound) {
      return work.loadStart(task, number.min(count - 1)) < bound;
    };
    Val first = task.loopWhile(
        task.begin,
        [&](Vals at) {
          return (at[0] < task.end) & startsBefore(at[0], task.begin);
        },
        [&](Vals at) -> Vals { return {at[0] + 1}; })[0];
    Val last = (first < task.end).select(count, first);
    task.loopWhile(
        {first, first},
        [&](Vals at) { return (at[0] < last) & startsBefore(at[0], task.end); },
        [&](Vals at) -> Vals { return {at[0] + 1, visit(at[0], at[1])}; });
    task.run(work.count, kBytesPerBox);
    memref::DeallocOp::create(host, planes);
  }
};
} // namespace

Candidate cpu::getSuppression(CpuHostBuilder &host, const Suppression &work) {
  return {getSchedule("suppress", work.op), 1, 0,
          [&] { SuppressionTask{host, work}.emit(); }};
}
