//===- Counts.h - Selections, split at their counts -------------*- C++ -*-===//
//
// The host waits between counting a mask and writing what it selects. With a
// `td.count` for the first half, the second is an op like any other: its size
// is a number that it is given.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_DIALECT_TRANSFORMS_COUNTS_H
#define TENSORDIALECT_DIALECT_TRANSFORMS_COUNTS_H

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"

namespace mlir::td {

/// Makes each `td.nonzero` and `td.masked_select` under `root` take its rows
/// from a `td.count`. With `shares`, the uses of one mask in a block get the
/// same. `notify` is told of each new op, and of the selection that it is for.
void separateCounts(Operation *root, bool shares,
                    function_ref<void(Operation *added, Operation *selection)>
                        notify = nullptr);

/// Answers each `tensor.dim` from the sizes of its tensor's sources, since
/// asking would force the tensor to be stored. Erases the ops that lose their
/// last use.
void bypassSizeQueries(Operation *root);

/// Reorders `block` so that the counts that do not depend on each other come
/// together, before anything that needs one of them.
void orderByWaits(Block &block);

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_TRANSFORMS_COUNTS_H
