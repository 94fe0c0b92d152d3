//===- WidenFloats.cpp - 16-bit floats are computed in f32 ----------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::td {
#define GEN_PASS_DEF_WIDENFLOATSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;

static void widen(Operation *op) {
  bool isMath = isa_and_present<math::MathDialect>(op->getDialect());
  if (!isMath &&
      (!isa_and_present<arith::ArithDialect>(op->getDialect()) ||
       isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp>(op)))
    return;
  // LLVM does arithmetic on f16 itself, but the C library has no such
  // functions.
  auto isNarrow = [&](Value value) {
    Type element = getElementTypeOrSelf(value);
    return element.isBF16() || (isMath && element.isF16());
  };
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto getWide = [&](Value value) -> Type {
    auto vector = dyn_cast<VectorType>(value.getType());
    return vector ? Type(vector.clone(b.getF32Type())) : b.getF32Type();
  };
  // Upstream expands the conversions between bf16 and f32, and no others.
  auto isF32 = [](Type type) { return getElementTypeOrSelf(type).isF32(); };
  if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
      (isF32(op->getOperand(0).getType()) || isF32(op->getResult(0).getType())))
    return;

  for (OpOperand &use : op->getOpOperands())
    if (isNarrow(use.get()))
      use.set(arith::ExtFOp::create(b, getWide(use.get()), use.get()));
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    if (!isNarrow(result))
      continue;
    Type narrow = result.getType();
    result.setType(getWide(result));
    auto rounded = arith::TruncFOp::create(b, narrow, result);
    result.replaceAllUsesExcept(rounded, rounded);
  }
}

namespace {
struct WidenFloats : td::impl::WidenFloatsPassBase<WidenFloats> {
  void runOnOperation() override { getOperation()->walk(widen); }
};
} // namespace
