//===- ToTD.cpp - Raising upstream's ops to td ----------------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Conversion/ToTD/Raising.h"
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

static void raiseByMeaning(Raiser &b, Operation *op) {
  if (isa<linalg::LinalgOp, tensor::GenerateOp>(op)) {
    raiseStructured(b, op);
  } else if (op->getName().getDialectNamespace() == "tm_tensor") {
    raiseTMTensor(b, op);
  } else if (isa<scf::IfOp>(op)) {
    raiseBroadcast(b, op);
  } else if (auto slice = dyn_cast<SliceOp>(op)) {
    raiseNonzero(b, slice);
  } else if (auto check = dyn_cast<cf::AssertOp>(op)) {
    if (isProved(b.analysis.importIndex(check.getArg())))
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
  void runOnOperation() override {
    Operation *root = getOperation();
    inlinePrivateFunctions(root);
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
