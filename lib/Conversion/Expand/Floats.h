//===- Floats.h - Floats, and vectors of them, by their bits ----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_EXPAND_FLOATS_H
#define TENSORDIALECT_LIB_CONVERSION_EXPAND_FLOATS_H

#include "Codegen/Loops/Payload.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::td {

/// Whether `op` is of `arith` or `math`, on numbers that a tensor could hold or
/// on vectors of them.
inline bool computesOnNumbers(Operation *op) {
  auto isNumber = [](Type type) {
    return !isa<TensorType, BaseMemRefType>(type) &&
           getElementBytes(getElementTypeOrSelf(type)) != 0;
  };
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         llvm::all_of(op->getOperandTypes(), isNumber) &&
         llvm::all_of(op->getResultTypes(), isNumber);
}

inline bool isInGpuKernel(Operation *op) {
  return op->getParentOfType<gpu::GPUModuleOp>() != nullptr;
}

inline const llvm::fltSemantics &getFormat(Type type) {
  return cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics();
}

inline Value createFloat(CodeBuilder &code, Type type, const APFloat &value) {
  TypedAttr number = code.getFloatAttr(getElementTypeOrSelf(type), value);
  if (auto vector = dyn_cast<VectorType>(type))
    number = DenseElementsAttr::get(vector, number);
  return arith::ConstantOp::create(code, number);
}

inline Val compare(CodeBuilder &code, arith::CmpFPredicate relation, Value a,
                   Value b) {
  return code.wrap(arith::CmpFOp::create(code, relation, a, b));
}

/// Between `f32` and any 8-bit format, as `APFloat` converts.
Value extendFloat8(CodeBuilder &code, Value narrow);
Value truncateToFloat8(CodeBuilder &code, Value wide, Type element);
/// The same to `f8E4M3FN` or `f8E5M2`, by an instruction of sm_90.
Value truncateToFloat8OnChip(CodeBuilder &code, Value wide, Type element);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_EXPAND_FLOATS_H
