//===- ExpandMath.cpp - Common functions, without the C library -----------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Conversion/Expand/Elementary.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::td {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;

/// A byte over a constant, as images are scaled: two products with the halves
/// of the reciprocal, if that gives each of the 256 quotients exactly.
static LogicalResult expandByteDivision(arith::DivFOp op,
                                        PatternRewriter &rewriter) {
  auto byte = op.getLhs().getDefiningOp<arith::UIToFPOp>();
  APFloat constant(0.0F);
  if (!byte || !getElementTypeOrSelf(byte.getIn()).isInteger(8) ||
      !getElementTypeOrSelf(op).isF32() ||
      !matchPattern(op.getRhs(), m_ConstantFloat(&constant)))
    return failure();
  float divisor = constant.convertToFloat();
  auto high =
      std::bit_cast<float>(std::bit_cast<uint32_t>(1 / divisor) & ~0xffU);
  auto low = static_cast<float>(1.0 / divisor - high);
  for (int value = 0; value < 256; ++value) {
    APFloat x(static_cast<float>(value));
    if (!(x * APFloat(high) + x * APFloat(low)).bitwiseIsEqual(x / constant))
      return failure();
  }
  auto multiply = [&](float factor) -> Value {
    TypedAttr number = rewriter.getF32FloatAttr(factor);
    if (auto shaped = dyn_cast<ShapedType>(op.getType()))
      number = DenseElementsAttr::get(shaped, number);
    return arith::MulFOp::create(
        rewriter, op.getLoc(), byte,
        arith::ConstantOp::create(rewriter, op.getLoc(), number));
  };
  Value rough = multiply(high);
  rewriter.replaceOpWithNewOp<arith::AddFOp>(op, rough, multiply(low));
  return success();
}

/// Upstream's polynomial loses the sign of a zero.
static void keepSign(math::ErfOp op) {
  OpBuilder b(op.getContext());
  b.setInsertionPointAfter(op);
  auto withSign = math::CopySignOp::create(b, op.getLoc(), op, op.getOperand());
  op.getResult().replaceAllUsesExcept(withSign, withSign);
}

namespace {
struct ExpandMath : td::impl::ExpandMathPassBase<ExpandMath> {
  void runOnOperation() override {
    td::expandElementaryFunctions(getOperation());
    getOperation()->walk(keepSign);
    RewritePatternSet patterns(&getContext());
    patterns.add(expandByteDivision);
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return name == math::ErfOp::getOperationName();
    });
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
