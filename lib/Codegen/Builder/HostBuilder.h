//===- HostBuilder.h - The code around kernels ------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_BUILDER_HOSTBUILDER_H
#define TENSORDIALECT_LIB_CODEGEN_BUILDER_HOSTBUILDER_H

#include "Codegen/Builder/CodeBuilder.h"
#include "TensorDialect/ABI/Exports.h"
#include "TensorDialect/ABI/Workspace.h"
#include "TensorDialect/Kernel/Buffers.h"
#include "TensorDialect/Symbolic/ExprEmitter.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::td {

using runtime::Export;

using runtime::kAllocationAlignment;

/// A memref, in symbols.
struct Buffer {
  SymbolicLayout layout;
  int64_t elementBytes = 0;
  bool isComplex = false;
  /// The address that the layout counts from.
  Expr base;
  bool isAllocation = false;

  Expr getAddress() const { return base + layout.offset * elementBytes; }
  /// Of any element. A complex number is only as aligned as its parts.
  int64_t getAlignment() const {
    return isComplex && !isAllocation ? elementBytes / 2 : elementBytes;
  }
  /// Whether the element at `offset` from the first one is aligned to `bytes`.
  Expr isAligned(int64_t bytes, Expr offset = 0) const {
    return isMultipleOf(
        (isAllocation && bytes <= kAllocationAlignment ? Expr(0) : base) +
            (layout.offset + offset) * elementBytes,
        bytes);
  }
};

/// The code around the kernels of one op. It computes all that is the same for
/// every thread.
class HostBuilder : public CodeBuilder {
public:
  HostBuilder(Operation *op, SymbolTableCollection &symbols);
  virtual ~HostBuilder() = default;

  Buffer getBuffer(Value memref);
  Exprs getSizes(Value memref);
  Val get(Expr expr) { return fromIndex(exprs.emit(expr)); }
  Val test(Expr condition) { return wrap(exprs.emitCondition(condition)); }
  Expr import(OpFoldResult index);

  /// A view of the buffer `root`, whose offset counts from its aligned pointer.
  Value createView(Value root, const SymbolicLayout &layout);
  /// Scratch space of `count` integers, which the caller frees.
  virtual Value allocate(Expr count, unsigned bits);
  /// Of the module around the host code.
  SymbolTable &getSymbolTable();
  /// Calls a function of the runtime.
  Value call(Export callee, ArrayRef<Value> arguments, Type result = {});

  SymbolTableCollection &symbols;

private:
  ExprContext context;
  ExprEmitter exprs;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_BUILDER_HOSTBUILDER_H
