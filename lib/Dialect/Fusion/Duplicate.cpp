//===- Duplicate.cpp - Ops that are better computed twice -----------------===//

#include "Dialect/Fusion/FusionPlanner.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace mlir;
using namespace mlir::td;

/// These keep the clones in proportion to the program.
static constexpr size_t kMaxClonedViews = 8, kMaxClonedOps = 32;
/// Computing a selected element again reads this many others at most.
static constexpr size_t kMaxLeaves = 3;

namespace {
/// A use of an op's result, through views, that could compute it.
struct Reader {
  OpOperand *use;
  SmallVector<Operation *, 2> views;
};

struct Duplicator {
  const FusionSettings &settings;

  bool isFusible(Operation *op) const {
    return settings.findObstacle(op).empty();
  }

  /// Returns whether the readers are all the uses that there are.
  bool findReaders(Value value, Reader path,
                   SmallVectorImpl<Reader> &readers) const {
    bool isAll = true;
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      if (user->getBlock() != value.getParentBlock() || !isFusible(user) ||
          path.views.size() > kMaxClonedViews) {
        isAll = false;
      } else if (mayBeView(user)) {
        Reader longer = path;
        longer.views.push_back(user);
        isAll &= findReaders(user->getResult(0), longer, readers);
      } else {
        readers.push_back({&use, path.views});
      }
    }
    return isAll;
  }

  static void cloneFor(Operation *op, ArrayRef<Reader> readers) {
    IRMapping clones;
    auto clone = [&](Operation *original) {
      if (!clones.contains(original->getResult(0)))
        OpBuilder(original->getBlock(), std::next(original->getIterator()))
            .clone(*original, clones);
    };
    clone(op);
    for (const Reader &reader : readers) {
      llvm::for_each(reader.views, clone);
      reader.use->set(clones.lookup(reader.use->get()));
      for (Operation *view : llvm::reverse(reader.views))
        if (view->use_empty())
          view->erase();
    }
  }

  /// The pointwise ops, and the views between them, that `value` comes from;
  /// each after its operands.
  bool findChain(Value value, llvm::SetVector<Operation *> &chain,
                 DenseSet<Value> &leaves, size_t depth = 0) const {
    Operation *op = value.getDefiningOp();
    if (op && chain.contains(op))
      return true;
    bool isComputed =
        op && isFusible(op) && !endsGroup(op) &&
        (isPointwise(op) || mayBeView(op) || getReads(op).empty());
    if (!isComputed || llvm::any_of(value.getUses(), [](OpOperand &use) {
          return classifyUse(use) == UseKind::Escapes &&
                 !isa<DestinationStyleOpInterface>(use.getOwner());
        })) {
      leaves.insert(value);
      return true;
    }
    for (Value input : getReads(op))
      if (depth == kMaxClonedOps || !findChain(input, chain, leaves, depth + 1))
        return false;
    chain.insert(op);
    return chain.size() <= kMaxClonedOps;
  }

  /// In `p[p > 0.5]`, the count computes all of `p` and stores none of it. The
  /// few elements that are selected are computed again.
  void recomputeSelected(MaskedSelectOp op) const {
    CountOp count = getCountOp(op);
    llvm::SetVector<Operation *> chain, predicate;
    DenseSet<Value> leaves, ignored;
    if (!count || !findChain(op.getSource(), chain, leaves) ||
        leaves.size() > kMaxLeaves ||
        !findChain(count.getSource(), predicate, ignored) ||
        llvm::none_of(chain, [&](Operation *link) {
          return predicate.contains(link) && !mayBeView(link);
        }))
      return;
    OpBuilder builder(op);
    IRMapping clones;
    for (Operation *link : chain)
      builder.clone(*link, clones);
    op.getSourceMutable().assign(clones.lookup(op.getSource()));
    for (Operation *link : llvm::reverse(chain))
      if (link->use_empty())
        link->erase();
  }

  void duplicate(Operation *op) const {
    SmallVector<Reader> readers;
    bool isAll = findReaders(op->getResult(0), {}, readers);
    // A selection that must be stored can still be computed for its readers, in
    // the kernel that stores it.
    if (hasCountedRows(op)) {
      if (!isAll && !readers.empty())
        cloneFor(op, readers);
      return;
    }
    for (const Reader &reader :
         ArrayRef(readers).drop_front(isAll && !readers.empty() ? 1 : 0))
      cloneFor(op, reader);
  }
};
} // namespace

void td::duplicateCheapOps(Operation *root, const FusionSettings &settings) {
  Duplicator duplicator{settings};
  SmallVector<MaskedSelectOp> selections;
  root->walk([&](MaskedSelectOp op) { selections.push_back(op); });
  for (MaskedSelectOp op : selections)
    if (duplicator.isFusible(op))
      duplicator.recomputeSelected(op);

  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (!duplicator.isFusible(op) || endsGroup(op))
      return;
    bool isFree = computesFreshTensors(op) && !isa<IndexingOp>(op) &&
                  getReads(op).empty() && !isCostly(op);
    if (isFree || hasCountedRows(op))
      ops.push_back(op);
  });
  for (Operation *op : llvm::reverse(ops))
    duplicator.duplicate(op);
}
