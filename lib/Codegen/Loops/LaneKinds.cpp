//===- LaneKinds.cpp - How a payload's values change along a row ----------===//

#include "Codegen/Loops/Payload.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;

static bool isPlainNumber(Type type) { return type.isIntOrIndexOrFloat(); }

namespace {
/// Each method records the kinds of an op's results, and fails if the op needs
/// a lane at a time.
struct LaneClassifier {
  HostBuilder &host;
  /// The block whose ops may be assumed to do the same for all lanes; or null.
  Block *guessedBlock = nullptr;
  /// The ops for which that is assumed.
  DenseSet<Operation *> guesses = DenseSet<Operation *>();
  DenseMap<Value, LaneKind> kinds = DenseMap<Value, LaneKind>();

  bool isUniform(Value value) const {
    return kinds.lookup(value) == LaneKind::Uniform;
  }
  bool areUniform(ValueRange values) const {
    return llvm::all_of(values, [&](Value value) { return isUniform(value); });
  }
  /// Whether `op` and the ops in its regions take only uniform values.
  bool isAllUniform(Operation *op) const {
    auto test = [&](Operation *nested) {
      return WalkResult(success(areUniform(nested->getOperands())));
    };
    return !op->walk(test).wasInterrupted();
  }

  bool give(ValueRange values, LaneKind kind) {
    for (Value value : values)
      kinds[value] = kind;
    return kind == LaneKind::Uniform ||
           llvm::all_of(values.getTypes(), isPlainNumber);
  }

  bool classifyRegions(Operation *op) {
    for (Region &region : op->getRegions())
      for (Operation &nested : region.getOps())
        if (!classify(&nested))
          return false;
    return true;
  }

  /// All lanes take the same steps. What it carries is uniform if all of it is.
  bool classifyLoop(scf::ForOp loop) {
    LaneKind kind = isAllUniform(loop) ? LaneKind::Uniform : LaneKind::Varying;
    return areUniform(
               loop->getOperands().take_front(loop.getNumControlOperands())) &&
           loop.getNumResults() != 0 && give(loop.getResults(), kind) &&
           give(ValueRange(loop.getRegionIterArgs()), kind) &&
           classifyRegions(loop);
  }

  bool classifyBranch(scf::IfOp branch) {
    if (!isUniform(branch.getCondition()))
      return false;
    return classifyRegions(branch) && branch.getNumResults() <= 1 &&
           give(branch.getResults(),
                isAllUniform(branch) ? LaneKind::Uniform : LaneKind::Varying);
  }

  bool classifyAccess(Operation *op, Value memref) {
    Exprs strides = host.getBuffer(memref).layout.strides;
    ValueRange indices = op->getOperands().take_back(strides.size());
    bool isLoad = isa<memref::LoadOp>(op);
    int64_t moving = 0;
    for (auto [index, stride] : llvm::zip_equal(indices, strides))
      if (!isUniform(index) &&
          (++moving > 1 || kinds.lookup(index) == LaneKind::Varying ||
           stride != 1))
        return false;
    if (!isLoad)
      return moving == 1 && isPlainNumber(getElementTypeOrSelf(memref));
    return give(op->getResults(),
                moving == 0 ? LaneKind::Uniform : LaneKind::Varying);
  }

  bool isLinear(ValueRange values) const {
    return llvm::none_of(values, [&](Value value) {
      return kinds.lookup(value) == LaneKind::Varying;
    });
  }

  /// For index arithmetic on neighbours, which nearly always keeps them
  /// neighbours, or treats them alike.
  std::optional<LaneKind> guess(Operation *op) {
    auto isWide = [](Type type) {
      return type.isIndex() || type.isSignlessInteger(64);
    };
    auto assume = [&](LaneKind kind) {
      guesses.insert(op);
      return kind;
    };
    if (op->getBlock() != guessedBlock || !isLinear(op->getOperands()) ||
        isAllUniform(op))
      return std::nullopt;
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      auto test = [&](Operation *nested) {
        return WalkResult(success(isLinear(nested->getOperands())));
      };
      if (op->getNumResults() == 1 && isUniform(branch.getCondition()) &&
          &branch.thenBlock()->front() == branch.thenYield() &&
          areUniform(branch.thenYield().getOperands()) &&
          !op->walk(test).wasInterrupted())
        return assume(LaneKind::Uniform);
      return std::nullopt;
    }
    if (auto select = dyn_cast<arith::SelectOp>(op);
        select && isUniform(select.getCondition()) &&
        !isUniform(select.getTrueValue()))
      return isUniform(select.getFalseValue()) ? assume(LaneKind::Consecutive)
                                               : LaneKind::Consecutive;
    if (isa<arith::IndexCastOp>(op) && isWide(op->getResult(0).getType()))
      return LaneKind::Consecutive;
    if (op->getNumOperands() != 2 || !isUniform(op->getOperand(1)))
      return std::nullopt;
    if (isa<arith::AddIOp, arith::SubIOp>(op))
      return LaneKind::Consecutive;
    auto comparison = dyn_cast<arith::CmpIOp>(op);
    if (isa<arith::ShRUIOp>(op) ||
        (comparison && comparison.getPredicate() > arith::CmpIPredicate::ne))
      return assume(LaneKind::Uniform);
    return std::nullopt;
  }

  bool classify(Operation *op) {
    if (std::optional<LaneKind> kind = guess(op))
      return give(op->getResults(), *kind);
    if (isa<scf::YieldOp>(op))
      return true;
    if (auto check = dyn_cast<tdk::CheckOp>(op))
      return areUniform(check.getValues()) ||
             (guessedBlock && isUniform(check.getCondition()) &&
              isLinear(check.getValues()));
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return classifyLoop(loop);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return classifyBranch(branch);
    if (Value memref = getAccessedBuffer(op))
      return classifyAccess(op, memref);
    if (op->getNumRegions() != 0 || !isMemoryEffectFree(op))
      return false;
    if (areUniform(op->getOperands()))
      return give(op->getResults(), LaneKind::Uniform);
    auto count = [&](LaneKind kind) {
      return llvm::count_if(op->getOperands(), [&](Value operand) {
        return kinds.lookup(operand) == kind;
      });
    };
    if (isa<arith::AddIOp>(op) && op->getResult(0).getType().isIndex() &&
        count(LaneKind::Consecutive) == 1 && count(LaneKind::Varying) == 0)
      return give(op->getResults(), LaneKind::Consecutive);
    return isLanewise(op) && give(op->getResults(), LaneKind::Varying);
  }
};
} // namespace

void Payload::setSteps(ArrayRef<LaneKind> steps, HostBuilder &host,
                       bool mayGuess) {
  kinds.reset();
  guesses.clear();
  if (isVectorizable())
    return;

  LaneClassifier found{host,
                       (mayGuess || contains<scf::ForOp>()) && !storesOrAdds()
                           ? ops.front()->getBlock()
                           : nullptr};
  for (auto [input, step] : llvm::zip_equal(inputs, steps))
    found.kinds[input] = step;
  if (llvm::all_of(ValueRange(inputs).getTypes(), isPlainNumber) &&
      llvm::all_of(ValueRange(results).getTypes(), isPlainNumber) &&
      llvm::all_of(ops, [&](Operation *op) { return found.classify(op); })) {
    kinds = std::move(found.kinds);
    guesses = std::move(found.guesses);
  }
}
