//===- KernelBuilder.h - What GPU and CPU kernels share ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_BUILDER_KERNELBUILDER_H
#define TENSORDIALECT_LIB_CODEGEN_BUILDER_KERNELBUILDER_H

#include "Codegen/Builder/HostBuilder.h"
#include "TensorDialect/Kernel/KernelOps.h"

namespace mlir::td {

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
class KernelBuilder : public CodeBuilder {
public:
  KernelBuilder(HostBuilder &host, unsigned addressSpace)
      : CodeBuilder(host.getLoc()), host(host), addressSpace(addressSpace) {}
  virtual ~KernelBuilder() = default;

  /// An integer that the host has computed.
  Val capture(Val hostValue);
  Val get(Expr expr, unsigned bits = 64);
  Val test(Expr condition);
  Ptr toPointer(Val address) {
    return Ptr::fromAddress(*this, address, addressSpace);
  }
  /// The first element of `buffer`.
  Ptr getPointer(const Buffer &buffer);
  Ptr getElement(const Buffer &buffer, ArrayRef<Val> indices) {
    Ptr first = getPointer(buffer);
    return first +
           linearize(indices, buffer.layout.strides, buffer.elementBytes);
  }

  /// For reading `memref`, which the host has allocated.
  Ptr getPointer(Value memref) { return getPointer(host.getBuffer(memref)); }

  /// `number / divisor`, for `0 <= number` and `0 < divisor`, both below 2^31
  /// if `number` has 32 bits.
  Val divide(Val number, Expr divisor);
  /// The coordinates of the element at `index` in row-major order, which have
  /// its width. They are found in 32 bits wherever `extents` allow. Both take
  /// vectors too.
  Vals delinearize(Val index, ArrayRef<Expr> extents);
  /// The sum of `coordinates[d] * strides[d] * scale`, in 64 bits.
  Val linearize(ArrayRef<Val> coordinates, ArrayRef<Expr> strides,
                int64_t scale);

  /// What a load of one element may assume.
  virtual int64_t getLoadAlignment(const Buffer &buffer) const {
    return buffer.getAlignment();
  }
  /// The vectors of what `body` gives for each lane of the `vectors`.
  virtual Vals mapLanes(ArrayRef<Val> vectors, int64_t lanes,
                        function_ref<Vals(Vals)> body);
  /// How many steps ahead a loop should prefetch what it gathers; or 0.
  virtual int64_t getPrefetchSteps() const { return 0; }
  /// Neighbours in `buffer`, at any alignment. `mask` may be null.
  virtual Val loadConsecutive(Ptr first, int64_t lanes, const Buffer &buffer,
                              Value mask) = 0;
  virtual void storeConsecutive(Ptr first, Val values, const Buffer &buffer,
                                Value mask) = 0;
  /// Combines `value` with what is at `place`, which other points of the kernel
  /// may do too. A vector is for neighbours.
  virtual void accumulate(arith::AtomicRMWKind kind, Ptr place, Value value,
                          Value mask) = 0;

  /// Keeps LLVM from joining the `accesses` with each other, or with those of
  /// another branch. They would lose their width, alignment or hints.
  void keepApart(function_ref<void()> accesses);

  /// The runtime's `Workspace`.
  Ptr getWorkspace();
  /// Orders this thread's accesses for the host too.
  void fenceForHost();
  /// Has the runtime report `check`, whose values in this kernel are `values`.
  /// Of the threads that get here, the first is heard.
  void fail(tdk::CheckOp check, ValueRange values);
  bool canFail() const { return !messages.empty(); }

  HostBuilder &host;

protected:
  /// An instruction that LLVM cannot see through, and that is none in the end.
  Value emitEmptyAssembly(ValueRange operands, StringRef constraints,
                          Type result = {});
  /// Returns a value that is available throughout the kernel.
  virtual Value addParameter(Value hostValue) = 0;

private:
  Val getHostValue(Expr expr);

  unsigned addressSpace;
  DenseMap<Value, Value> parameters;
  std::optional<Val> workspace;
  /// The address of each, on the host.
  llvm::StringMap<Val> messages;
  DenseMap<const Polynomial *, Val> hostValues;
  /// The multiplier and the shift for each divisor, on the host.
  DenseMap<const Polynomial *, std::pair<Val, Val>> reciprocals;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_BUILDER_KERNELBUILDER_H
