//===- Deallocation.h - Freeing temporaries early ---------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_DEALLOCATION_H
#define TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_DEALLOCATION_H

#include "mlir/IR/Operation.h"

namespace mlir::td {

/// Frees each allocation after its last use, if no view of it leaves its block.
/// The runtime frees the others when the call ends, unless a result holds them.
/// Upstream's deallocation would instead copy a result that is a view.
void insertDeallocations(Operation *root);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_BUFFERIZE_DEALLOCATION_H
