//===- OutlineFusions.cpp - A function for each group ---------------------===//

#include "Dialect/IR/SignatureAttrs.h"
#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::td {
#define GEN_PASS_DEF_OUTLINEFUSIONSPASS
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

namespace {
struct Outline {
  FusionOp group;
  /// Of each value that the group takes, so that the call copies none.
  DenseMap<Value, LayoutAttr> layouts = DenseMap<Value, LayoutAttr>();
};
} // namespace

static void moveToFunction(Outline &outline, StringRef name, SymbolTable &table,
                           Block::iterator place) {
  FusionOp group = outline.group;
  llvm::SetVector<Value> used;
  getUsedValuesDefinedAbove(group.getRegion(), used);
  SmallVector<Value> arguments, constants;
  for (Value value : used)
    (matchPattern(value, m_Constant()) ? constants : arguments)
        .push_back(value);

  ImplicitLocOpBuilder b(group.getLoc(), group.getContext());
  auto function = func::FuncOp::create(
      b, name,
      b.getFunctionType(ValueRange(arguments), group.getResultTypes()));
  table.insert(function, place);
  b.setInsertionPointToStart(function.addEntryBlock());
  IRMapping inside;
  inside.map(arguments, function.getArguments());
  SignatureAttrs attrs(function);
  for (auto [index, argument] : llvm::enumerate(arguments))
    if (LayoutAttr layout = outline.layouts.lookup(argument))
      attrs.arguments[index].set(TDDialect::kLayout, layout);
  for (Value constant : constants)
    b.clone(*constant.getDefiningOp(), inside);
  func::ReturnOp::create(b, b.clone(*group, inside)->getResults());

  b.setInsertionPoint(group);
  auto call = func::CallOp::create(b, function, arguments);
  group.replaceAllUsesWith(call.getResults());
  group.erase();
}

namespace {
struct OutlineFusions : td::impl::OutlineFusionsPassBase<OutlineFusions> {
  void runOnOperation() override {
    SymbolTable table(getOperation());
    for (auto function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      // The analysis cannot see through calls, so it comes first.
      SmallVector<Outline> outlines;
      LayoutAnalysis analysis;
      function.walk([&](FusionOp group) {
        Outline &outline = outlines.emplace_back(Outline{group});
        visitUsedValuesDefinedAbove(group->getRegions(), [&](OpOperand *use) {
          if (!isSupportedTensor(use->get().getType()))
            return;
          SymbolicLayout layout = analysis.getInfo(use->get()).layout;
          if (!isProved(layout.isRowMajor()))
            outline.layouts[use->get()] =
                LayoutAttr::get(&getContext(), /*isOrder=*/false,
                                getStaticSizes(layout.strides));
        });
      });
      // From the last, so that the values which the others take stay as they
      // are.
      for (size_t index = outlines.size(); index-- > 0;)
        moveToFunction(outlines[index],
                       (function.getName() + "_fusion_" + Twine(index)).str(),
                       table, std::next(function->getIterator()));
    }
  }
};
} // namespace
