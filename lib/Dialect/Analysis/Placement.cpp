//===- Placement.cpp - Where each op puts its result ----------------------===//

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;

Placement Placement::get(Operation *op, const OpShape &shape,
                         const SymbolicLayout &source) {
  Placement placement;
  placement.fresh = placement.view = SymbolicLayout::rowMajor(shape.sizes);
  auto share = [&](SymbolicLayout view, Expr condition = 1) {
    placement.view = std::move(view);
    placement.view.sizes = shape.sizes;
    placement.shares = condition;
  };

  TypeSwitch<Operation *>(op)
      .Case([&](tensor::CastOp) { share(source); })
      .Case([&](ViewOp op) { share(op.deriveLayout(source, shape)); })
      .Case([&](ContiguousOp) {
        placement.shares = source.isRowMajor();
        placement.view.offset = source.offset;
      })
      .Case([&](ReshapeOp op) {
        if (op.getAliasing() == Aliasing::Copy)
          return;
        auto [view, exists] = source.reshaped(shape.sizes);
        if (op.getAliasing() == Aliasing::Auto)
          return share(view, exists);
        // reshape.C9
        placement.checks.require(
            either(exists, source.isEmpty()),
            "cannot view sizes {} with strides {} as {}; use 'auto' or 'copy' "
            "to allow a copy",
            source.sizes, source.strides, shape.sizes);
        share(view);
      })
      .Case([&](NonzeroOp) {
        placement.fresh = SymbolicLayout::dense(shape.sizes, {{1, 0}});
      });
  return placement;
}

Placement Placement::conform(const SymbolicLayout &source, LayoutAttr layout) {
  Placement placement;
  placement.fresh = layout.allocate(source.sizes);
  placement.view = source;
  placement.view.strides = layout.getStrides(
      source.sizes, [&](unsigned dim) { return source.strides[dim]; });
  placement.shares = source.hasStridesOf(placement.view);
  return placement;
}

SymbolicLayout Placement::getLayout() const {
  SymbolicLayout layout = view;
  for (auto [stride, other] : llvm::zip_equal(layout.strides, fresh.strides))
    stride = choose(shares, stride, other);
  layout.offset = choose(shares, view.offset, fresh.offset);
  return layout;
}
