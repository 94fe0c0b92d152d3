//===- RowStages.cpp - A tdk.rows as sweeps along its rows ----------------===//

#include "Codegen/Patterns/RowStages.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;
using arith::AtomicRMWKind;

RowNest::RowNest(tdk::RowsOp rows, HostBuilder &host)
    : op(rows), values(Payload::whole(rows.getOperation()).getInputs()) {
  LoopNest::operator=(LoopNest::get(rows.getOperation(), values, host));
  if (!scatters())
    moveRepeatOutwards();
  if (numReductions == 0) {
    insertLoop(rank(), 1);
    numReductions = 1;
  }
  if (numReductions == rank())
    insertLoop(0, 1);
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(extents)));
  for (const Operand &operand : getOperands())
    for (size_t loop : llvm::seq(getRowLoop()))
      if (isLarge(operand) && operand.getStrides()[loop] == 1) {
        std::swap(order[loop], order[getRowLoop()]);
        reorder(order);
        return;
      }
}

bool RowNest::variesAlongRow(const Operand &operand) const {
  return llvm::any_of(ArrayRef(operand.getStrides()).take_back(numReductions),
                      [](Expr stride) { return stride != 0; });
}

bool RowNest::isLarge(const Operand &operand) const {
  return operand.isMemory && operand.getInnerStride() != 0 &&
         (getParallelCount() == 1 ||
          llvm::any_of(ArrayRef(operand.getStrides()).drop_back(numReductions),
                       [](Expr stride) { return stride != 0; }));
}

bool RowNest::liesAlong(const Operand &operand) const {
  return isLarge(operand) && operand.getInnerStride() == 1 &&
         !slidesAlong(operand, getRowLoop());
}

bool RowNest::liesAcross(const Operand &operand) const {
  return isLarge(operand) && !liesAlong(operand) &&
         operand.getStrides()[getRowLoop()] == 1;
}

const Operand *RowNest::findInput(Value value) const {
  const Value *found = llvm::find(values, value);
  return found == values.end() ? nullptr : &inputs[found - values.begin()];
}

Val RowTotal::finish(KernelBuilder &kernel, Val total) const {
  if (start)
    total = combine(kernel, fromElement(kernel, kernel.capture(*start)), total);
  return toElement(kernel, total);
}

/// The `x` of a sum of `exp(x - max(x))`; or null.
static Value findOnlineTerm(tdk::TotalOp sum) {
  auto power = sum.getTerm().getDefiningOp<math::ExpOp>();
  if (!power || sum.getKind() != AtomicRMWKind::addf ||
      !sum.getType().isF32() || !matchPattern(sum.getStart(), m_AnyZeroFloat()))
    return {};
  auto shifted = power.getOperand().getDefiningOp<arith::SubFOp>();
  auto most =
      shifted ? shifted.getRhs().getDefiningOp<tdk::TotalOp>() : nullptr;
  bool matches = most && most.getKind() == AtomicRMWKind::maximumf &&
                 most.getTerm() == shifted.getLhs() &&
                 matchPattern(most.getStart(), m_NegInfFloat());
  return matches ? most.getTerm() : Value();
}

static SmallVector<Value> getUsedValues(Operation *op) {
  SmallVector<Value> used;
  op->walk([&](Operation *nested) {
    llvm::append_range(used, nested->getOperands());
  });
  return used;
}

namespace {
/// What a step must do, before its ops are collected.
struct Work {
  llvm::SetVector<Value> values;
  SmallVector<size_t> outputs;
  SmallVector<Operation *> effects;
};

class Stager {
public:
  Stager(const RowNest &nest, HostBuilder &host, RowStaging staging)
      : nest(nest), op(nest.op), host(host), staging(staging),
        pointValues(op.findPointValues()) {}

  SmallVector<RowStage, 0> run() {
    if (op.getReloads())
      stageOf[op.getBody()->getArguments().back()] = 1;
    for (Operation &nested : op.getBody()->without_terminator())
      place(&nested);
    auto isPerPoint = [&](size_t output) {
      return nest.variesAlongRow(nest.outputs[output]) ||
             pointValues.contains(getYielded()[output]);
    };
    size_t lastSweep = 0;
    for (auto [stage, plan] : llvm::enumerate(plans))
      if (!plan.totals.empty() || !plan.sweep.effects.empty())
        lastSweep = stage;
    for (auto [output, value] : llvm::enumerate(getYielded()))
      if (isPerPoint(output))
        lastSweep = std::max(lastSweep, stageOf.lookup(value));
    for (auto [output, value] : llvm::enumerate(getYielded())) {
      // An output that is updated in place may be read until then.
      bool isLate =
          isPerPoint(output) && !nest.outputs[output].buffer.isAllocation;
      Plan &plan = getPlan(isLate ? lastSweep : stageOf.lookup(value));
      (isPerPoint(output) ? plan.sweep : plan.head).outputs.push_back(output);
    }
    // From the last stage to the first, each asks the earlier ones for values.
    SmallVector<RowStage, 0> stages;
    for (size_t stage : llvm::reverse(llvm::seq(plans.size()))) {
      RowStep sweep = getSweep(stage);
      stages.push_back({getStep(plans[stage].head, {}, totalResults),
                        getStep(plans[stage].scatter, {}, totalResults),
                        std::move(sweep), plans[stage].totals});
    }
    std::ranges::reverse(stages);
    return stages;
  }

private:
  struct Plan {
    Work head, scatter, sweep;
    SmallVector<RowTotal> totals;
  };

