//===- CopyElision.cpp - Removing the copies that nobody can see ----------===//

#include "TensorDialect/Dialect/Canonicalize/CopyElision.h"

#include "Dialect/Canonicalize/Rewriting.h"
#include "mlir/IR/Remarks.h"

using namespace mlir;
using namespace mlir::td;

/// The view that has the values of `op`, if `op` may copy and there is one.
static std::optional<SymbolicLayout>
getEquivalentView(MoveOp op, const OpShape &shape,
                  const SymbolicLayout &source) {
  if (isa<ContiguousOp, CloneOp>(op))
    return source;
  if (isa<ReshapeOp>(op)) {
    auto [view, exists] = source.reshaped(shape.sizes);
    return isProved(exists) ? std::optional(view) : std::nullopt;
  }
  // A tile only broadcasts if it repeats no dimension longer than 1.
  size_t rank = shape.sizes.size();
  for (auto [size, repeat] : llvm::zip_equal(padWithOnes(shape.source, rank),
                                             padWithOnes(shape.params, rank))) {
    // To an expand, -1 is no error.
    if (repeat != 1 && (size != 1 || !isProved(isAtMost(0, repeat))))
      return std::nullopt;
  }
  return source.expanded(shape.sizes);
}

static Value createEquivalentView(MoveOp op, const Exprs &repeats,
                                  RewriterBase &rewriter) {
  if (isa<ContiguousOp, CloneOp>(op))
    return op.getSource();
  rewriter.setInsertionPoint(op);
  if (isa<ReshapeOp>(op)) {
    auto view = cast<ReshapeOp>(rewriter.clone(*op));
    rewriter.modifyOpInPlace(view, [&] { view.setAliasing(Aliasing::View); });
    return view;
  }
  int64_t rank = op.getType().getRank();
  int64_t added = rank - cast<ShapedType>(op.getSource().getType()).getRank();
  SmallVector<OpFoldResult> shape = op.getMixedParams();
  shape.insert(shape.begin(), rank - shape.size(), rewriter.getIndexAttr(1));
  Exprs known = padWithOnes(repeats, rank);
  for (auto [size, repeat] :
       llvm::drop_begin(llvm::zip_equal(shape, known), added))
    if (repeat == 1)
      size = rewriter.getIndexAttr(-1);
  auto [constants, operands] = decomposeMixedValues(shape);
  return ExpandOp::create(rewriter, op.getLoc(), op.getType(), op.getSource(),
                          operands, constants);
}

/// Makes a `td.contiguous` or an `auto` reshape copy whatever its source.
static void forceCopy(MoveOp op, RewriterBase &rewriter) {
  if (auto reshape = dyn_cast<ReshapeOp>(op.getOperation())) {
    rewriter.modifyOpInPlace(op, [&] { reshape.setAliasing(Aliasing::Copy); });
    return;
  }
  rewriter.setInsertionPointAfter(op);
  rewriter.replaceAllOpUsesWith(
      op, CloneOp::create(rewriter, op.getLoc(), op.getSource()));
}

bool CopyElider::isNoOp(MoveOp op) {
  return isa<ContiguousOp>(op) && isProved(analysis.getPlacement(op).shares);
}

/// Whether the source's storage can become the copy's: it is ours, all of it is
/// used, and nobody else gets to see it. In a loop, one root would stand for
/// the copies of all iterations.
bool CopyElider::canHandOver(MoveOp copy, const TensorInfo &source) {
  return source.rootKind == RootKind::Fresh && source.layout.offset == 0 &&
         source.root.getDefiningOp()->getBlock() == copy->getBlock() &&
         productOf(analysis.getSizes(source.root)) ==
             source.layout.numElements() &&
         escapes.get(source.root) == 0;
}

