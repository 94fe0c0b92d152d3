//===- ForeignDialects.h - Stand-ins for front ends' dialects ---*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_PIPELINES_FOREIGNDIALECTS_H
#define TENSORDIALECT_LIB_PIPELINES_FOREIGNDIALECTS_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::td {

/// Lets `tm_tensor` and `stablehlo` be read in the generic syntax, for
/// `--convert-to-td`. A real dialect that is registered already stays.
void registerForeignDialects(DialectRegistry &registry);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_PIPELINES_FOREIGNDIALECTS_H
