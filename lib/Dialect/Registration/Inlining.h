//===- Inlining.h - When td ops can leave their function --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_DIALECT_REGISTRATION_INLINING_H
#define TENSORDIALECT_LIB_DIALECT_REGISTRATION_INLINING_H

#include "mlir/Transforms/InliningUtils.h"

namespace mlir::td {

/// A call copies each operand and result that lacks its declared layout, and
/// upstream's inliner would drop those copies. So a function's ops move only
/// where no such copy can be seen.
struct TDInlinerInterface : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *op, Region *, bool,
                       IRMapping &operands) const final;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_DIALECT_REGISTRATION_INLINING_H
