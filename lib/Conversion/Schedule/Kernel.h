//===- Kernel.h - Code that the host hands its values to --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_SCHEDULE_KERNEL_H
#define TENSORDIALECT_LIB_CONVERSION_SCHEDULE_KERNEL_H

#include "Conversion/Schedule/Code.h"
#include "TensorDialect/Dialect/Symbolic/ExprEmitter.h"
#include "TensorDialect/Runtime/Exports.h"
#include "TensorDialect/Runtime/Workspace.h"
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

/// The allocation, or the argument, that `memref` is a view of.
Value getRootBuffer(Value memref);
/// The ops that do more with `root`, or a view of it, than describe or free it.
SmallVector<Operation *> getAccesses(Value root);

/// The code around the kernels of one op. It computes all that is the same for
/// every thread.
class Host : public Code {
public:
  Host(Operation *op, SymbolTableCollection &symbols);

  Buffer getBuffer(Value memref);
  Exprs getSizes(Value memref);
  Int get(Expr expr) { return fromIndex(exprs.emit(expr)); }
  Int test(Expr condition) { return wrap(exprs.emitCondition(condition)); }
  Expr import(OpFoldResult index);

  /// Scratch space of `count` integers, which the caller frees.
  Value allocate(Expr count, unsigned bits);
  /// Of the module around the host code.
  SymbolTable &getSymbolTable();
  /// Calls a function of the runtime.
  Value call(Export callee, ArrayRef<Value> arguments, Type result = {});

  SymbolTableCollection &symbols;

private:
  ExprContext context;
  ExprEmitter exprs;
};

/// The width of the indices that count up to `count`.
struct IndexWidth {
  unsigned bits;
  /// When that is wide enough.
  Expr suffices;

  /// 32 bits, unless it is certain that they are too few.
  static IndexWidth get(Expr count);
};

/// A GPU kernel or a CPU task under construction. Whatever it needs from the
/// host becomes one of its parameters.
class Kernel : public Code {
public:
  Kernel(Host &host, unsigned addressSpace)
      : Code(host.getLoc()), host(host), addressSpace(addressSpace) {}
  virtual ~Kernel() = default;

  /// An integer that the host has computed.
  Int capture(Int hostValue);
  Int get(Expr expr, unsigned bits = 64);
  Int test(Expr condition);
  Ptr toPointer(Int address) {
    return Ptr::fromAddress(*this, address, addressSpace);
  }
  /// The first element of `buffer`.
  Ptr getPointer(const Buffer &buffer);
  Ptr getElement(const Buffer &buffer, ArrayRef<Int> indices) {
    Ptr first = getPointer(buffer);
    return first +
           linearize(indices, buffer.layout.strides, buffer.elementBytes);
  }

  /// For reading `memref`, which the host has allocated.
  Ptr getPointer(Value memref) { return getPointer(host.getBuffer(memref)); }

  /// `number / divisor`, for `0 <= number` and `0 < divisor`, both below 2^31
  /// if `number` has 32 bits.
  Int divide(Int number, Expr divisor);
  /// The coordinates of the element at `index` in row-major order, which have
  /// its width. They are found in 32 bits wherever `extents` allow. Both take
  /// vectors too.
  Ints delinearize(Int index, ArrayRef<Expr> extents);
  /// The sum of `coordinates[d] * strides[d] * scale`, in 64 bits.
  Int linearize(ArrayRef<Int> coordinates, ArrayRef<Expr> strides,
                int64_t scale);

  /// What a load of one element may assume.
  virtual int64_t getLoadAlignment(const Buffer &buffer) const {
    return buffer.getAlignment();
  }
  /// Neighbours in `buffer`, at any alignment. `mask` may be null.
  virtual Int loadConsecutive(Ptr first, int64_t lanes, const Buffer &buffer,
                              Value mask) = 0;
  virtual void storeConsecutive(Ptr first, Int values, const Buffer &buffer,
                                Value mask) = 0;
  /// Adds `value` to what is at `place`, which other points of the kernel may
  /// do too. A vector is for neighbours.
  virtual void accumulate(Ptr place, Value value, const Buffer &buffer,
                          Value mask) = 0;

  /// The runtime's `Workspace`.
  Ptr getWorkspace();
  /// Orders this thread's accesses for the host too.
  void fenceForHost();
  /// Has the runtime report `message`, with `values` for its `{}`. Of the
  /// threads that get here, the first is heard.
  void fail(Location loc, StringRef message, ArrayRef<Int> values);
  bool canFail() const { return !messages.empty(); }

  Host &host;

protected:
  /// Returns a value that is available throughout the kernel.
  virtual Value addParameter(Value hostValue) = 0;

private:
  Int getHostValue(Expr expr);

  unsigned addressSpace;
  DenseMap<Value, Value> parameters;
  std::optional<Int> workspace;
  /// The address of each, on the host.
  llvm::StringMap<Int> messages;
  DenseMap<const Polynomial *, Int> hostValues;
  /// The multiplier and the shift for each divisor, on the host.
  DenseMap<const Polynomial *, std::pair<Int, Int>> reciprocals;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_SCHEDULE_KERNEL_H