  OperandRange getYielded() const { return LoopOp(op).getYielded(); }

  Plan &getPlan(size_t stage) {
    plans.resize(std::max(plans.size(), stage + 1));
    return plans[stage];
  }

  void placeTotal(tdk::TotalOp total) {
    using Form = Combiner::Form;
    Value online =
        staging.form == Form::Online ? findOnlineTerm(total) : nullptr;
    Form form =
        online || staging.form != Form::Online ? staging.form : Form::Wide;
    RowTotal added{{total.getKind(), total.getType(), form},
                   online ? online : total.getTerm(),
                   total,
                   std::nullopt};
    if (!online)
      added.start = toRaw(host, total.getStart());
    size_t stage = stageOf.lookup(added.term);
    getPlan(stage).totals.push_back(added);
    stageOf[total] = stage + 1;
    totalResults.insert(total);
  }

  void place(Operation *nested) {
    if (auto total = dyn_cast<tdk::TotalOp>(nested))
      return placeTotal(total);
    // A division, a function or a load costs about as much as so many sums.
    constexpr int64_t kCostly = 8;
    bool isCostly = isa<math::MathDialect>(nested->getDialect()) ||
                    isa<arith::DivFOp>(nested) || !isLanewise(nested);
    int64_t cost = isCostly && !isa<math::AbsFOp>(nested) ? kCostly : 1;
    size_t stage = 0;
    bool isPerPoint = false, isPerRow = nested->getNumRegions() != 0;
    for (Value used : getUsedValues(nested)) {
      stage = std::max(stage, stageOf.lookup(used));
      isPerPoint |= pointValues.contains(used);
      isPerRow |= nest.findInput(used) || totalResults.contains(used) ||
                  rowValues.contains(used);
      cost = std::min(cost + costOf.lookup(used), kCostly);
    }
    for (Value result : nested->getResults()) {
      stageOf[result] = stage;
      if (isPerPoint && !getLoopOf(result))
        costOf[result] = cost;
      else if (isPerRow && !pointValues.contains(result))
        rowValues.insert(result);
    }
    if (wouldOpBeTriviallyDead(nested))
      return;
    auto findStore = [](Operation *inner) {
      return WalkResult(
          failure(isa<memref::StoreOp, memref::AtomicRMWOp>(inner)));
    };
    bool stores = nested->walk(findStore).wasInterrupted();
    Plan &plan = getPlan(stores && op.getReloads() ? 1 : stage);
    (isPerPoint ? plan.sweep
     : stores   ? plan.scatter
                : plan.head)
        .effects.push_back(nested);
  }

  RowStep getStep(const Work &work, SmallVector<Value> values,
                  const DenseSet<Value> &given) const {
    llvm::append_range(values, work.values);
    SmallVector<Value> results = values;
    for (size_t output : work.outputs)
      results.push_back(getYielded()[output]);
    return {values, work.outputs,
            Payload(op.getOperation(), results, work.effects, given)};
  }

  RowStep getSweep(size_t stage) {
    constexpr int64_t kWorthKeeping = 5;
    auto terms =
        llvm::map_to_vector(plans[stage].totals, std::mem_fn(&RowTotal::term));
    DenseSet<Value> given = totalResults;
    given.insert_range(rowValues);
    RowStep step = getStep(plans[stage].sweep, terms, given);
    // The earlier values that the ops of this stage use.
    for (Operation *nested : step.body.getOps()) {
      SmallVector<Value> used = getUsedValues(nested);
      if (llvm::none_of(used,
                        [&](Value v) { return stageOf.lookup(v) == stage; }))
        continue;
      for (Value value : used)
        if (stageOf.lookup(value) < stage &&
            costOf.lookup(value) >= kWorthKeeping &&
            value.getType().isIntOrFloat() &&
            (kept.contains(value) || kept.size() < staging.maxKept)) {
          kept.insert(value);
          given.insert(value);
        }
    }
    step = getStep(plans[stage].sweep, terms, given);
    for (Value value : step.body.getInputs()) {
      Plan &source = plans[stageOf.lookup(value)];
      if (rowValues.contains(value))
        source.head.values.insert(value);
      else if (kept.contains(value))
        source.sweep.values.insert(value);
    }
    return step;
  }

  const RowNest &nest;
  mutable tdk::RowsOp op;
  HostBuilder &host;
  RowStaging staging;
  /// `rowValues` are computed, and differ only from row to row.
  DenseSet<Value> pointValues, rowValues, totalResults, kept;
  /// The first stage that can compute a value.
  DenseMap<Value, size_t> stageOf;
  /// Of computing a value of a point from the inputs.
  DenseMap<Value, int64_t> costOf;
  SmallVector<Plan, 0> plans;
};
} // namespace

SmallVector<RowStage, 0>
td::getRowStages(const RowNest &nest, HostBuilder &host, RowStaging staging) {
  return Stager(nest, host, staging).run();
}
