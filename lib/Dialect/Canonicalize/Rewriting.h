//===- Rewriting.h - What the local rewrites share --------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_DIALECT_CANONICALIZE_REWRITING_H
#define TENSORDIALECT_LIB_DIALECT_CANONICALIZE_REWRITING_H

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::td {

inline Value castTo(OpBuilder &builder, Value tensor, Type type) {
  if (tensor.getType() == type)
    return tensor;
  return tensor::CastOp::create(builder, tensor.getLoc(), type, tensor);
}

/// Puts each of the `values` where `order`, of the same sizes, says. Each of
/// its rows `along` that dimension is a permutation.
Value scatterOverAll(ImplicitLocOpBuilder &b, Value values, Value order,
                     size_t along = 0);

/// Whether `op` would verify with another source and other numbers. A rewrite
/// that makes a run-time error certain must leave it to the lowering to report.
inline bool wouldVerify(MoveOp op, Value source,
                        ArrayRef<OpFoldResult> params) {
  ExprContext context;
  Exprs numbers;
  for (OpFoldResult param : params) {
    auto value = dyn_cast<Value>(param);
    numbers.push_back(value ? context.getLeaf(AtomKind::Scalar, value)
                            : context.import(param));
  }
  if (isa<NonzeroOp>(op))
    numbers = {getRowCount(op, {}, context)};
  Checks checks;
  Exprs sizes = op.deriveSizes(context.getSizes(source), numbers, checks);
  return !checks.findRefuted() &&
         succeeded(verifyCompatibleShape(getStaticSizes(sizes),
                                         op.getType().getShape()));
}

/// Gives `op` another source and other numbers, if it then still verifies.
inline LogicalResult retarget(RewriterBase &rewriter, MoveOp op, Value source,
                              ArrayRef<OpFoldResult> params) {
  if (!wouldVerify(op, source, params))
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    op->setOperand(0, source);
    op.setMixedParams(params);
  });
  return success();
}

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_DIALECT_CANONICALIZE_REWRITING_H
