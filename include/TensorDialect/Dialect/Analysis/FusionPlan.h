//===- FusionPlan.h - What the kernels of one group store -------*- C++ -*-===//
//
// `--td-fuse` weighs what to group. A group then says all that the lowering
// needs: what it yields is stored, and nothing else. This reads that plan, and
// finds where a group that others have written or changed cannot keep it.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_DIALECT_ANALYSIS_FUSIONPLAN_H
#define TENSORDIALECT_DIALECT_ANALYSIS_FUSIONPLAN_H

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::td {

/// Why a result is stored, in the words of remarks and errors.
inline constexpr StringLiteral
    kAfterScan = "only pointwise ops can follow a running sum in its kernel",
    kMayBeShared = "a result may share its storage",
    kTooManyPlaces = "it is needed at too many places";
/// The same for any op of the kind of `op`; empty if consumers can compute it.
StringRef findStoringKind(Operation *op);

struct FusionPlan {
  /// `ops` are those of one `td.fusion`, in order.
  FusionPlan(ArrayRef<Operation *> ops, LayoutAnalysis &analysis,
             EscapeCounts &escapes);

  /// The ops that can be fused at all.
  SmallVector<Operation *> members;
  /// The tensors that are computed where they are needed.
  SmallVector<Value> unstored;
  /// For a stored op: the scan that its kernel computes.
  DenseMap<Operation *, Operation *> scans;
  /// The ops that are stored, or not fused, although only the group uses them;
  /// and why.
  llvm::MapVector<Operation *, StringRef> violations;
  /// Whether no stored result is needed for another, so that all can share a
  /// launch.
  bool isIndependent = true;
};

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_ANALYSIS_FUSIONPLAN_H
