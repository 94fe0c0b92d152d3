//===- Metadata.cpp - Sizes and strides that are known --------------------===//

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::td;

LogicalResult MetadataOp::canonicalize(MetadataOp op,
                                       PatternRewriter &rewriter) {
  LayoutAnalysis analysis(kLocalHorizon);
  Checks checks;
  Exprs numbers = op.replay(analysis.getInfo(op.getSource()).layout, checks);
  bool hasChanged = false;
  for (auto [result, number] : llvm::zip_equal(op.getResults(), numbers)) {
    // The op must stay for its checks.
    if (result.use_empty() || !number.isConstant() || !checks.areProved())
      continue;
    rewriter.replaceAllUsesWith(
        result, arith::ConstantIndexOp::create(rewriter, op.getLoc(),
                                               number.getStatic()));
    hasChanged = true;
  }
  return success(hasChanged);
}
