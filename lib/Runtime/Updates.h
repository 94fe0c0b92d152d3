//===- Updates.h - Arguments that a call writes -----------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_UPDATES_H
#define TENSORDIALECT_LIB_RUNTIME_UPDATES_H

#include "TensorDialect/Runtime/Guard.h"

namespace mlir::td::runtime {

/// Refuses a call if an argument that it writes may overlap itself, or another.
Status checkUpdated(std::span<const TdTensor> values,
                    std::span<const Guard> guards);

/// Brings the elements of `copy` back to `original`, whose layout it has. The
/// memory between them is someone else's.
Status downloadElements(Device &queue, const TdTensor &copy,
                        const TdTensor &original);

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_UPDATES_H
