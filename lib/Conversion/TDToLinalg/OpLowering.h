//===- OpLowering.h - From td ops to ops on memrefs -------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_OPLOWERING_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_OPLOWERING_H

#include "Conversion/TDToLinalg/FusedBody.h"
#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::td {

/// The runtime function that takes the numbers for a failed check's message.
inline constexpr StringLiteral kReportValue = "tdrt_report_value";

/// Gives each tensor that td ops touch a memref with the layout that the
/// analysis derives. The ops stay in place until `finish`, for the analysis.
class OpLowering {
public:
  OpLowering(Location loc, bool reportValues);

  /// First of all, with every op in program order: no size is then out of
  /// reach.
  void analyze(ArrayRef<Operation *> ops);
  /// The ops of a `td.fusion` that has been dissolved.
  void addGroup(ArrayRef<Operation *> ops);
  bool handles(Operation *op) const;

  /// Both must be called in program order.
  LogicalResult lower(Operation *op);
  /// Passes `use` a tensor that has `layout`, copying if need be.
  LogicalResult conform(OpOperand &use, LayoutAttr layout);

  /// Erases the lowered ops; their other users get tensors of the memrefs.
  void finish();

private:
  Value emitLeaf(const Atom &leaf);
  Value getBuffer(Value tensor);
  Value createTensor(Value buffer, Type type);
  LogicalResult emitChecks(Operation *op, const Checks &checks);
  Value place(Value source, const Placement &placement,
              const SymbolicLayout &elements);
  void lowerSelection(MoveOp op, const OpShape &shape,
                      const Placement &placement);
  bool canCopy(Operation *op, const DenseSet<Operation *> &group);
  void lowerFused(Operation *op);
  LogicalResult lowerAlone(Operation *op);
  void protectRoot(Value root);

  bool reportValues;
  LayoutAnalysis analysis;
  BufferBuilder b;
  DenseMap<Value, Value> buffers;
  SmallVector<Operation *> lowered;
  /// The upstream tensors that have been given a buffer.
  SmallVector<Value> bridged;
  EscapeCounts escapes;

  DenseSet<Operation *> members;
  DenseSet<Value> unstored;
  FusionContext fusion{analysis, b, unstored,
                       [this](Value tensor) { return getBuffer(tensor); }};
  /// The last op of each member's group, and the current group's linalg ops.
  DenseMap<Operation *, Operation *> batchEnds;
  SmallVector<Operation *> batch;
};

/// The type of the buffer that holds a function's argument.
MemRefType getArgumentBufferType(FunctionOpInterface function, unsigned index);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_OPLOWERING_H
