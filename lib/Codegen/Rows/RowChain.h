//===- RowChain.h - Loop ops that work on the same rows ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_ROWS_ROWCHAIN_H
#define TENSORDIALECT_LIB_CODEGEN_ROWS_ROWCHAIN_H

#include "Codegen/Loops/LoopNest.h"

namespace mlir::td {

/// Maps, reductions and scatters, all over the same loops. The last loops run
/// along a row. The ops can be one if each reads, of what the others write,
/// only the element of its own point or row.
struct RowChain {
  /// An op, or one of the equal parts of its last loop. Those run side by side,
  /// so that a point has an element of each half of a row, say.
  struct Link : Computation {
    /// Its place in the program.
    size_t position;
    /// Whether it is a map or a scatter that runs once for each row.
    bool isPerRow = false;

    /// The buffer that a scatter writes; null for another op.
    Value getTarget() const;
    /// The parts of `length` steps.
    SmallVector<Link, 0> cut(int64_t length) const;
  };

  /// In the order of the program.
  SmallVector<Link, 0> links;
  /// Whether the rows are short, and their reductions unrolled into maps. The
  /// other maps are then unrolled too, and the whole is one map.
  bool isUnrolled = false;
  /// Whether two rows may scatter to one element, in any order.
  bool mayRace = false;
  /// Whether it is a map that gathers from a buffer, and a scatter of its
  /// results to that buffer.
  bool rewritesRows = false;

  /// Only its loops are those of the whole chain.
  const LoopNest &getSpace() const { return links.front().nest; }
  bool contains(Operation *op) const;
  /// Both are for the outputs, and not for the targets of scatters.
  bool writes(Value root) const;
  bool passesValues() const;

  /// The chain with the `added` links, whose loops are their own still; none if
  /// they do not fit.
  std::optional<RowChain> add(ArrayRef<Link> added, HostBuilder &host) const;
  /// The same for one link, by the `attempt`th way to pair its loops with the
  /// chain's. The result may be invalid.
  std::optional<RowChain> align(const Link &link, size_t attempt) const;
  static constexpr size_t kAttempts = 6;

  /// What one op for the whole chain does, in order.
  SmallVector<Link, 0> getSteps() const;
};

/// Whether it has an element of its own for each point.
inline bool hasAllPoints(const Operand &operand) {
  return operand.isMemory && !llvm::is_contained(operand.getStrides(), Expr(0));
}

/// Whether `op` is of a kind that a chain takes.
bool canJoinChain(LoopOp op);
/// Whether each op of `chain` can wait for the last.
bool canMoveTogether(const RowChain &chain);

/// Builds the chain's op at the insertion point of `host`. It stores only what
/// ops outside the chain read.
Operation *createFusedOp(const RowChain &chain, HostBuilder &host);

/// Lets each sum of squares around a mean share that mean's sweep.
void findVariancesInOneSweep(tdk::RowsOp op, Expr length, HostBuilder &host);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_ROWS_ROWCHAIN_H
