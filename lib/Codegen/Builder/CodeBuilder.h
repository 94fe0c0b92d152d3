//===- CodeBuilder.h - Kernels as C++ expressions ---------------*- C++ -*-===//
//
// Thin wrappers that build arith, scf and memory ops, so that a schedule reads
// like the algorithm that it generates.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CODEGEN_BUILDER_CODEBUILDER_H
#define TENSORDIALECT_LIB_CODEGEN_BUILDER_CODEBUILDER_H

#include "mlir/IR/Builders.h"

namespace mlir::td {

class CodeBuilder;

/// An integer of the generated code, or a vector of them. Comparisons are
/// signed; `/`, `%` and `>>` are for values that are not negative.
class Val {
public:
  Val() = default;
  Val(CodeBuilder &code, Value value) : code(&code), value(value) {}

  operator Value() const { return value; }
  Type getType() const { return value.getType(); }
  /// Of a vector.
  int64_t getLanes() const {
    return cast<VectorType>(getType()).getNumElements();
  }
  /// Of a scalar, or of each lane.
  unsigned getBits() const;
  /// A constant of the same type.
  Val like(int64_t constant) const;
  /// `scalar` itself, or for a vector, in as many lanes.
  Val like(Val scalar) const;
  /// Zero-extends or truncates.
  Val to(unsigned bits) const;
  Val popcount() const;
  /// The width, for 0.
  Val countTrailingZeros() const;
  Val countLeadingZeros() const;
  /// Compares as unsigned numbers.
  Val isBelow(Val other) const;
  /// For a condition.
  Val select(Val ifTrue, Val ifFalse) const;

#define TD_DECLARE_BINARY(name)                                                \
  Val name(Val other) const;                                                   \
  Val name(int64_t other) const { return name(like(other)); }
  TD_DECLARE_BINARY(operator+)
  TD_DECLARE_BINARY(operator-)
  TD_DECLARE_BINARY(operator*)
  TD_DECLARE_BINARY(operator/)
  TD_DECLARE_BINARY(operator%)
  TD_DECLARE_BINARY(operator&)
  TD_DECLARE_BINARY(operator|)
  TD_DECLARE_BINARY(operator^)
  TD_DECLARE_BINARY(operator<<)
  TD_DECLARE_BINARY(operator>>)
  TD_DECLARE_BINARY(operator<)
  TD_DECLARE_BINARY(operator>)
  TD_DECLARE_BINARY(equals)
  TD_DECLARE_BINARY(differs)
  TD_DECLARE_BINARY(min)
  TD_DECLARE_BINARY(max)
#undef TD_DECLARE_BINARY

private:
  CodeBuilder *code = nullptr;
  Value value;
};

using Vals = SmallVector<Val>;

/// One lane of a vector.
struct Lane {
  Val vector;
  int64_t index = 0;
};

/// A pointer of the generated code. Offsets are in bytes.
class Ptr {
public:
  Ptr() = default;
  Ptr(CodeBuilder &code, Value value) : code(&code), value(value) {}
  static Ptr fromAddress(CodeBuilder &code, Val address, unsigned space);

  operator Value() const { return value; }
  Val getAddress() const;
  Ptr operator+(Val bytes) const;
  Ptr operator+(int64_t bytes) const;

  /// An alignment of 0 stands for the size of the type.
  Val load(Type type, unsigned alignment = 0) const;
  /// Of what another block of a kernel has stored.
  Val loadVolatile(Type type) const;
  void storeVolatile(Value stored) const;
  /// Both are atomic within the device, and return the old value.
  Val fetchAndAdd(Value addend) const;
  Val compareAndSwap(Val expected, Val desired) const;
  /// Lanes that are off in `mask`, which may be null, touch no memory.
  Val loadMasked(Type type, unsigned alignment, Value mask) const;
  void store(Value stored, unsigned alignment = 0,
             bool bypassCache = false) const;

  /// A hint, which is harmless for any address.
  void prefetch() const;

private:
  CodeBuilder *code = nullptr;
  Value value;
};

class CodeBuilder : public ImplicitLocOpBuilder {
public:
  explicit CodeBuilder(Location loc)
      : ImplicitLocOpBuilder(loc, loc.getContext()) {}
  CodeBuilder(const CodeBuilder &) = delete;
  CodeBuilder &operator=(const CodeBuilder &) = delete;

  Val wrap(Value value) { return {*this, value}; }
  Val constant(Type type, int64_t value);
  Val i32(int64_t value) { return constant(getI32Type(), value); }
  Val i64(int64_t value) { return constant(getI64Type(), value); }
  Val fromIndex(Value index);
  Value toIndex(Val number);

  void when(Val condition, function_ref<void()> then,
            function_ref<void()> otherwise = nullptr);
  Val choose(Val condition, function_ref<Val()> then,
             function_ref<Val()> otherwise);
  Vals chooseAll(Val condition, function_ref<Vals()> then,
                 function_ref<Vals()> otherwise);
  void loop(Val begin, Val end, int64_t step, function_ref<void(Val)> body);
  /// `body` maps the index and the carried values to the next ones.
  Vals loop(Val begin, Val end, int64_t step, ArrayRef<Val> initial,
            function_ref<Vals(Val, Vals)> body) {
    return loop(begin, end, begin.like(step), initial, body);
  }
  Vals loop(Val begin, Val end, Val step, ArrayRef<Val> initial,
            function_ref<Vals(Val, Vals)> body);
  Vals loopWhile(ArrayRef<Val> initial, function_ref<Val(Vals)> condition,
                 function_ref<Vals(Vals)> body);

  /// `lanes` integers of `bytes` each.
  VectorType getLanesType(int64_t lanes, int64_t bytes) {
    return VectorType::get(lanes, getIntegerType(8 * bytes));
  }
  Val pack(ArrayRef<Val> lanes);
  Val splat(Value scalar, int64_t lanes);
  /// The vector 0, 1, 2, ... of `i64`.
  Val iota(int64_t lanes);
  /// Whether a condition holds, or any lane of a vector of them.
  Val isAny(Val condition);
  Val lane(Val vector, int64_t index);
  /// Picks lanes from `a` followed by `b`.
  Val shuffle(Val a, Val b, ArrayRef<int64_t> picks);
  /// The same from any vectors of one element type.
  Val pick(ArrayRef<Lane> lanes);
  /// Past its end, the last lane is repeated.
  Val slice(Val vector, int64_t first, int64_t count);
  Val concatenate(ArrayRef<Val> vectors);
  Val reverse(Val vector);
  Val bitcast(Val value, Type type);
  /// Transposes squares of `rows.size()` lanes, which lie side by side if the
  /// vectors are longer than that.
  Vals transpose(Vals rows);

private:
  Vals wrapAll(ValueRange values);
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_BUILDER_CODEBUILDER_H
