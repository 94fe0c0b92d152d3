//===- ToTD.cpp - Raising upstream's ops to td ----------------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Conversion/ToTD/Raising.h"
#include "TensorDialect/Dialect/Analysis/ViewChecks.h"
#include "TensorDialect/Kernel/KernelOps.h"
#include "TensorDialect/Symbolic/ExprEmitter.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONVERTTOTDPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

void td::populateConvertToTDPatterns(RewritePatternSet &patterns) {
  populateMovePatterns(patterns);
  populateIndexedPatterns(patterns);
}

/// MLIR lets a value be used before its definition in the regions of an op that
/// it does not know. The analyses would follow such a cycle forever.
static LogicalResult verifyForeignRegions(Operation *root) {
  auto verify = [](Operation *op) -> WalkResult {
    for (Value operand : op->getOperands()) {
      Operation *definition = operand.getDefiningOp();
      Operation *parent = definition ? definition->getParentOp() : nullptr;
      if (!parent ||
          !llvm::is_contained({"stablehlo", "tm_tensor"},
                              parent->getName().getDialectNamespace()))
        continue;
      Operation *user = definition->getBlock()->findAncestorOpInBlock(*op);
      if (!user || !definition->isBeforeInBlock(user))
        return op->emitOpError("uses a value before its definition");
    }
    return success();
  };
  return failure(root->walk(verify).wasInterrupted());
}

/// A td slice clamps, and a td reshape takes a size of -1.
static void checkViews(Operation *root, bool reportsValues) {
  LayoutAnalysis analysis;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    analysis.visit(op);
    if (!isa<tensor::ExtractSliceOp, tensor::ExpandShapeOp>(op) ||
        slicesCarried(op))
      return;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    ExprEmitter emitter(b);
    Checks checks = checkUpstreamView(op, analysis);
    for (const Check &check : checks.getOpen()) {
      std::string name = op->getName().stripDialect().str() + ": ";
      Value holds = emitter.emitCondition(check.holds);
      if (!reportsValues) {
        cf::AssertOp::create(b, holds, name + check.format());
        continue;
      }
      SmallVector<Value> values;
      for (Expr value : check.values)
        if (!value.isConstant())
          values.push_back(emitter.emit(value));
      tdk::CheckOp::create(b, holds, name + check.format("{}"), values,
                           TD_ERROR_CHECK, /*continues=*/false,
                           check.isSizeLimit);
    }
  });
}

static void raiseByMeaning(Raiser &b, Operation *op) {
  if (isa<linalg::LinalgOp, tensor::GenerateOp>(op)) {
    raiseStructured(b, op);
  } else if (op->getName().getDialectNamespace() == "tm_tensor") {
    raiseTMTensor(b, op);
  } else if (op->getName().getDialectNamespace() == "stablehlo") {
    raiseStableHLO(b, op);
  } else if (isa<scf::IfOp>(op)) {
    raiseBroadcast(b, op);
  } else if (auto slice = dyn_cast<SliceOp>(op)) {
    raiseNonzero(b, slice);
  } else if (isa<cf::AssertOp, tdk::CheckOp>(op)) {
    if (isProved(b.analysis.importIndex(op->getOperand(0))))
      b.replace(op, {});
  } else if (auto read = dyn_cast<tensor::ExtractOp>(op);
             read && read.getIndices().empty()) {
    // The host would wait for it.
    if (Value element = b.findSplat(read.getTensor()))
      b.replaceUses(read, element);
  }
}

namespace {
struct ConvertToTD : td::impl::ConvertToTDPassBase<ConvertToTD> {
  using Base::Base;

  void runOnOperation() override {
    Operation *root = getOperation();
    if (failed(verifyForeignRegions(root)))
      return signalPassFailure();
    convertHloControlFlow(root);
    inlinePrivateFunctions(root);
    checkViews(root, reportValues);
    RewritePatternSet patterns(&getContext());
    populateConvertToTDPatterns(patterns);
    walkAndApplyPatterns(root, std::move(patterns));

    SmallVector<Operation *> ops;
    root->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op != root)
        ops.push_back(op);
      return isa<linalg::LinalgOp, tensor::GenerateOp, FusionOp>(op)
                 ? WalkResult::skip()
                 : WalkResult::advance();
    });
    Raiser b(root);
    for (Operation *op : ops) {
      b.setLoc(op->getLoc());
      b.setInsertionPoint(op);
      b.analysis.visit(op);
      raiseByMeaning(b, op);
    }
    b.finish();
  }
};
} // namespace
