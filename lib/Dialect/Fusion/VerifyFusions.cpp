//===- VerifyFusions.cpp - Groups that store only what they yield ---------===//

#include "TensorDialect/Dialect/Analysis/FusionPlan.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"

namespace mlir::td {
#define GEN_PASS_DEF_VERIFYFUSIONSPASS
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

namespace {
struct VerifyFusions : td::impl::VerifyFusionsPassBase<VerifyFusions> {
  void runOnOperation() override {
    LayoutAnalysis analysis;
    EscapeCounts escapes;
    getOperation()->walk([&](Operation *op) { analysis.visit(op); });
    getOperation()->walk([&](FusionOp group) {
      auto ops = llvm::to_vector(
          llvm::make_pointer_range(group.getBody()->without_terminator()));
      FusionPlan plan(ops, analysis, escapes);
      for (auto [op, reason] : plan.violations) {
        op->emitOpError("cannot be computed within its group: ") << reason;
        signalPassFailure();
      }
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
