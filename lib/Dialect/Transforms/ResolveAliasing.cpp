//===- ResolveAliasing.cpp - Deciding views, and marking results ----------===//

#include "Dialect/IR/SignatureAttrs.h"
#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"

namespace mlir::td {
#define GEN_PASS_DEF_RESOLVEALIASINGPASS
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

static LogicalResult resolve(ReshapeOp op, LayoutAnalysis &analysis) {
  // Sizes that cannot match are the lowering's to report.
  if (analysis.getShape(op).checks.findRefuted())
    return success();
  Placement placement = analysis.getPlacement(op);
  if (const Check *check = placement.checks.findRefuted())
    return op.emitOpError(check->format());
  if (op.getAliasing() == Aliasing::Auto && placement.shares.isConstant())
    op.setAliasing(isProved(placement.shares) ? Aliasing::View
                                              : Aliasing::Copy);
  return success();
}

namespace {
/// The arguments whose storage one result of a function may share.
struct ResultAliases {
  llvm::SmallSetVector<unsigned, 1> arguments;
  /// Whether every return shares one of them, for all inputs.
  bool isCertain = true;
  /// Whether it comes from an op that we cannot see through.
  bool isUnknown = false;

  void add(const TensorInfo &info, LayoutAttr layout) {
    Expr shares = layout ? Placement::conform(info.layout, layout).shares : 1;
    bool mayShare = !isRefuted(shares);
    if (mayShare && info.rootKind == RootKind::Argument)
      arguments.insert(cast<BlockArgument>(info.root).getArgNumber());
    isCertain &= info.rootKind == RootKind::Argument && info.isCertain &&
                 isProved(shares);
    isUnknown |= mayShare && info.rootKind == RootKind::Unknown;
  }
};
} // namespace

static LogicalResult markResult(FunctionOpInterface function, unsigned index,
                                NamedAttrList &marks,
                                LayoutAnalysis &analysis) {
  auto layout =
      function.getResultAttrOfType<LayoutAttr>(index, TDDialect::kLayout);
  ResultAliases aliases;
  bool isEmpty = true;
  for (Block &block : function.getFunctionBody()) {
    if (block.empty() || !block.back().hasTrait<OpTrait::ReturnLike>())
      continue;
    TensorInfo info = analysis.getInfo(block.back().getOperand(index));
    aliases.add(info, layout);
    isEmpty &= isProved(info.layout.isEmpty());
  }
  if (aliases.isUnknown || aliases.arguments.size() > 1)
    return success();

  auto declared =
      function.getResultAttrOfType<IntegerAttr>(index, TDDialect::kAliases);
  // aliases.C3
  if (declared && !isEmpty &&
      !aliases.arguments.contains(declared.getValue().getZExtValue()))
    return function.emitOpError()
           << "result " << index << " is marked " << TDDialect::kAliases
           << " = " << declared.getValue().getZExtValue()
           << ", but does not share that argument's storage";
  marks.erase(TDDialect::kAliases);
  marks.erase(TDDialect::kMayAlias);
  if (!aliases.arguments.empty())
    marks.set(aliases.isCertain ? TDDialect::kAliases : TDDialect::kMayAlias,
              Builder(function).getI64IntegerAttr(aliases.arguments.front()));
  return success();
}

LogicalResult td::resolveAliasing(Operation *root) {
  LayoutAnalysis analysis;
  bool isValid = true;
  root->walk<WalkOrder::PreOrder>([&](MoveOp op) {
    if (auto reshape = dyn_cast<ReshapeOp>(op.getOperation()))
      isValid &= succeeded(resolve(reshape, analysis));
    analysis.getInfo(op.getResult());
  });
  root->walk([&](FunctionOpInterface function) {
    SignatureAttrs attrs(function);
    for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
      if (!function.isExternal() && isSupportedTensor(type) &&
          !attrs.results[index].get(TDDialect::kUpdates))
        isValid &= succeeded(
            markResult(function, index, attrs.results[index], analysis));
  });
  return success(isValid);
}

namespace {
struct ResolveAliasing : td::impl::ResolveAliasingPassBase<ResolveAliasing> {
  void runOnOperation() override {
    if (failed(resolveAliasing(getOperation())))
      signalPassFailure();
  }
};
} // namespace
