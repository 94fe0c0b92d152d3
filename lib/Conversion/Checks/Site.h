//===- Site.h - The place of an op that needs a check -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_CHECKS_SITE_H
#define TENSORDIALECT_LIB_CONVERSION_CHECKS_SITE_H

#include "Conversion/Checks/Ranges.h"
#include "Conversion/Schedule/Kernel.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::td {

/// A failed check ends the host's code. A kernel reports it and goes on, so
/// there the op must also be made harmless.
struct Site {
  Site(Operation *op, SymbolTableCollection &symbols);

  /// Right before the op. `message` has a `{}` for each of the `values`.
  void require(Int holds, StringRef message, ArrayRef<Value> values = {});
  /// Before the kernel that holds the op, or that it is.
  void requireOnHost(Expr holds, StringRef message, ArrayRef<Expr> values);

  Operation *op;
  /// The linalg op around it, if there is one.
  linalg::LinalgOp kernel;
  Host host;
  Code here;
};

/// Each adds nothing where it can prove that the op is safe.
LogicalResult checkAccess(Site &&site, Ranges &ranges);
/// For the indexing maps of a linalg op that do more than name a loop.
void checkWindows(Site &&site);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_CHECKS_SITE_H
