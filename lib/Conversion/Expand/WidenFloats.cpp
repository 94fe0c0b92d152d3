//===- WidenFloats.cpp - Narrow floats are computed in f32 ----------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Conversion/Expand/Floats.h"
#include "TensorDialect/Target/Target.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::td {
#define GEN_PASS_DEF_WIDENFLOATSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using td::withElement;

static bool isFloat8(Type type) {
  auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return real && real.getWidth() == 8;
}

/// Whether the target of `op` has no arithmetic on `type`.
static bool isEmulated(Type type, Operation *op) {
  return isFloat8(type) ||
         (getElementTypeOrSelf(type).isBF16() && !td::isInGpuKernel(op));
}

/// The operand as an `f64`, rounded to odd where that cannot hold it.
static Value toDouble(td::CodeBuilder &code, Operation *conversion) {
  Value number = conversion->getOperand(0);
  if (isa<arith::TruncFOp>(conversion))
    return number;
  bool isSigned = isa<arith::SIToFPOp>(conversion);
  td::Val bits = code.wrap(number);
  if (getElementTypeOrSelf(number).isInteger(64)) {
    td::Val top = bits >> 53;
    td::Val isExact = isSigned ? ((top + 1) & 0x7fe).equals(0) : top.equals(0);
    bits = isExact.select(bits, (bits | ((bits & 0x7ff) + 0x7ff)) & -0x800);
  }
  Type wide = withElement(number.getType(), code.getF64Type());
  if (isSigned)
    return arith::SIToFPOp::create(code, wide, bits);
  return arith::UIToFPOp::create(code, wide, bits);
}

/// Two roundings to nearest are not one. With the first to odd, they are.
static void roundThroughOdd(Operation *conversion) {
  td::CodeBuilder code(conversion->getLoc());
  code.setInsertionPoint(conversion);
  Value exact = toDouble(code, conversion);
  Value near = arith::TruncFOp::create(
      code, withElement(exact.getType(), code.getF32Type()), exact);
  Value back = arith::ExtFOp::create(code, exact.getType(), near);
  auto magnitude = [&](Value number) {
    return td::toRaw(code, number) & td::kMaxInt;
  };
  td::Val bits = td::toRaw(code, near);
  td::Val odd = (magnitude(back) > magnitude(exact)).select(bits - 1, bits) | 1;
  td::Val differs = code.wrap(
      arith::CmpFOp::create(code, arith::CmpFPredicate::ONE, back, exact));
  conversion->replaceAllUsesWith(arith::TruncFOp::create(
      code, conversion->getResult(0).getType(),
      td::fromRaw(code, differs.select(odd, bits), code.getF32Type())));
  conversion->erase();
}

static bool wouldRoundTwice(Operation *op) {
  if (!isa<arith::TruncFOp, arith::SIToFPOp, arith::UIToFPOp>(op))
    return false;
  Type from = getElementTypeOrSelf(op->getOperand(0));
  return isEmulated(op->getResult(0).getType(), op) &&
         (from.isF64() || from.isInteger(32) || from.isInteger(64));
}

static void widen(Operation *op) {
  if (!td::computesOnNumbers(op) ||
      isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp>(op))
    return;
  if (wouldRoundTwice(op))
    return roundThroughOdd(op);
  // LLVM does arithmetic on f16 itself, but the libraries have no such
  // functions.
  auto isNarrow = [&](Value value) {
    Type element = getElementTypeOrSelf(value);
    return isEmulated(element, op) ||
           (isa<math::MathDialect>(op->getDialect()) &&
            (element.isF16() || element.isBF16()));
  };
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto getWide = [&](Value value) {
    return withElement(value.getType(), b.getF32Type());
  };
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    // The conversions to and from f32 are expanded, and no others.
    Value from = op->getOperand(0), to = op->getResult(0);
    Type wide = getWide(from);
    if ((!isNarrow(from) && !isNarrow(to)) || from.getType() == wide ||
        to.getType() == wide)
      return;
    Value between = arith::ExtFOp::create(b, wide, from);
    to.replaceAllUsesWith(
        getElementTypeOrSelf(to).isF64()
            ? Value(arith::ExtFOp::create(b, to.getType(), between))
            : arith::TruncFOp::create(b, to.getType(), between));
    return op->erase();
  }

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

