//===- BufferBuilder.h - Views, copies and checks on memrefs ----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_BUFFERBUILDER_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_BUFFERBUILDER_H

#include "TensorDialect/Kernel/KernelOps.h"
#include "TensorDialect/Symbolic/Checks.h"
#include "TensorDialect/Symbolic/ExprEmitter.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::td {

/// Elements in an allocation. `storage` is any memref of it, and the layout
/// counts from its start.
struct Strided {
  Value storage;
  SymbolicLayout layout;
};

/// Builds the ops on buffers that td ops consist of.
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
  /// Row-major storage that holds `value` everywhere.
  Strided allocateFilled(const Exprs &sizes, TypedAttr value);

  /// Tests `check` on the host, for `op`.
  tdk::CheckOp require(Operation *op, const Check &check);

  ExprEmitter exprs;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_BUFFERBUILDER_H
