//===- FoldConstants.cpp - Ops on constants become constants --------------===//
//
// A constant is row-major, and each use of it has storage of its own. So an op
// folds only where that is what its users saw before, or where they cannot see.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Canonicalize/Rewriting.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

namespace {

/// A constant, seen through views.
struct ConstantView {
  DenseElementsAttr storage;
  SymbolicLayout layout;
};

} // namespace

/// Follows views that cannot fail back to a constant.
static std::optional<ConstantView> matchConstant(Value tensor,
                                                 LayoutAnalysis &analysis) {
  TensorInfo info = analysis.getInfo(tensor);
  DenseElementsAttr storage;
  auto isConstant = [](Expr number) { return number.isConstant(); };
  if (info.rootKind != RootKind::Constant || !info.isCertain ||
      !matchPattern(info.root, m_Constant(&storage)) ||
      !llvm::all_of(info.layout.sizes, isConstant) ||
      !llvm::all_of(info.layout.strides, isConstant) ||
      !info.layout.offset.isConstant())
    return std::nullopt;
  for (Value value = tensor; value != info.root;) {
    Operation *view = value.getDefiningOp();
    if (!isTransparent(view) || !analysis.getShape(view).checks.areProved() ||
        !analysis.getPlacement(view).checks.areProved())
      return std::nullopt;
    value = view->getOperand(0);
  }
  return ConstantView{storage, info.layout};
}

/// Visits the coordinates and value of each element, in row-major order.
static void
forEachElement(const ConstantView &view,
               function_ref<void(ArrayRef<int64_t>, Attribute)> visit) {
  SmallVector<int64_t> sizes = getStaticSizes(view.layout.sizes);
  SmallVector<int64_t> strides = getStaticSizes(view.layout.strides);
  SmallVector<int64_t> at(sizes.size(), 0);
  auto values = view.storage.getValues<Attribute>();
  for (int64_t left = view.layout.numElements().getStatic(); left > 0; --left) {
    visit(at, values[std::inner_product(at.begin(), at.end(), strides.begin(),
                                        view.layout.offset.getStatic())]);
    for (auto [coordinate, size] :
         llvm::zip_equal(llvm::reverse(at), llvm::reverse(sizes))) {
      coordinate = (coordinate + 1) % size;
      if (coordinate != 0)
        break;
    }
  }
}

static bool isNonzero(Attribute element) {
  if (auto parts = dyn_cast<ArrayAttr>(element))
    return llvm::any_of(parts, isNonzero);
  if (auto number = dyn_cast<FloatAttr>(element))
    return !number.getValue().isZero();
  return !cast<IntegerAttr>(element).getValue().isZero();
}

static bool isSmall(Expr count) {
  return isProved(isAtMost(count, kMaxFoldedElements));
}

/// Upstream's patterns may turn such a use into several, or two into one.
static bool entersControlFlow(OpOperand &use) {
  Operation *user = use.getOwner();
  if (classifyUse(use) == UseKind::Views)
    return llvm::any_of(user->getResult(0).getUses(), entersControlFlow);
  return isa<BranchOpInterface, RegionBranchOpInterface>(user) ||
         (user->hasTrait<OpTrait::IsTerminator>() &&
          isa<RegionBranchOpInterface>(user->getParentOp()));
}

/// Whether users that each get storage of their own see the same as before.
static bool canUsersSplit(Value tensor) {
  return EscapeCounts(kLocalBudget).get(tensor).value_or(2) <= 1 &&
         llvm::none_of(tensor.getUses(), entersControlFlow);
}

/// Whether no other view of the same use of a constant exists.
static bool isOnlyView(MoveOp op) {
  Value source = op.getSource();
  for (; !matchPattern(source, m_Constant());
       source = source.getDefiningOp()->getOperand(0))
    if (!source.hasOneUse())
      return false;
  return true;
}

static Value createConstant(OpBuilder &builder, Location loc,
                            ArrayRef<int64_t> shape, ArrayRef<int64_t> values) {
  auto type = RankedTensorType::get(shape, builder.getI64Type());
  return arith::ConstantOp::create(builder, loc,
                                   DenseElementsAttr::get(type, values));
}

static LogicalResult foldSelection(MoveOp op, const ConstantView &source,
                                   PatternRewriter &rewriter) {
  int64_t rank = std::ssize(source.layout.sizes), count = 0;
  if (!isSmall(source.layout.numElements()) ||
      !llvm::all_of(op->getResults(), canUsersSplit))
    return failure();
  SmallVector<int64_t> rows;
  forEachElement(source, [&](ArrayRef<int64_t> at, Attribute element) {
    if (isNonzero(element)) {
      llvm::append_range(rows, at);
      ++count;
    }
  });

  Location loc = op.getLoc();
  if (auto bounded = dyn_cast<NonzeroStaticOp>(op.getOperation())) {
    if (!op.getType().hasStaticShape() ||
        !isSmall(op.getType().getNumElements()))
      return failure();
    rows.resize(op.getType().getNumElements(),
                static_cast<int64_t>(bounded.getFill()));
    Value result = createConstant(rewriter, loc, op.getType().getShape(), rows);
    rewriter.replaceOp(op, {result, createConstant(rewriter, loc, {}, count)});
    return success();
  }

  if (!isSmall(std::ssize(rows)))
    return failure();
  // Column-major, as the op's result is.
  SmallVector<int64_t> columns(rows.size());
  for (auto [i, coordinate] : llvm::enumerate(rows))
    columns[i % rank * count + i / rank] = coordinate;
  Value result = PermuteOp::create(
      rewriter, loc, createConstant(rewriter, loc, {rank, count}, columns),
      ArrayRef<int64_t>{1, 0});
  rewriter.replaceOp(op, castTo(rewriter, result, op.getType()));
  return success();
}

namespace {
struct FoldConstant : OpInterfaceRewritePattern<MoveOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(MoveOp op,
                                PatternRewriter &rewriter) const override {
    LayoutAnalysis analysis(kLocalHorizon);
    std::optional<ConstantView> view = matchConstant(op.getSource(), analysis);
    if (!view)
      return failure();
    OpShape shape = analysis.getShape(op);
    Placement placement = analysis.getPlacement(op);
    if (!shape.checks.areProved() || !placement.checks.areProved())
      return failure();
    if (isa<NonzeroOp, NonzeroStaticOp>(op))
      return foldSelection(op, *view, rewriter);
    if (!op.getType().hasStaticShape() || !isSmall(productOf(shape.sizes)))
      return failure();

    bool isFresh = isRefuted(placement.shares);
    bool looksAlike =
        isFresh || (isProved(placement.view.isRowMajor()) && isOnlyView(op));
    if (!(looksAlike && canUsersSplit(op.getResult())) &&
        !isLayoutUnobserved(op.getResult(), kLocalBudget))
      return failure();

    if (isa<TileOp>(op))
      view->layout =
          view->layout.tiled(padWithOnes(shape.params, shape.sizes.size()));
    else if (!isFresh)
      view = matchConstant(op.getResult(), analysis);
    if (!view || !view->layout.numElements().isConstant())
      return failure();
    SmallVector<Attribute> elements;
    forEachElement(*view, [&](ArrayRef<int64_t>, Attribute element) {
      elements.push_back(element);
    });
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        op, DenseElementsAttr::get(op.getType(), elements));
    return success();
  }
};
} // namespace

void td::populateConstantFoldingPatterns(RewritePatternSet &patterns) {
  patterns.add<FoldConstant>(patterns.getContext(), /*benefit=*/2);
}