/// Rounds within 32 bits, where the next op wants the value again.
static void expandRounding(arith::TruncFOp op) {
  Value wide = op.getIn();
  if (!getElementTypeOrSelf(op).isBF16() ||
      !getElementTypeOrSelf(wide).isF32() || !td::computesOnNumbers(op) ||
      td::isInGpuKernel(op) || op.getRoundingmode())
    return;
  td::CodeBuilder code(op.getLoc());
  code.setInsertionPoint(op);
  td::Val bits = td::toRaw(code, wide),
          rounded = bits + 0x7fff + ((bits >> 16) & 1);
  // A NaN from arithmetic on bf16 has no low bits that could carry.
  auto wasNarrow = [](Value value) {
    auto widened = value.getDefiningOp<arith::ExtFOp>();
    return widened && getElementTypeOrSelf(widened.getIn()).isBF16();
  };
  Operation *source = wide.getDefiningOp();
  if (isa_and_present<math::AbsFOp, arith::NegFOp>(source) &&
      wasNarrow(source->getOperand(0)))
    rounded = bits;
  else if (!isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                            arith::DivFOp>(source) ||
           !llvm::all_of(source->getOperands(), wasNarrow))
    rounded = code.wrap(arith::CmpFOp::create(code, arith::CmpFPredicate::UNO,
                                              wide, wide))
                  .select(bits.like(0x7fc00000), rounded);

  for (Operation *user : llvm::make_early_inc_range(op->getUsers()))
    if (isa<arith::ExtFOp>(user) &&
        user->getResult(0).getType() == wide.getType())
      user->getResult(0).replaceAllUsesWith(
          td::fromRaw(code, rounded & -0x10000, code.getF32Type()));
  op.replaceAllUsesWith(
      td::fromRaw(code, (rounded >> 16).to(16), code.getBF16Type()));
  op.erase();
}

/// LLVM would widen a bf16 that leaves a branch, and round it again.
static void yieldBits(scf::IfOp op) {
  td::CodeBuilder code(op.getLoc());
  for (OpResult result : op.getResults()) {
    if (!result.getType().isBF16() || td::isInGpuKernel(op))
      continue;
    for (scf::YieldOp exit : {op.thenYield(), op.elseYield()}) {
      code.setInsertionPoint(exit);
      OpOperand &use = exit->getOpOperand(result.getResultNumber());
      use.set(td::toRaw(code, use.get()));
    }
    code.setInsertionPointAfter(op);
    result.setType(code.getI16Type());
    auto number = arith::BitcastOp::create(code, code.getBF16Type(), result);
    result.replaceAllUsesExcept(number, number);
  }
}

static void expandFloat8(Operation *op, bool hasInstructions) {
  if (!td::computesOnNumbers(op) || op->getNumResults() != 1)
    return;
  td::CodeBuilder code(op->getLoc());
  code.setInsertionPoint(op);
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  if (isa<arith::ExtFOp>(op) && isFloat8(op->getOperand(0).getType()))
    result.replaceAllUsesWith(td::extendFloat8(code, op->getOperand(0)));
  else if (isa<arith::TruncFOp>(op) && hasInstructions &&
           td::isInGpuKernel(op) &&
           isa<Float8E4M3FNType, Float8E5M2Type>(element))
    result.replaceAllUsesWith(
        td::truncateToFloat8OnChip(code, op->getOperand(0), element));
  else if (isa<arith::TruncFOp>(op) && isFloat8(element))
    result.replaceAllUsesWith(
        td::truncateToFloat8(code, op->getOperand(0), element));
  else
    return;
  op->erase();
}

namespace {
struct WidenFloats : td::impl::WidenFloatsPassBase<WidenFloats> {
  using Base::Base;

  void runOnOperation() override {
    getOperation()->walk(widen);
    // On sm_89 they would need a later version of PTX than all else does.
    std::optional<td::GpuTarget> target = td::GpuTarget::lookup(chip);
    bool hasInstructions = target && target->capability >= 90;
    getOperation()->walk(
        [&](Operation *op) { expandFloat8(op, hasInstructions); });
    // Backwards, each op still sees how its operands were made.
    getOperation()->walk<WalkOrder::PostOrder, ReverseIterator>(expandRounding);
    getOperation()->walk(yieldBits);
  }
};
} // namespace
