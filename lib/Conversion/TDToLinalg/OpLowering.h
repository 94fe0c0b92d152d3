//===- OpLowering.h - From td ops to ops on memrefs -------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_OPLOWERING_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_OPLOWERING_H

#include "Conversion/TDToLinalg/Families/Counts.h"
#include "Conversion/TDToLinalg/Fusion/Rules.h"
#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::td {

/// Gives each tensor that td ops touch a memref with the layout that the
/// analysis derives. The ops stay in place until `finish`, for the analysis.
class OpLowering {
public:
  explicit OpLowering(Location loc);

  /// First of all, with every op in program order, so that no size is out of
  /// reach. A group has the ops of a `td.fusion` that has been dissolved.
  void analyze(ArrayRef<Operation *> ops,
               ArrayRef<SmallVector<Operation *>> groups);
  bool handles(Operation *op) const;

  /// These must be called in program order.
  LogicalResult lower(Operation *op);
  /// For an op that is left to upstream.
  LogicalResult check(Operation *op);
  /// Passes `use` a tensor that has `layout`, copying if need be.
  LogicalResult conform(OpOperand &use, LayoutAttr layout);

  /// Erases the lowered ops; their other users get tensors of the memrefs.
  void finish();

private:
  Value emitLeaf(const Atom &leaf);
  Value getBuffer(Value tensor);
  Value createTensor(Value buffer, const SymbolicLayout &layout, Type type);
  LogicalResult emitChecks(Operation *op, const Checks &checks);
  Value place(Value source, const Placement &placement,
              const SymbolicLayout &elements);

  void addGroup(ArrayRef<Operation *> ops);
  void endLaunchGroup();
  void lowerFused(Operation *op);
  LogicalResult lowerAlone(Operation *op);

  LayoutAnalysis analysis;
  BufferBuilder b;
  DenseMap<Value, Value> buffers, numbers;
  SmallVector<Operation *> lowered;
  /// The upstream tensors that have been given a buffer.
  SmallVector<Value> bridged;
  EscapeCounts escapes;
  /// Ops on tensors of the same sizes have the same checks.
  DenseSet<std::pair<const Polynomial *, Block *>> checked;

  DenseSet<Operation *> members;
  DenseSet<Value> unstored;
  /// The scan that is computed with each stored op.
  DenseMap<Operation *, Operation *> scans;
  LoweringRules rules;
  FusionContext fusion{
      analysis,
      b,
      rules,
      unstored,
      [this](Value tensor) { return getBuffer(tensor); },
      [this](CountOp op, size_t dim) { return selections.getColumn(op, dim); }};
  SelectionLowering selections{fusion};
  /// For the groups that can share a launch: each member's last op, and that
  /// op's number of counts.
  DenseMap<Operation *, Operation *> groupEnds;
  DenseMap<Operation *, int64_t> groupCounts;
  /// The kernel ops so far that will share a launch.
  SmallVector<Operation *> launchGroup;
};

/// What an op that upstream lowers requires, where a size that does not fit
/// would be a stray access.
Checks checkUpstreamOp(Operation *op, LayoutAnalysis &analysis,
                       const LoweringRules &rules);
/// Emits the checks of a view whose operand the analysis knows nothing of: a
/// memref, or a tensor without a rank.
void checkOpaqueView(ImplicitLocOpBuilder &b, Operation *op);

/// The type of the buffer that holds a function's argument.
MemRefType getArgumentBufferType(FunctionOpInterface function, unsigned index);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_OPLOWERING_H
