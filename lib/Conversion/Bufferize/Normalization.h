//===- Normalization.h - The few buffer ops that schedules know -*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_NORMALIZATION_H
#define TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_NORMALIZATION_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

/// Leaves one kind of view, `memref.reinterpret_cast`, and one kind of copy.
void normalizeBuffers(ModuleOp module);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_NORMALIZATION_H
