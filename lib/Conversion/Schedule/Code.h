//===- Code.h - Writing kernels as C++ expressions --------------*- C++ -*-===//
//
// Thin wrappers that build arith, scf and memory ops, so that a schedule reads
// like the algorithm that it generates.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CONVERSION_SCHEDULE_CODE_H
#define TENSORDIALECT_LIB_CONVERSION_SCHEDULE_CODE_H

#include "mlir/IR/Builders.h"

namespace mlir::td {

class Code;

/// An integer of the generated code, or a vector of them. Comparisons are
/// signed; `/`, `%` and `>>` are for values that are not negative.
class Int {
public:
  Int() = default;
  Int(Code &code, Value value) : code(&code), value(value) {}

  operator Value() const { return value; }
  Type getType() const { return value.getType(); }
  /// Of a vector.
  int64_t getLanes() const {
    return cast<VectorType>(getType()).getNumElements();
  }
  /// Of a scalar, or of each lane.
  unsigned getBits() const;
  /// A constant of the same type.
  Int like(int64_t constant) const;
  /// `scalar` itself, or for a vector, in as many lanes.
  Int like(Int scalar) const;
  /// Zero-extends or truncates.
  Int to(unsigned bits) const;
  Int popcount() const;
  /// The width, for 0.
  Int countTrailingZeros() const;
  Int countLeadingZeros() const;
  /// For a condition.
  Int select(Int ifTrue, Int ifFalse) const;

#define TD_DECLARE_BINARY(name)                                                \
  Int name(Int other) const;                                                   \
  Int name(int64_t other) const { return name(like(other)); }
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
  Code *code = nullptr;
  Value value;
};

using Ints = SmallVector<Int>;

/// One lane of a vector.
struct Lane {
  Int vector;
  int64_t index = 0;
};

/// A pointer of the generated code. Offsets are in bytes.
class Ptr {
public:
  Ptr() = default;
  Ptr(Code &code, Value value) : code(&code), value(value) {}
  static Ptr fromAddress(Code &code, Int address, unsigned space);

  operator Value() const { return value; }
  Int getAddress() const;
  Ptr operator+(Int bytes) const;
  Ptr operator+(int64_t bytes) const;

  /// An alignment of 0 stands for the size of the type.
  Int load(Type type, unsigned alignment = 0) const;
  /// Of what another block of a kernel has stored.
  Int loadVolatile(Type type) const;
  void storeVolatile(Value stored) const;
  /// Both are atomic within the device, and return the old value.
  Int fetchAndAdd(Value addend) const;
  Int compareAndSwap(Int expected, Int desired) const;
  /// Lanes that are off in `mask`, which may be null, touch no memory.
  Int loadMasked(Type type, unsigned alignment, Value mask) const;
  void store(Value stored, unsigned alignment = 0,
             bool bypassCache = false) const;

  /// A hint, which is harmless for any address.
  void prefetch() const;

private:
  Code *code = nullptr;
  Value value;
};

class Code : public ImplicitLocOpBuilder {
public:
  explicit Code(Location loc) : ImplicitLocOpBuilder(loc, loc.getContext()) {}
  Code(const Code &) = delete;
  Code &operator=(const Code &) = delete;

  Int wrap(Value value) { return {*this, value}; }
  Int constant(Type type, int64_t value);
  Int i32(int64_t value) { return constant(getI32Type(), value); }
  Int i64(int64_t value) { return constant(getI64Type(), value); }
  Int fromIndex(Value index);
  Value toIndex(Int number);

  void when(Int condition, function_ref<void()> then,
            function_ref<void()> otherwise = nullptr);
  Int choose(Int condition, function_ref<Int()> then,
             function_ref<Int()> otherwise);
  Ints chooseAll(Int condition, function_ref<Ints()> then,
                 function_ref<Ints()> otherwise);
  void loop(Int begin, Int end, int64_t step, function_ref<void(Int)> body);
  /// `body` maps the index and the carried values to the next ones.
  Ints loop(Int begin, Int end, int64_t step, ArrayRef<Int> initial,
            function_ref<Ints(Int, Ints)> body) {
    return loop(begin, end, begin.like(step), initial, body);
  }
  Ints loop(Int begin, Int end, Int step, ArrayRef<Int> initial,
            function_ref<Ints(Int, Ints)> body);
  Ints loopWhile(ArrayRef<Int> initial, function_ref<Int(Ints)> condition,
                 function_ref<Ints(Ints)> body);

  /// `lanes` integers of `bytes` each.
  VectorType getLanesType(int64_t lanes, int64_t bytes) {
    return VectorType::get(lanes, getIntegerType(8 * bytes));
  }
  Int pack(ArrayRef<Int> lanes);
  Int splat(Value scalar, int64_t lanes);
  /// The vector 0, 1, 2, ... of `i64`.
  Int iota(int64_t lanes);
  /// Whether a condition holds, or any lane of a vector of them.
  Int isAny(Int condition);
  Int lane(Int vector, int64_t index);
  /// Picks lanes from `a` followed by `b`.
  Int shuffle(Int a, Int b, ArrayRef<int64_t> picks);
  /// The same from any vectors of one element type.
  Int pick(ArrayRef<Lane> lanes);
  /// Past its end, the last lane is repeated.
  Int slice(Int vector, int64_t first, int64_t count);
  Int concatenate(ArrayRef<Int> vectors);
  Int reverse(Int vector);
  Int bitcast(Int value, Type type);
  /// Transposes squares of `rows.size()` lanes, which lie side by side if the
  /// vectors are longer than that.
  Ints transpose(Ints rows);

private:
  Ints wrapAll(ValueRange values);
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_SCHEDULE_CODE_H
