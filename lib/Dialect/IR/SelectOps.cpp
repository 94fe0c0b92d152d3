//===- SelectOps.cpp - nonzero and nonzero_static -------------------------===//

#include "Dialect/IR/OpSupport.h"

using namespace mlir;
using namespace mlir::td;

/// The one parameter is a symbol for the count.
Exprs NonzeroOp::deriveSizesOf(Adaptor, const Exprs &source,
                               const Exprs &params, Checks &) {
  bool isEmpty = llvm::is_contained(source, Expr(0));
  return {isEmpty ? Expr(0) : params.front(), std::ssize(source)};
}

LogicalResult NonzeroOp::verify() {
  if (failed(td::detail::verifyMoveOp(*this)))
    return failure();
  if (!getType().isDynamicDim(0) &&
      !llvm::is_contained(getSource().getType().getShape(), 0))
    return emitOpError() << "has the result type " << getType()
                         << ", but the number of rows depends on the data: "
                            "write '?', or use td.nonzero_static";
  return success();
}

Exprs NonzeroStaticOp::deriveSizesOf(Adaptor, const Exprs &source,
                                     const Exprs &params, Checks &checks) {
  if (params.size() != 1) {
    checks.require(0, "needs one size, but has {}", std::ssize(params));
    return {};
  }
  Exprs sizes = {params.front(), std::ssize(source)};
  checks.require(isAtMost(0, sizes[0]), "the size {} is negative", sizes[0]);
  checks.requireFits(sizes, sizeof(int64_t));
  return sizes;
}

LogicalResult NonzeroStaticOp::verify() {
  return td::detail::verifyMoveOp(*this);
}
