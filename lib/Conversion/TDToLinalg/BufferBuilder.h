//===- BufferBuilder.h - Views, copies and selections on memrefs *- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_BUFFERBUILDER_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_BUFFERBUILDER_H

#include "TensorDialect/Dialect/Symbolic/ExprEmitter.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::td {

/// Builds the upstream ops that td ops consist of. A `storage` is any memref of
/// an allocation: layouts count from the allocation's start.
class BufferBuilder : public ImplicitLocOpBuilder {
public:
  BufferBuilder(Location loc, ExprEmitter::LeafFn emitLeaf)
      : ImplicitLocOpBuilder(loc, loc.getContext()),
        exprs(*this, std::move(emitLeaf)) {}

  Value view(Value storage, const SymbolicLayout &layout);
  Value allocate(Type elementType, const SymbolicLayout &layout);
  /// The two layouts have the same sizes.
  void copy(Value from, const SymbolicLayout &source, Value to,
            const SymbolicLayout &target);
  void fill(Value buffer, int64_t value);

  /// A `memref<i64>` that holds 0.
  Value createCounter();

  ExprEmitter exprs;
};

/// One step of a selection, which has counted `before` elements so far; returns
/// the new count. If `element` is not zero, its `coordinates`, if there are
/// any, go to the next of `rows`. With a `capacity`, later rows are dropped.
Value emitSelectionStep(ImplicitLocOpBuilder &b, Value element, Value before,
                        ValueRange coordinates, Value rows, Value capacity);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_BUFFERBUILDER_H
