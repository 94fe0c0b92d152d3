//===- TDOps.h - The td dialect, its attributes and its ops -----*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_IR_TDOPS_H
#define TENSORDIALECT_DIALECT_IR_TDOPS_H

#include "TensorDialect/Symbolic/Checks.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::td {

inline constexpr int64_t kMaxRank = 32;

/// The bytes that one element takes in memory, or 0 for an unsupported type.
/// An `i1` takes a byte.
int64_t getElementBytes(Type elementType);
bool isSupportedTensor(Type type);

struct OpShape;

/// Where the result of an op can be computed.
enum class FusionKind : uint8_t {
  /// Element by element, wherever a consumer needs it.
  Map,
  /// Element by element, but its code is too large to put into a consumer.
  StoredMap,
  /// In the order of one dimension, and so only within pointwise consumers.
  Scan,
  /// By a kernel of its own, which other counts can share.
  Count,
  /// By kernels of its own, which can still compute its operands.
  Root,
};

/// Which elements of an operand the elements of a result need.
enum class Access : uint8_t {
  /// Each the one at its own place.
  SamePlace,
  /// Each another one.
  Once,
  /// Several may need the same.
  Repeated,
};

} // namespace mlir::td

#include "TensorDialect/Dialect/IR/TDDialect.h.inc"
#include "TensorDialect/Dialect/IR/TDEnums.h.inc"
#include "TensorDialect/Dialect/IR/TDInterfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "TensorDialect/Dialect/IR/TDAttrs.h.inc"

#define GET_OP_CLASSES
#include "TensorDialect/Dialect/IR/TDOps.h.inc"

namespace mlir::td {

/// An op's shape function, applied.
struct OpShape {
  Exprs source;
  Exprs params;
  /// Of the first result, as its type refines them.
  Exprs sizes;
  Checks checks;

  /// `importIndex` says what an `index` operand stands for.
  static OpShape get(MoveOp op, ExprContext &context, Exprs source,
                     function_ref<Expr(Value)> importIndex);
  /// From the op's own attributes and types, and nothing around it.
  static OpShape get(MoveOp op, ExprContext &context);
};

/// From the op's own attributes and types, and nothing around it.
Exprs deriveOwnSizes(IndexingOp op, ExprContext &context, Checks &checks);

/// Whether `op` is a `td.nonzero` or a `td.masked_select`, whose first size is
/// a count.
inline bool hasCountedRows(Operation *op) {
  return isa<NonzeroOp, MaskedSelectOp>(op);
}
/// The mask of such an op.
inline OpOperand &getMaskOperand(Operation *op) {
  return op->getOpOperands().back();
}
/// The `td.count` that such an op takes its rows from, or null.
CountOp getCountOp(Operation *op);
/// Its number of rows, for a mask of `maskSizes`.
Expr getRowCount(Operation *op, const Exprs &maskSizes, ExprContext &context);

/// The sizes of both, broadcast together.
Exprs broadcastSizes(const Exprs &a, const Exprs &b, Checks &checks);

/// The shape in which a gather reads a tensor, or a scatter writes it.
struct IndexedShape {
  Exprs sizes;
  /// The dimensions that come from the index tensors.
  size_t firstIndexed = 0, numIndexed = 0;
  /// For each of the others, the tensor's dimension.
  SmallVector<size_t> plainDims;

  static IndexedShape get(const Exprs &tensor, ArrayRef<Exprs> indices,
                          ArrayRef<int64_t> dims, Checks &checks);
  bool isIndexed(size_t dim) const { return dim - firstIndexed < numIndexed; }
};

/// The type in which numbers of `type` are summed; null if they cannot be.
Type getSumType(Type type);

/// The constant that stands for `number` in an op's list. The lowest integer
/// marks an operand there, so the next one takes its place: no op can tell the
/// two apart.
inline int64_t asStaticParam(int64_t number) {
  return std::max(number, -kMaxInt);
}

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_IR_TDOPS_H
