//===- RowChain.h - Loop ops that work on the same rows ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_ROWS_ROWCHAIN_H
#define TENSORDIALECT_LIB_CODEGEN_ROWS_ROWCHAIN_H

#include "Codegen/Loops/LoopNest.h"

namespace mlir::td {

/// Maps and reductions, all over the same loops. The last loops run along a
/// row. The ops can be one if each reads, of what the others write, only the
/// element of its own point or row.
struct RowChain {
  struct Link : Computation {
    /// Its place in the program.
    size_t position;
    /// Whether it is a map that runs once for each row.
    bool isPerRow = false;
  };

  /// In the order of the program.
  SmallVector<Link, 0> links;
  /// Whether the rows are short, and their reductions unrolled into maps. The
  /// other maps are then unrolled too, and the whole is one map.
  bool isUnrolled = false;

  /// Only its loops are those of the whole chain.
  const LoopNest &getSpace() const { return links.front().nest; }
  bool contains(Operation *op) const;
  bool writes(Value root) const;

  /// The chain with `link`, whose loops are its own still; none if they do not
  /// fit. With `turnsOutputs`, an output may be contiguous along another of a
  /// row's loops than the inputs are.
  std::optional<RowChain> add(const Link &link, bool turnsOutputs) const;

  /// What one op for the whole chain does, in order.
  SmallVector<Link, 0> getSteps() const;
};

/// Builds that op at the insertion point of `host`. It stores only what ops
/// outside the chain read.
Operation *createFusedOp(const RowChain &chain, HostBuilder &host);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_ROWS_ROWCHAIN_H
