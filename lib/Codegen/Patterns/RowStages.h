//===- RowStages.h - A tdk.rows as sweeps along its rows --------*- C++ -*-===//
//
// A stage computes what is the same for a whole row, from the totals so far,
// and then sweeps along the row. Softmax has three: the maximum; the
// exponentials and their sum; the reciprocal of that, and the products.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CODEGEN_PATTERNS_ROWSTAGES_H
#define TENSORDIALECT_LIB_CODEGEN_PATTERNS_ROWSTAGES_H

#include "Codegen/Loops/LoopNest.h"
#include "Codegen/Patterns/Combiner.h"

namespace mlir::td {

/// The loops of a `tdk.rows`. There is a parallel one and a reduced one at
/// least, and the last of each kind is the one along which memory is nearest.
struct RowNest : LoopNest {
  RowNest(tdk::RowsOp op, HostBuilder &host);

  /// The loop from one row to its neighbour.
  size_t getRowLoop() const { return rank() - numReductions - 1; }
  bool variesAlongRow(const Operand &operand) const;
  /// Whether it is memory that differs along a row, and between the rows.
  bool isLarge(const Operand &operand) const;
  /// Whether such an operand is contiguous along a row; or else, from row to
  /// row.
  bool liesAlong(const Operand &operand) const;
  bool liesAcross(const Operand &operand) const;
  bool scatters() const {
    return LoopOp(op).getWrites().size() > outputs.size();
  }
  /// The input that stands for a value of the region; null if none does.
  const Operand *findInput(Value value) const;

  tdk::RowsOp op;
  /// For each input.
  SmallVector<Value> values;
};

struct RowTotal : Combiner {
  Value term, result;
  /// The raw start on the host; none where it makes no difference.
  std::optional<Val> start;

  /// The raw result, given the total of all terms.
  Val finish(KernelBuilder &kernel, Val total) const;
};

/// Some of the region. The results of its body are `values`, which later steps
/// take as inputs, and then the elements of some `outputs` of the nest.
struct RowStep {
  SmallVector<Value> values;
  SmallVector<size_t> outputs;
  Payload body;
};

struct RowStage {
  /// Once for each row.
  RowStep head;
  /// After the head, and exactly once: what is stored at computed places.
  RowStep scatter;
  /// At each point. Its first values are the terms of `totals`.
  RowStep sweep;
  SmallVector<RowTotal> totals;

  /// Only the last stage may have none.
  bool hasSweep() const {
    return !sweep.body.getResults().empty() || sweep.body.getNumOps() != 0;
  }
  ArrayRef<Value> getKept() const {
    return ArrayRef(sweep.values).drop_front(totals.size());
  }
};

struct RowStaging {
  /// With `Online`, the totals that cannot be are `Wide`.
  Combiner::Form form = Combiner::Form::Wide;
  /// So many costly values of each point may be kept for the later sweeps.
  /// Those compute all others again.
  size_t maxKept = 0;
};

SmallVector<RowStage, 0> getRowStages(const RowNest &nest, HostBuilder &host,
                                      RowStaging staging);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_PATTERNS_ROWSTAGES_H
