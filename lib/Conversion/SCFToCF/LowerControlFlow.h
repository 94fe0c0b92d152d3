//===- LowerControlFlow.h - From regions to branches ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_SCFTOCF_LOWERCONTROLFLOW_H
#define TENSORDIALECT_LIB_CONVERSION_SCFTOCF_LOWERCONTROLFLOW_H

#include "mlir/IR/Operation.h"

namespace mlir::td {

/// Makes a nest of `scf.for` of each `scf.forall` and `scf.parallel`.
LogicalResult lowerParallelLoops(Operation *root);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_SCFTOCF_LOWERCONTROLFLOW_H
