//===- Checks.h - What an op requires of its inputs -------------*- C++ -*-===//

#ifndef TENSORDIALECT_SYMBOLIC_CHECKS_H
#define TENSORDIALECT_SYMBOLIC_CHECKS_H

#include "TensorDialect/Symbolic/Expr.h"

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
  /// Whether its failure means that an index is out of range.
  bool isIndexCheck = false;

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

  /// The same for a condition on indices.
  template <typename... Details>
  void requireOfIndex(Expr holds, StringRef message,
                      const Details &...details) {
    require(holds, message, details...);
    if (!isProved(holds))
      open.back().isIndexCheck = true;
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

#endif // TENSORDIALECT_SYMBOLIC_CHECKS_H
