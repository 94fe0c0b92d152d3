//===- Shuffled.cpp - Pixels of unknown size, by the runtime's tables -----===//

#include "Codegen/CPU/Loops/Schedules.h"

#include "TensorDialect/ABI/Routines.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;
using runtime::StridedCopy;

static void emitShuffled(CpuHostBuilder &host, const LoopNest &nest) {
  const Operand &input = nest.inputs[0];
  TaskBuilder task(host, "shuffled");
  Ptr copy = task.allocateScratch(sizeof(StridedCopy));
  (copy + offsetof(StridedCopy, to))
      .store(task.getPointer(nest.outputs[0].buffer).getAddress());
  (copy + offsetof(StridedCopy, from))
      .store(task.getPointer(input.buffer).getAddress());
  (copy + offsetof(StridedCopy, elementBytes))
      .store(task.i64(input.getBytes()));
  (copy + offsetof(StridedCopy, rank))
      .store(task.i64(std::ssize(nest.extents)));
  Ptr loop = copy + offsetof(StridedCopy, loops);
  for (auto [extent, stride] :
       llvm::zip_equal(nest.extents, input.getStrides())) {
    loop.store(task.get(extent));
    (loop + offsetof(StridedCopy::Loop, stride))
        .store(task.get(stride * input.getBytes()));
    loop = loop + sizeof(StridedCopy::Loop);
  }
  task.callRoutine(offsetof(runtime::Routines, shuffle),
                   {copy, task.begin, task.end});
  task.run(nest.getCount(), input.getBytes());
}

Candidate cpu::getShuffled(CpuHostBuilder &host, const Computation &map) {
  Schedule schedule = getSchedule("stream_shuffled", map.op);
  const LoopNest &nest = map.nest;
  if (nest.inputs.size() != 1 || nest.outputs.size() != 1 ||
      !nest.inputs[0].isMemory || map.body.getNumOps() != 0 ||
      nest.rank() > StridedCopy::kMostLoops)
    return {schedule};
  // A table takes as long to make as this many elements to copy.
  constexpr int64_t kLeastElements = 2048, kLongestRowBytes = 32,
                    kLongestStep = 8;
  int64_t bytes = nest.inputs[0].getBytes();
  Expr length = nest.extents.back(), step = nest.inputs[0].getInnerStride();
  Expr isShort = length.isConstant() || nest.rank() == 1
                     ? 0
                     : isAtMost(length * bytes, kLongestRowBytes);
  Expr picks = step.isConstant()
                   ? 0
                   : both(isLess(1, step), isAtMost(step, kLongestStep));
  return {
      schedule, nest.outputs[0].buffer.layout.isRowMajor(),
      getAccessCost(nest, 1, kVectorBytes / bytes),
      [&host, &nest] { emitShuffled(host, nest); },
      both(either(isShort, picks), isAtMost(kLeastElements, nest.getCount()))};
}
