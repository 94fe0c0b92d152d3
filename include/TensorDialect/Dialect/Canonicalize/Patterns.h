//===- Patterns.h - The local rewrites of the td dialect --------*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_CANONICALIZE_PATTERNS_H
#define TENSORDIALECT_DIALECT_CANONICALIZE_PATTERNS_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::td {

/// A local rewrite looks back over this many ops and forward over this many
/// uses, so that it takes constant time.
inline constexpr unsigned kLocalHorizon = 16;
inline constexpr unsigned kLocalBudget = 128;

/// A result with more elements than this is not folded to a constant.
inline constexpr int64_t kMaxFoldedElements = int64_t{1} << 16;

/// Makes numbers and types static, and answers `tensor.dim`.
void populateStaticShapePatterns(RewritePatternSet &patterns);
/// Merges two tiles, reshapes, permutes, slices or expands into one.
void populateMergePatterns(RewritePatternSet &patterns);
void populateConstantFoldingPatterns(RewritePatternSet &patterns);
/// A gather by `nonzero(m)` becomes a selection by `m`, and a `nonzero` that is
/// used only for its size, a count.
void populateSelectionPatterns(RewritePatternSet &patterns);
/// A gather of a sort's source by its order becomes its values, and the sort of
/// an order a scatter.
void populateSortPatterns(RewritePatternSet &patterns);
/// Removes the copies that are locally needless.
void populateCopyElisionPatterns(RewritePatternSet &patterns);

/// All of the above but copy elision.
inline void populateSimplificationPatterns(RewritePatternSet &patterns) {
  populateStaticShapePatterns(patterns);
  populateMergePatterns(patterns);
  populateConstantFoldingPatterns(patterns);
  populateSelectionPatterns(patterns);
  populateSortPatterns(patterns);
}

/// What `--canonicalize` applies.
inline void populateCanonicalizationPatterns(RewritePatternSet &patterns) {
  populateSimplificationPatterns(patterns);
  populateCopyElisionPatterns(patterns);
}

/// Spells each `td.unique` and `td.bincount` in other ops, which fuse with
/// those around them. The dialects `linalg` and `cf` must be loaded.
void decomposeComposites(Operation *root);

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_CANONICALIZE_PATTERNS_H
