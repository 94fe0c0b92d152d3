//===- Checks.h - What an op requires of its inputs -------------*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_SYMBOLIC_CHECKS_H
#define TENSORDIALECT_DIALECT_SYMBOLIC_CHECKS_H

#include "TensorDialect/Dialect/Symbolic/Expr.h"

#include <string>

namespace mlir::td {

/// A requirement that is not proved. It is a compile-time error if it is
/// refuted, and else tested at run time, with the same words.
struct Check {
  Expr holds;
  /// Has a `{}` for each of the values.
  std::string message;
  Exprs values;
  /// Whether it only guards against sizes too large to represent.
  bool isSizeLimit = false;

  /// The message with its constants filled in, and `unknown` for the others.
  std::string format(StringRef unknown = "?") const;
};

/// Collects the checks of one op.
class Checks {
public:
  /// Each `{}` in `message` takes one detail: a number or a list of them.
  template <typename... Details>
  void require(Expr holds, StringRef message, const Details &...details) {
    if (isProved(holds))
      return;
    Check &check = open.emplace_back(Check{holds, "", {}});
    (appendDetail(check, message, details), ...);
    check.message += message;
  }

  /// Requires that a dense tensor of `sizes` can be addressed.
  void requireFits(const Exprs &sizes, int64_t elementBytes);
  /// Requires that `sizes` are the static ones of `shape`, and makes them so.
  void requireShape(Exprs &sizes, ArrayRef<int64_t> shape);

  ArrayRef<Check> getOpen() const { return open; }
  /// The first check that is certain to fail, or null.
  const Check *findRefuted() const;
  /// Whether nothing but a size limit can fail.
  bool areProved() const;

private:
  static void appendDetail(Check &check, StringRef &message, Expr value);
  static void appendDetail(Check &check, StringRef &message, const Exprs &list);

  SmallVector<Check, 0> open;
};

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_SYMBOLIC_CHECKS_H
