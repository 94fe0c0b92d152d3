//===- Suppression.h - The operands of a suppression ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_SORTS_SUPPRESSION_H
#define TENSORDIALECT_LIB_CODEGEN_SORTS_SUPPRESSION_H

#include "Codegen/Builder/Box.h"
#include "Codegen/Builder/KernelBuilder.h"

namespace mlir::td {

/// A `tdk.suppress`, in symbols.
struct Suppression {
  Suppression(tdk::SuppressOp op, HostBuilder &host);

  Box loadBox(KernelBuilder &kernel, Val number) const;
  /// The first box of the group of box `number`.
  Val loadStart(KernelBuilder &kernel, Val number) const;
  Value getThreshold(KernelBuilder &kernel) const;
  void store(KernelBuilder &kernel, Val number, Val isKept) const;

  tdk::SuppressOp op;
  Type element;
  Buffer boxes, starts, kept;
  Expr count;
  /// On the host.
  Val thresholdBits;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_SORTS_SUPPRESSION_H
