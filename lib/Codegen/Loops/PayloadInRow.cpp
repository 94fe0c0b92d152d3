//===- PayloadInRow.cpp - Vectors for a payload that computes indices -----===//
//
// Index arithmetic that is the same along a row stays scalar. A branch on it
// serves all lanes, and a load whose last index advances with the row is wide.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Loops/Payload.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::td;
using LaneKinds = DenseMap<Value, LaneKind>;

namespace {
/// A value that is not varying is held as its first lane.
struct RowPayload {
  KernelBuilder &kernel;
  const LaneKinds &kinds;
  int64_t lanes;
  Value mask;
  IRMapping values = {};

  Value getVector(Value original) {
    LaneKind kind = kinds.lookup(original);
    Value value = values.lookup(original);
    if (kind == LaneKind::Varying)
      return value;
    if (kind == LaneKind::Uniform)
      return kernel.splat(value, lanes);
    return fromRaw(
        kernel, kernel.splat(toRaw(kernel, value), lanes) + kernel.iota(lanes),
        original.getType());
  }

  void emitAccess(Operation *op) {
    Buffer buffer = kernel.host.getBuffer(getAccessedBuffer(op));
    Vals indices;
    for (Value index : op->getOperands().take_back(buffer.layout.rank()))
      indices.push_back(kernel.fromIndex(values.lookup(index)));
    Ptr first = kernel.getElement(buffer, indices);
    if (isa<memref::StoreOp>(op))
      return kernel.storeConsecutive(
          first, toRaw(kernel, getVector(op->getOperand(0))), buffer, mask);
    if (auto atomic = dyn_cast<memref::AtomicRMWOp>(op))
      return kernel.accumulate(atomic.getKind(), first,
                               getVector(op->getOperand(0)), mask);
    Value loaded = op->getResult(0);
    values.map(loaded,
               fromRaw(kernel,
                       kernel.loadConsecutive(first, lanes, buffer, mask),
                       loaded.getType()));
  }

  Val emitBranch(Block *block) {
    for (Operation &op : block->without_terminator())
      emit(&op);
    return kernel.wrap(getVector(block->getTerminator()->getOperand(0)));
  }

  /// The rows that `step` will gather. It may be past the loop's end, since the
  /// next point tends to go on there.
  void prefetch(scf::ForOp loop, Val step) {
    constexpr int64_t kLineBytes = 64;
    IRMapping ahead;
    ahead.map(loop.getInductionVar(), Value(step));
    auto find = [&](Value value) {
      return loop.isDefinedOutsideOfLoop(value) ? values.lookupOrNull(value)
                                                : ahead.lookupOrNull(value);
    };
    bool isIndirect = false;
    for (Operation &op : loop.getBody()->without_terminator()) {
      auto load = dyn_cast<memref::LoadOp>(op);
      ValueRange operands = op.getOperands().drop_front(load ? 1 : 0);
      if (!(load || isLanewise(&op)) ||
          !llvm::all_of(operands, [&](Value value) {
            return kinds.lookup(value) != LaneKind::Varying && find(value);
          }))
        continue;
      for (Value operand : operands)
        ahead.map(operand, find(operand));
      bool isVarying = kinds.lookup(op.getResult(0)) == LaneKind::Varying;
      if (!load) {
        if (!isVarying)
          kernel.clone(op, ahead);
        continue;
      }
      Buffer buffer = kernel.host.getBuffer(load.getMemref());
      Vals indices;
      for (auto [index, size] : llvm::zip_equal(operands, buffer.layout.sizes))
        indices.push_back(
            kernel.fromIndex(find(index)).min(kernel.get(size - 1)).max(0));
      Ptr first = kernel.getElement(buffer, indices);
      if (!isVarying)
        ahead.map(
            load.getResult(),
            fromRaw(
                kernel,
                first.load(kernel.getIntegerType(8 * buffer.elementBytes), 1),
                load.getType()));
      else if (isIndirect)
        for (int64_t line = 0; line < lanes * buffer.elementBytes;
             line += kLineBytes)
          (first + line).prefetch();
      isIndirect |= !isVarying;
    }
  }

  void emitLoop(scf::ForOp loop) {
    auto getVectors = [&](ValueRange originals) {
      return llvm::map_to_vector(originals, [&](Value value) {
        return kernel.wrap(getVector(value));
      });
    };
    auto get = [&](Value bound) { return kernel.wrap(values.lookup(bound)); };
    Vals results = kernel.loop(
        get(loop.getLowerBound()), get(loop.getUpperBound()),
        get(loop.getStep()), getVectors(loop.getInitArgs()),
        [&](Val index, Vals carried) {
          values.map(loop.getInductionVar(), Value(index));
          values.map(loop.getRegionIterArgs(),
                     SmallVector<Value>(carried.begin(), carried.end()));
          if (int64_t steps = kernel.getPrefetchSteps())
            prefetch(loop, index + steps);
          emitEffects(loop.getRegion());
          return getVectors(loop.getYieldedValues());
        });
    values.map(loop.getResults(),
               SmallVector<Value>(results.begin(), results.end()));
  }

  void emitEffects(Region &region) {
    for (Block &block : region)
      for (Operation &op : block.without_terminator())
        emit(&op);
  }

