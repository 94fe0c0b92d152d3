//===- FusionPlanner.h - Which ops of a block share a kernel ----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_DIALECT_FUSION_FUSIONPLANNER_H
#define TENSORDIALECT_LIB_DIALECT_FUSION_FUSIONPLANNER_H

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "TensorDialect/Dialect/Transforms/Fuser.h"

namespace mlir::td {

/// An op is in one group at most. Where computing it twice is better than
/// storing it, this gives some of its consumers a clone.
void duplicateCheapOps(Operation *root, const FusionSettings &settings);

/// The groups of `block`, each in program order. A group's ops can all move to
/// the place of its last one.
std::vector<SmallVector<Operation *>> planFusion(Block &block,
                                                 const FusionSettings &settings,
                                                 LayoutAnalysis &analysis);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_DIALECT_FUSION_FUSIONPLANNER_H
