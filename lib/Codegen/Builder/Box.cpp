//===- Box.cpp - Boxes that overlap ---------------------------------------===//

#include "Codegen/Builder/Box.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::td;

Box Box::get(CodeBuilder &code, function_ref<Value(int64_t)> load) {
  Box box;
  for (int64_t number : llvm::seq(kArea))
    box.parts[number] = load(number);
  Value width = arith::SubFOp::create(code, box.parts[2], box.parts[0]),
        height = arith::SubFOp::create(code, box.parts[3], box.parts[1]);
  box.parts[kArea] = arith::MulFOp::create(code, width, height);
  return box;
}

/// A NaN among the coordinates is one in the area too, so no maximum needs to
/// keep it, and each is one instruction.
Val Box::overlaps(CodeBuilder &code, const Box &other, Value threshold) const {
  auto isLess = [&](Value a, Value b) {
    return code.wrap(
        arith::CmpFOp::create(code, arith::CmpFPredicate::OLT, a, b));
  };
  auto larger = [&](Value a, Value b) -> Value {
    return arith::SelectOp::create(code, isLess(a, b), b, a);
  };
  Value zero =
      arith::ConstantOp::create(code, code.getZeroAttr(threshold.getType()));
  auto intersect = [&](int64_t axis) {
    Value low = larger(parts[axis], other.parts[axis]), own = parts[axis + 2],
          others = other.parts[axis + 2];
    Value high =
        arith::SelectOp::create(code, isLess(others, own), others, own);
    return larger(zero, arith::SubFOp::create(code, high, low));
  };
  Value width = intersect(0), height = intersect(1);
  Value common = arith::MulFOp::create(code, width, height);
  Value both = arith::AddFOp::create(code, parts[kArea], other.parts[kArea]);
  return isLess(threshold,
                arith::DivFOp::create(
                    code, common, arith::SubFOp::create(code, both, common)));
}