/// Follows the views of `copy` as they are, and as they would be over `view`.
/// Later copies end the search. Those that must be made to stay copies go to
/// `mustCopy`.
bool CopyElider::canUsersTake(MoveOp copy, const Placement &placement,
                              const SymbolicLayout &view,
                              SmallVectorImpl<MoveOp> &mustCopy) {
  struct Item {
    Value value;
    SymbolicLayout before, after;
  };
  SmallVector<Item, 1> worklist;
  worklist.push_back({copy.getResult(), placement.getLayout(), view});
  uint64_t seen = 0;
  while (!worklist.empty()) {
    Item item = worklist.pop_back_val();
    for (OpOperand &use : item.value.getUses()) {
      UseKind kind = classifyUse(use);
      if (++seen > budget || kind == UseKind::Escapes)
        return refuse("its strides or storage can be seen from outside");
      Operation *user = use.getOwner();
      if (kind == UseKind::Reads || user->use_empty())
        continue;

      Value result = user->getResult(0);
      OpShape shape = analysis.getShape(user);
      Placement before = Placement::get(user, shape, item.before);
      Placement after = Placement::get(user, shape, item.after);
      if (isRefuted(before.shares)) {
        if (!isRefuted(after.shares))
          mustCopy.push_back(cast<MoveOp>(user));
      } else if (isa<ContiguousOp>(user) && !isProved(before.shares)) {
        // It is row-major either way; only its storage is in question. If that
        // was fresh and seen through it alone, a clone is the same.
        std::optional<uint64_t> leaks = escapes.get(result);
        if (leaks == 0)
          continue;
        if (!leaks || leaks != escapes.get(copy.getResult()) ||
            !isRefuted(placement.shares) || before.view.offset != 0 ||
            user->getBlock() != copy->getBlock())
          return refuse("a result may share its storage");
        mustCopy.push_back(cast<MoveOp>(user));
      } else if (isProved(after.shares) && after.checks.areProved() &&
                 before.checks.areProved()) {
        worklist.push_back({result, before.getLayout(), after.view});
      } else {
        return refuse("a later op needs its strides to be a view");
      }
    }
  }
  return true;
}

LogicalResult CopyElider::elide(MoveOp op, RewriterBase &rewriter) {
  auto reshape = dyn_cast<ReshapeOp>(op.getOperation());
  bool copies = reshape ? reshape.getAliasing() == Aliasing::Copy
                        : isa<ContiguousOp, CloneOp, TileOp>(op);
  obstacle = "";
  if (!copies || op->use_empty())
    return failure();
  TensorInfo source = analysis.getInfo(op.getSource());
  OpShape shape = analysis.getShape(op);
  std::optional<SymbolicLayout> view =
      getEquivalentView(op, shape, source.layout);
  if (!view || shape.checks.findRefuted())
    return success(refuse("its elements are not a strided view of its source"));

  // With the strides unchanged, only the storage can tell the difference.
  Placement placement = Placement::get(op, shape, source.layout);
  std::optional<uint64_t> leaks =
      isProved(view->isRowMajor()) ? escapes.get(op.getResult()) : std::nullopt;
  SmallVector<MoveOp> mustCopy;
  if (leaks && *leaks != 0 && canHandOver(op, source))
    escapes.add(source.root, *leaks);
  else if (leaks != 0 && !isNoOp(op) &&
           !canUsersTake(op, placement, *view, mustCopy))
    return failure();

  remark::passed(op.getLoc(),
                 remark::RemarkOpts::name("Removed").category("td-copies"))
      << "nobody can observe this copy";
  for (MoveOp later : mustCopy)
    forceCopy(later, rewriter);
  rewriter.replaceAllOpUsesWith(
      op, createEquivalentView(op, shape.params, rewriter));
  return success();
}

namespace {
struct ElideCopy : OpInterfaceRewritePattern<MoveOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(MoveOp op,
                                PatternRewriter &rewriter) const override {
    if (failed(CopyElider(kLocalHorizon, kLocalBudget).elide(op, rewriter)))
      return failure();
    rewriter.eraseOp(op);
    return success();
  }
};
} // namespace

void td::populateCopyElisionPatterns(RewritePatternSet &patterns) {
  patterns.add<ElideCopy>(patterns.getContext());
}
