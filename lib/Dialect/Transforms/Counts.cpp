//===- Counts.cpp - Selections, split at their counts ---------------------===//

#include "TensorDialect/Dialect/Transforms/Counts.h"

#include "TensorDialect/Symbolic/ExprEmitter.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::td;

namespace {
struct NewOps : OpBuilder::Listener {
  SmallVector<Operation *> ops;
  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    ops.push_back(op);
  }
};
} // namespace

static Value expandTo(ImplicitLocOpBuilder &b, Value tensor, const Exprs &own,
                      const Exprs &sizes) {
  if (own == sizes)
    return tensor;
  auto [constants, operands] =
      decomposeMixedValues(ExprEmitter(b).emitFolded(sizes));
  // At run time, its checks enforce masked_select.C1 and masked_select.C4.
  return ExpandOp::create(b,
                          cast<ShapedType>(tensor.getType()).clone(constants),
                          tensor, operands, constants);
}

/// Spells out the broadcast. The dimensions at the end along which the mask is
/// repeated become rows, so that it is counted once for each.
static LogicalResult selectByRows(ImplicitLocOpBuilder &b, MaskedSelectOp op,
                                  LayoutAnalysis &analysis) {
  Exprs source = analysis.getSizes(op.getSource());
  Exprs mask = analysis.getSizes(op.getMask());
  Checks checks;
  Exprs sizes = broadcastSizes(source, mask, checks), leading = sizes;
  if (checks.findRefuted())
    return failure();
  Value flags = op.getMask();
  SmallVector<int64_t> shape(op.getMask().getType().getShape());
  while (!leading.empty() && (shape.empty() || shape.back() == 1)) {
    leading.pop_back();
    if (!shape.empty())
      shape.pop_back();
  }
  if (shape.size() != mask.size()) {
    mask.resize(shape.size());
    flags = ReshapeOp::create(b, op.getMask().getType().clone(shape),
                              Aliasing::Auto, flags, ValueRange(),
                              SmallVector<int64_t>(shape.size(), 0),
                              /*zero_keeps_dim=*/true);
  }
  flags = expandTo(b, flags, mask, leading);
  Value expanded = expandTo(b, op.getSource(), source, sizes);
  op->setOperands({expanded, flags});
  op.setRows(true);
  if (leading.size() == sizes.size())
    return success();

  RankedTensorType flat = op.getType();
  shape = {ShapedType::kDynamic};
  llvm::append_range(shape, cast<ShapedType>(expanded.getType())
                                .getShape()
                                .drop_front(leading.size()));
  op.getResult().setType(flat.clone(shape));
  b.setInsertionPointAfter(op);
  auto reshape = ReshapeOp::create(b, flat, Aliasing::Auto, op, ValueRange(),
                                   ArrayRef<int64_t>{-1});
  op.getResult().replaceAllUsesExcept(reshape, reshape);
  return success();
}

void td::separateCounts(Operation *root, bool shares,
                        function_ref<void(Operation *, Operation *)> notify) {
  LayoutAnalysis analysis;
  DenseMap<std::pair<Value, Block *>, CountOp> counts;
  auto separate = [&](Operation *op) {
    NewOps added;
    ImplicitLocOpBuilder b(op->getLoc(), op, &added);
    auto select = dyn_cast<MaskedSelectOp>(op);
    // The lowering reports sizes that cannot be broadcast.
    if (select && !select.getRows() &&
        failed(selectByRows(b, select, analysis)))
      return;
    if (!getCountOp(op)) {
      OpOperand &mask = getMaskOperand(op);
      CountOp &count = counts[{mask.get(), op->getBlock()}];
      b.setInsertionPoint(op);
      if (!count || !shares)
        count = CountOp::create(b, mask.get());
      mask.set(count.getFlags());
    }
    if (notify)
      for (Operation *other : added.ops)
        notify(other, op);
  };
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (hasCountedRows(op) && !getCountOp(op))
      separate(op);
    else if (auto count = dyn_cast<CountOp>(op))
      counts.try_emplace({count.getSource(), op->getBlock()}, count);
    analysis.visit(op);
  });
}