  void emitCheck(tdk::CheckOp check) {
    Val fails = kernel.wrap(values.lookup(check.getCondition())).equals(0);
    if (mask)
      fails = fails & kernel.wrap(mask);
    kernel.when(kernel.isAny(fails), [&] {
      kernel.fail(check,
                  llvm::map_to_vector(check.getValues(), [&](Value value) {
                    return values.lookup(value);
                  }));
    });
  }

  /// Whether `op`, which has run for the first lane, does what was assumed of
  /// it for all.
  Val confirm(Operation *op) {
    Val first = toRaw(kernel, values.lookup(op->getOperand(0)));
    if (isa<scf::IfOp, arith::SelectOp>(op))
      return first.differs(0);
    // Neither end has wrapped, and the op is monotonic between them.
    Val last = first + (lanes - 1);
    IRMapping atEnd;
    atEnd.map(op->getOperand(0),
              fromRaw(kernel, last, op->getOperand(0).getType()));
    atEnd.map(op->getOperand(1), values.lookup(op->getOperand(1)));
    Val other = toRaw(kernel, kernel.clone(*op, atEnd)->getResult(0));
    return ((first ^ last) > -1) &
           other.equals(toRaw(kernel, values.lookup(op->getResult(0))));
  }

  bool hasVectors(Operation *op) const {
    return llvm::any_of(
        llvm::concat<const Value>(SmallVector<Value>(op->getOperands()),
                                  SmallVector<Value>(op->getResults())),
        [&](Value value) { return kinds.lookup(value) == LaneKind::Varying; });
  }

  void emit(Operation *op) {
    if (auto check = dyn_cast<tdk::CheckOp>(op);
        check && kinds.lookup(check.getCondition()) != LaneKind::Uniform)
      return emitCheck(check);
    bool isVarying = op->getNumResults() != 0 &&
                     kinds.lookup(op->getResult(0)) == LaneKind::Varying;
    if (isa<memref::LoadOp>(op) ? isVarying : getAccessedBuffer(op) != nullptr)
      return emitAccess(op);
    if (auto branch = dyn_cast<scf::IfOp>(op);
        branch && op->getNumResults() == 0)
      return kernel.when(
          kernel.wrap(values.lookup(branch.getCondition())),
          [&] { emitEffects(branch.getThenRegion()); },
          [&] { emitEffects(branch.getElseRegion()); });
    if (!isVarying)
      return cloneIntoKernel(kernel, op, values);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return emitLoop(loop);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return values.map(branch.getResult(0),
                        Value(kernel.choose(
                            kernel.wrap(values.lookup(branch.getCondition())),
                            [&] { return emitBranch(branch.thenBlock()); },
                            [&] { return emitBranch(branch.elseBlock()); })));
    IRMapping vectors;
    for (Value operand : op->getOperands())
      vectors.map(operand, getVector(operand));
    Operation *wide = kernel.clone(*op, vectors);
    for (Value result : wide->getResults())
      result.setType(VectorType::get(lanes, result.getType()));
    values.map(op->getResults(), wide->getResults());
  }
};
} // namespace

Vals Payload::emitRow(KernelBuilder &kernel, ArrayRef<Val> rawInputs,
                      int64_t lanes, Value mask) const {
  if (!kinds)
    return emit(kernel, rawInputs, lanes);
  RowPayload row{kernel, *kinds, lanes, mask};
  for (auto [input, raw] : llvm::zip_equal(inputs, rawInputs))
    row.values.map(input, fromRaw(kernel,
                                  kinds->lookup(input) == LaneKind::Varying
                                      ? raw
                                      : kernel.lane(raw, 0),
                                  input.getType()));
  for (Value value : captures)
    if (!isa<MemRefType>(value.getType()))
      row.values.map(value,
                     fromRaw(kernel, kernel.capture(toRaw(kernel.host, value)),
                             value.getType()));
  auto finish = [&](ArrayRef<Operation *> rest) {
    for (Operation *op : rest)
      row.emit(op);
    Vals vectors;
    for (Value result : results)
      vectors.push_back(toRaw(kernel, row.getVector(result)));
    return vectors;
  };
  if (guesses.empty())
    return finish(ops);

  // The first lane's own ops are right whatever the others do.
  SmallVector<Operation *> wide;
  Val holds = kernel.test(1);
  for (Operation *op : ops) {
    if (row.hasVectors(op) ||
        (op->getNumRegions() != 0 && op->getNumResults() == 0)) {
      wide.push_back(op);
      continue;
    }
    row.emit(op);
    if (guesses.contains(op))
      holds = holds & row.confirm(op);
  }
  return kernel.chooseAll(
      holds, [&] { return finish(wide); },
      [&] {
        // A lane that is off repeats the first.
        Vals safe(rawInputs);
        for (Val &all : mask ? MutableArrayRef(safe) : MutableArrayRef<Val>())
          all = kernel.wrap(mask).select(all, all.like(kernel.lane(all, 0)));
        return kernel.mapLanes(safe, lanes, [&](Vals scalars) {
          return emitOps(kernel, scalars, 0, /*keepConditions=*/false);
        });
      });
}
