//===- Integers.h - The arithmetic that layouts are written in --*- C++ -*-===//
//
// StridedLayout is generic over its number type. These are the operations that
// it needs beyond + - *, for plain integers; Expr has the same set for symbolic
// ones. A condition is a number too: 0 or 1.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_SUPPORT_INTEGERS_H
#define TENSORDIALECT_SUPPORT_INTEGERS_H

#include <cstdint>
#include <limits>

namespace mlir::td {

inline constexpr int64_t kMaxInt = std::numeric_limits<int64_t>::max();

/// Whether `condition` is certain to hold.
inline bool isProved(int64_t condition) { return condition != 0; }

inline int64_t isEqual(int64_t a, int64_t b) { return a == b ? 1 : 0; }
inline int64_t isLess(int64_t a, int64_t b) { return a < b ? 1 : 0; }
inline int64_t both(int64_t a, int64_t b) { return a & b; }
inline int64_t either(int64_t a, int64_t b) { return a | b; }
inline int64_t negate(int64_t condition) { return 1 - condition; }
inline int64_t minimum(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t maximum(int64_t a, int64_t b) { return a < b ? b : a; }

inline int64_t choose(int64_t condition, int64_t ifTrue, int64_t ifFalse) {
  return condition != 0 ? ifTrue : ifFalse;
}

/// Rounds towards zero, and never traps: a zero divisor counts as one.
inline int64_t divide(int64_t a, int64_t b) {
  if (b == -1)
    return static_cast<int64_t>(-static_cast<uint64_t>(a));
  return b == 0 ? a : a / b;
}

/// The product of two sizes, or kMaxInt where it does not fit.
inline int64_t saturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  bool overflows = __builtin_mul_overflow(static_cast<uint64_t>(a),
                                          static_cast<uint64_t>(b), &product);
  return overflows ? kMaxInt : product;
}

inline int64_t isMultipleOf(int64_t a, int64_t unit) {
  return a % unit == 0 ? 1 : 0;
}

} // namespace mlir::td

#endif // TENSORDIALECT_SUPPORT_INTEGERS_H
