//===- ExpandMath.cpp - Common functions, without the C library -----------===//

#include "TensorDialect/Conversion/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <numbers>

namespace mlir::td {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;

/// `exp(x)` is `2^n * exp(r)`, with `r` within half of `ln 2`. Upstream's form
/// flushes the results that are denormal.
static LogicalResult expandExp(math::ExpOp op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op).isF32() || isa<TensorType>(op.getType()))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto vector = dyn_cast<VectorType>(op.getType());
  auto constant = [&](TypedAttr value) -> Value {
    return arith::ConstantOp::create(
        b, vector ? DenseElementsAttr::get(vector.clone(value.getType()), value)
                  : value);
  };
  auto real = [&](double value) {
    return constant(b.getF32FloatAttr(static_cast<float>(value)));
  };
  auto integer = [&](int32_t value) {
    return constant(b.getI32IntegerAttr(value));
  };
  auto multiplyAdd = [&](Value x, Value y, Value z) -> Value {
    auto mayFuse = arith::FastMathFlags::contract;
    return arith::AddFOp::create(b, arith::MulFOp::create(b, x, y, mayFuse), z,
                                 mayFuse);
  };
  // Beyond these bounds the result is 0 or infinite. A NaN passes.
  auto clamp = [&](Value x, arith::CmpFPredicate exceeds,
                   double bound) -> Value {
    return arith::SelectOp::create(
        b, arith::CmpFOp::create(b, exceeds, x, real(bound)), real(bound), x);
  };
  Value x = clamp(clamp(op.getOperand(), arith::CmpFPredicate::OLT, -105),
                  arith::CmpFPredicate::OGT, 89);

  // Adding this rounds to an integer, and leaves that in the lowest bits.
  constexpr float kRounder = 0x1.8p23;
  // Its few digits make the product with `n` exact.
  constexpr double kRoughLn2 = 0x1.62ep-1;
  Value rounded = multiplyAdd(x, real(std::numbers::log2e), real(kRounder));
  Value n = arith::SubFOp::create(b, rounded, real(kRounder));
  Value r = multiplyAdd(n, real(kRoughLn2 - std::numbers::ln2),
                        multiplyAdd(n, real(-kRoughLn2), x));
  Value sum = real(1.0 / 5040);
  for (double factorial : {720, 120, 24, 6, 2, 1, 1})
    sum = multiplyAdd(sum, r, real(1 / factorial));

  // In two factors, each power of 2 is a normal number.
  Value exponent = arith::SubIOp::create(
      b, arith::BitcastOp::create(b, integer(0).getType(), rounded),
      integer(std::bit_cast<int32_t>(kRounder)));
  Value half = arith::ShRSIOp::create(b, exponent, integer(1));
  for (Value part : {half, Value(arith::SubIOp::create(b, exponent, half))}) {
    Value bits = arith::ShLIOp::create(
        b, arith::AddIOp::create(b, part, integer(127)), integer(23));
    sum = arith::MulFOp::create(
        b, sum, arith::BitcastOp::create(b, op.getType(), bits));
  }
  rewriter.replaceOp(op, sum);
  return success();
}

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
    getOperation()->walk(keepSign);
    RewritePatternSet patterns(&getContext());
    patterns.add(expandExp);
    patterns.add(expandByteDivision);
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return name == math::TanhOp::getOperationName() ||
             name == math::ErfOp::getOperationName();
    });
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
