//===- FusionPlan.h - Which ops of a block share a kernel -------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_DIALECT_TRANSFORMS_FUSIONPLAN_H
#define TENSORDIALECT_LIB_DIALECT_TRANSFORMS_FUSIONPLAN_H

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "TensorDialect/Dialect/Transforms/Fuser.h"

namespace mlir::td {

/// The groups of `block`, each in program order. A group's ops can all move to
/// the place of its last one.
std::vector<SmallVector<Operation *>> planFusion(Block &block,
                                                 const FusionSettings &settings,
                                                 LayoutAnalysis &analysis);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_DIALECT_TRANSFORMS_FUSIONPLAN_H
