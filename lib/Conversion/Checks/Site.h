//===- Site.h - The place of an op that needs a check -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_CHECKS_SITE_H
#define TENSORDIALECT_LIB_CONVERSION_CHECKS_SITE_H

#include "Codegen/Builder/HostBuilder.h"
#include "Conversion/Checks/Ranges.h"
#include "TensorDialect/Kernel/LoopOp.h"

namespace mlir::td {

/// A failed check ends the host's code. A kernel reports it and goes on, so
/// there the op must also be made harmless.
struct Site {
  Site(Operation *op, SymbolTableCollection &symbols);

  /// Right before the op. `message` has a `{}` for each of the `values`.
  void require(Val holds, StringRef message, ArrayRef<Value> values = {},
               int32_t code = TD_ERROR_CHECK);
  /// Before the kernel that holds the op, or that it is.
  void requireOnHost(Expr holds, StringRef message, ArrayRef<Expr> values,
                     int32_t code);

  Operation *op;
  /// The loop op around it, if there is one.
  LoopOp kernel;
  HostBuilder host;
  CodeBuilder here;
};

/// Each adds nothing where it can prove that the op is safe.
LogicalResult checkAccess(Site &&site, Ranges &ranges);
/// The operands of a loop op agree in size, and hold what its maps index.
void checkOperands(Site &&site);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_CHECKS_SITE_H
