//===- Attributes.h - Facts on upstream's ops on buffers --------*- C++ -*-===//

#ifndef TENSORDIALECT_KERNEL_ATTRIBUTES_H
#define TENSORDIALECT_KERNEL_ATTRIBUTES_H

#include "TensorDialect/ABI/Types.h"
#include "mlir/IR/Operation.h"

namespace mlir::td {

/// On a load or a store whose indices are known to be within its memref.
inline constexpr StringLiteral kInBounds = "abi.in_bounds";
/// On the branch that finds the row of a `td.repeat_interleave`: it searches
/// the ends of the rows for a place.
inline constexpr StringLiteral kRepeat = "abi.repeat";
/// On an allocation that holds a result: the result's number, and then each of
/// its sizes, or -1 minus the dimension of the allocation that has that size.
inline constexpr StringLiteral kResult = "abi.result";
/// On an argument that the function writes, and as a list on its entry point.
/// The runtime checks that it overlaps no other, nor itself.
inline constexpr StringLiteral kUpdated = "abi.updated";
/// On a `gpu.alloc`: the constant global that it is a copy of.
inline constexpr StringLiteral kConstant = "abi.constant";
/// On a `cf.assert`: the `i32` that `tdErrorCode` gives if it fails.
inline constexpr StringLiteral kErrorCode = "abi.code";

inline int32_t getErrorCode(Operation *assertion) {
  auto code = assertion->getAttrOfType<IntegerAttr>(kErrorCode);
  return code ? static_cast<int32_t>(code.getValue().getLimitedValue(INT32_MAX))
              : TD_ERROR_CHECK;
}

} // namespace mlir::td

#endif // TENSORDIALECT_KERNEL_ATTRIBUTES_H
