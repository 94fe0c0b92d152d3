//===- Boundaries.h - Tensors that cross calls and control flow -*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_BOUNDARIES_H
#define TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_BOUNDARIES_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

/// Makes functions, branches and loops pass read-only buffers of any layout.
/// Upstream would write to arguments, and copy the views that a loop carries.
/// Only what a loop updates in place stays a tensor.
void bufferizeBoundaries(ModuleOp module);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_BOUNDARIES_H
