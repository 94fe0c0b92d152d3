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

/// Whether the ops in the regions of `op` take only uniform values.
static bool isAllUniform(Operation *op, const LaneKinds &kinds) {
  auto test = [&](Operation *nested) {
    return WalkResult(success(
        nested == op || llvm::all_of(nested->getOperands(), [&](Value operand) {
          return kinds.lookup(operand) == LaneKind::Uniform;
        })));
  };
  return !op->walk(test).wasInterrupted();
}

static bool classify(Operation *op, LaneKinds &kinds, HostBuilder &host);

/// All lanes take the same steps. What it carries is uniform if all of it is.
static bool classifyLoop(scf::ForOp loop, LaneKinds &kinds, HostBuilder &host) {
  auto isUniform = [&](Value value) {
    return kinds.lookup(value) == LaneKind::Uniform;
  };
  if (!llvm::all_of(
          loop->getOperands().take_front(loop.getNumControlOperands()),
          isUniform))
    return false;
  LaneKind kind =
      llvm::all_of(loop.getInitArgs(), isUniform) && isAllUniform(loop, kinds)
          ? LaneKind::Uniform
          : LaneKind::Varying;
  for (auto [carried, result] :
       llvm::zip_equal(loop.getRegionIterArgs(), loop.getResults()))
    kinds[carried] = kinds[result] = kind;
  return loop.getNumResults() != 0 &&
         llvm::all_of(loop.getResultTypes(),
                      [](Type type) { return type.isIntOrIndexOrFloat(); }) &&
         llvm::all_of(*loop.getBody(), [&](Operation &nested) {
           return classify(&nested, kinds, host);
         });
}

/// Records the kinds of the results of `op`. Fails if it needs a lane at a
/// time.
static bool classify(Operation *op, LaneKinds &kinds, HostBuilder &host) {
  auto count = [&](LaneKind kind) {
    return llvm::count_if(op->getOperands(), [&](Value operand) {
      return kinds.lookup(operand) == kind;
    });
  };
  auto give = [&](LaneKind kind) {
    for (Value result : op->getResults())
      kinds[result] = kind;
    return kind == LaneKind::Uniform ||
           llvm::all_of(op->getResultTypes(),
                        [](Type type) { return type.isIntOrIndexOrFloat(); });
  };
  bool isUniform = count(LaneKind::Uniform) == op->getNumOperands();
  bool advances =
      count(LaneKind::Consecutive) == 1 && count(LaneKind::Varying) == 0;

  if (isa<scf::YieldOp>(op))
    return true;
  // What a check reports must be uniform, so that it serves the whole row.
  if (auto check = dyn_cast<tdk::CheckOp>(op))
    return llvm::all_of(check.getValues(), [&](Value value) {
      return kinds.lookup(value) == LaneKind::Uniform;
    });
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return classifyLoop(loop, kinds, host);
  if (isa<scf::IfOp>(op)) {
    for (Region &region : op->getRegions())
      for (Operation &nested : region.getOps())
        if (!classify(&nested, kinds, host))
          return false;
    if (op->getNumResults() == 0)
      return isUniform;
    return isUniform && op->getNumResults() == 1 &&
           give(isAllUniform(op, kinds) ? LaneKind::Uniform
                                        : LaneKind::Varying);
  }
  if (Value memref = getAccessedBuffer(op)) {
    Exprs strides = host.getBuffer(memref).layout.strides;
    int64_t moving = 0;
    for (auto [index, stride] : llvm::zip_equal(
             op->getOperands().take_back(strides.size()), strides)) {
      if (kinds.lookup(index) == LaneKind::Uniform)
        continue;
      if (++moving > 1 || kinds.lookup(index) == LaneKind::Varying ||
          stride != 1)
        return false;
    }
    if (!isa<memref::LoadOp>(op))
      return moving == 1 && getElementTypeOrSelf(memref).isIntOrIndexOrFloat();
    return give(moving == 0 ? LaneKind::Uniform : LaneKind::Varying);
  }
  if (op->getNumRegions() != 0 || !isMemoryEffectFree(op))
    return false;
  if (isUniform)
    return give(LaneKind::Uniform);
  if (advances && isa<arith::AddIOp>(op) &&
      op->getResult(0).getType().isIndex())
    return give(LaneKind::Consecutive);
  return isLanewise(op) && give(LaneKind::Varying);
}

void Payload::setSteps(ArrayRef<LaneKind> steps, HostBuilder &host) {
  if (isVectorizable())
    return;
  LaneKinds found;
  for (auto [input, step] : llvm::zip_equal(inputs, steps))
    found[input] = step;
  auto isNumber = [](Value value) {
    return value.getType().isIntOrIndexOrFloat();
  };
  if (llvm::all_of(inputs, isNumber) && llvm::all_of(results, isNumber) &&
      llvm::all_of(ops,
                   [&](Operation *op) { return classify(op, found, host); }))
    kinds = std::move(found);
}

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
    return fromRaw(kernel,
                   kernel.splat(kernel.fromIndex(value), lanes) +
                       kernel.iota(lanes),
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
  for (Operation *op : ops)
    row.emit(op);
  Vals vectors;
  for (Value result : results)
    vectors.push_back(toRaw(kernel, row.getVector(result)));
  return vectors;
}
