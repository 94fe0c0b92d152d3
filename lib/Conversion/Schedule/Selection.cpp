//===- Selection.cpp - Recognising counts and compactions -----------------===//

#include "Conversion/Schedule/Selection.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;
using linalg::LinalgOp;

/// The op just before `op` that sets its counter to 0, or null.
static Operation *findClear(LinalgOp op) {
  Operation *before = op->getPrevNode();
  while (before && isMemoryEffectFree(before))
    before = before->getPrevNode();
  auto fill = dyn_cast_or_null<linalg::FillOp>(before);
  bool clears = fill && fill.output() == op.getDpsInits().front() &&
                matchPattern(fill.value(), m_Zero());
  return clears ? before : nullptr;
}

static bool isRank(Value index, Value counter) {
  auto cast = index.getDefiningOp<arith::IndexCastOp>();
  return cast && cast.getIn() == counter;
}

/// The bound, if all that `branch` does is under `if (rank < bound)`.
static Value findCapacity(scf::IfOp branch, Value counter) {
  auto effects =
      llvm::make_filter_range(*branch.thenBlock(), [](Operation &op) {
        return !isMemoryEffectFree(&op);
      });
  auto guard = llvm::hasSingleElement(effects)
                   ? dyn_cast<scf::IfOp>(*effects.begin())
                   : nullptr;
  auto test = guard && !guard.elseBlock()
                  ? guard.getCondition().getDefiningOp<arith::CmpIOp>()
                  : nullptr;
  bool isBound =
      test && test.getPredicate() == arith::CmpIPredicate::slt &&
      isRank(test.getLhs(), counter) &&
      !counter.getParentRegion()->isAncestor(test.getRhs().getParentRegion());
  return isBound ? test.getRhs() : Value();
}

/// Whether the effects of `branch` can happen in any order: it only stores, and
/// each time to a place that the counter makes its own.
static bool storesByRank(scf::IfOp branch, Value counter) {
  auto isOwn = [&](Value index) { return isRank(index, counter); };
  return !branch
              .walk([&](Operation *op) {
                auto store = dyn_cast<memref::StoreOp>(op);
                bool isFine =
                    store ? llvm::any_of(store.getIndices(), isOwn)
                          : isa<scf::IfOp>(op) || isMemoryEffectFree(op);
                return isFine ? WalkResult::advance() : WalkResult::interrupt();
              })
              .wasInterrupted();
}

std::optional<Selection> Selection::match(LinalgOp op) {
  if (op.getNumDpsInits() != 1 || op.getNumParallelLoops() != 0 ||
      op.getDpsInits().front().getType() !=
          MemRefType::get({}, IntegerType::get(op.getContext(), 64)))
    return std::nullopt;
  Block *block = op.getBlock();
  Value counter = block->getArguments().back();
  auto sum =
      block->getTerminator()->getOperand(0).getDefiningOp<arith::AddIOp>();
  if (!sum || sum.getLhs() != counter)
    return std::nullopt;
  auto step = sum.getRhs().getDefiningOp<arith::ExtUIOp>();
  Operation *clear = findClear(op);
  if (!step || !step.getIn().getType().isInteger(1) || !clear)
    return std::nullopt;

  Selection selection{op, clear, Body(op, step.getIn())};
  if (!selection.predicate.isPure() ||
      llvm::is_contained(selection.predicate.getInputs(), counter))
    return std::nullopt;
  for (Operation &nested : *block) {
    if (isMemoryEffectFree(&nested))
      continue;
    auto branch = dyn_cast<scf::IfOp>(nested);
    if (!branch || selection.action || branch.getCondition() != step.getIn() ||
        branch.elseBlock() || !storesByRank(branch, counter))
      return std::nullopt;
    selection.action = Body::within(op, *branch.thenBlock());
    selection.capacity = findCapacity(branch, counter);
  }
  return selection;
}

std::optional<Selection> Selection::findCompaction() {
  // Between the two, nothing may be written but a fresh counter.
  for (Operation *next = op->getNextNode(); next; next = next->getNextNode()) {
    if (isMemoryEffectFree(next) ||
        isa<memref::AllocOp, memref::LoadOp, memref::DeallocOp>(next))
      continue;
    auto fill = dyn_cast<linalg::FillOp>(next);
    if (!fill)
      return std::nullopt;
    Value counter = fill.output();
    if (!counter.getDefiningOp<memref::AllocOp>())
      return std::nullopt;
    std::optional<Selection> found;
    for (Operation *user : counter.getUsers()) {
      if (user == fill || isa<memref::DeallocOp>(user))
        continue;
      auto candidate = dyn_cast<LinalgOp>(user);
      if (found || !candidate)
        return std::nullopt;
      found = match(candidate);
      if (!found)
        return std::nullopt;
    }
    bool isSame = found && found->action && found->clear == fill &&
                  found->op.getDpsInputs() == op.getDpsInputs() &&
                  found->op.getIndexingMaps() == op.getIndexingMaps() &&
                  found->predicate.isEquivalentTo(predicate);
    return isSame ? found : std::nullopt;
  }
  return std::nullopt;
}

LoopNest Selection::getActionNest(Host &host) {
  SmallVector<Value> values(action->getInputs());
  llvm::erase(values, op.getBlock()->getArguments().back());
  return LoopNest::getInOrder(op, values, host);
}

Int Selection::mayAct(Kernel &kernel, Int rank) const {
  return capacity ? rank < kernel.get(kernel.host.import(capacity))
                  : kernel.test(1);
}

void Selection::emitAction(Kernel &kernel, const LoopNest &nest,
                           ArrayRef<Int> coordinates, Int rank) {
  Ints values = nest.load(kernel, coordinates);
  ArrayRef<Value> inputs = action->getInputs();
  const Value *counter =
      llvm::find(inputs, op.getBlock()->getArguments().back());
  if (counter != inputs.end())
    values.insert(values.begin() + (counter - inputs.begin()), rank);
  action->emit(kernel, values);
}
