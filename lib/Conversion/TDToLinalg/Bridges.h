//===- Bridges.h - Buffers that bufferization must leave alone --*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_BRIDGES_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_BRIDGES_H

#include "mlir/IR/Value.h"

namespace mlir::td {

/// Bufferization takes a `to_buffer` for the last read of a tensor, and may
/// then reuse the buffer while views of it live on. This keeps every op from
/// writing to the buffers of `tensors` once they hold their values. It includes
/// `keepOutOfViews`.
void freezeTensors(ArrayRef<Value> tensors);

/// Bufferization may compute a tensor in the buffer of an operand, and so give
/// it the strides of a slice. This keeps those of `tensors` that are computed
/// row-major.
void keepOutOfViews(ArrayRef<Value> tensors);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_BRIDGES_H
