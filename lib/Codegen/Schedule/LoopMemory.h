//===- LoopMemory.h - Freeing what an iteration leaves behind ---*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_SCHEDULE_LOOPMEMORY_H
#define TENSORDIALECT_LIB_CODEGEN_SCHEDULE_LOOPMEMORY_H

#include "mlir/IR/SymbolTable.h"

namespace mlir::td {

/// Which buffer a branch or a call gives is known only at run time. So each
/// iteration of the host's loops ends by telling the runtime what it carries
/// on, and the runtime frees the rest of what the loop has allocated.
void sweepAfterIterations(Operation *root, SymbolTableCollection &symbols);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_SCHEDULE_LOOPMEMORY_H
