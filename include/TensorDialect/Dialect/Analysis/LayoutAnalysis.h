//===- LayoutAnalysis.h - Sizes, strides and storage of values --*- C++ -*-===//

#ifndef TENSORDIALECT_DIALECT_ANALYSIS_LAYOUTANALYSIS_H
#define TENSORDIALECT_DIALECT_ANALYSIS_LAYOUTANALYSIS_H

#include "TensorDialect/Dialect/Analysis/Uses.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::td {

/// Where an op puts its result, given the layout of its source.
struct Placement {
  /// Whether the result uses the source's storage.
  Expr shares;
  /// The result's layout if it does, and if it does not.
  SymbolicLayout view, fresh;
  /// Beyond the checks on sizes: that a `view` reshape exists.
  Checks checks;

  static Placement get(Operation *op, const OpShape &shape,
                       const SymbolicLayout &source);
  /// For a tensor that must have `layout`, and is copied unless it has.
  static Placement conform(const SymbolicLayout &source, LayoutAttr layout);

  /// The result's layout in either case.
  SymbolicLayout getLayout() const;
};

enum class RootKind : uint8_t {
  Argument,
  /// Each use of a constant has storage of its own.
  Constant,
  /// Allocated by the op that defines it.
  Fresh,
  /// It may share storage with anything.
  Unknown,
};

struct TensorInfo {
  SymbolicLayout layout;
  /// The earliest value whose storage the tensor may use.
  Value root;
  RootKind rootKind = RootKind::Unknown;
  /// False if it depends on the inputs whether the tensor uses that storage.
  bool isCertain = true;
};

/// The layout that a function declares for an argument; row-major by default.
LayoutAttr getArgumentLayout(FunctionOpInterface function, unsigned index);

/// Whether the analysis sees through `op`: a `MoveOp`, or a `tensor.cast`.
bool isTransparent(Operation *op);

/// Whether `leaf` is the result of a `td.count` or a `td.total`.
bool isCount(const Atom &leaf);
/// Whether such a result is among the leaves of `expr`.
bool dependsOnCount(Expr expr);

/// Derives symbolic layouts on demand, and remembers them. Values must outlive
/// the analysis, and a rewrite must not change a layout that was asked for.
class LayoutAnalysis {
public:
  /// A query looks back over at most `horizon` ops, and knows nothing of the
  /// values beyond.
  explicit LayoutAnalysis(unsigned horizon = kUnbounded) : horizon(horizon) {}

  /// Derives the sizes of the results of `op`. A query that has far to look
  /// back gives up, so a pass that wants the best answers does this in program
  /// order.
  void visit(Operation *op);

  /// Takes these tensors as fresh row-major storage, where their ops might have
  /// made views. All other layouts are derived anew.
  void assumeCopies(ArrayRef<Value> tensors);

  Exprs getSizes(Value tensor);
  /// For a transparent op.
  OpShape getShape(Operation *op);
  Placement getPlacement(Operation *op);
  TensorInfo getInfo(Value tensor);
  /// The shape function of `op`, applied.
  Exprs deriveSizes(IndexingOp op, Checks &checks);
  /// For a gather or a scatter.
  IndexedShape getIndexedShape(Operation *op);

  Expr importIndex(OpFoldResult index);
  Exprs importIndices(ArrayRef<OpFoldResult> indices);
  ExprContext &getContext() { return context; }

private:
  static constexpr unsigned kMaxDepth = 16;

  Exprs getOwnSizes(Value tensor);
  TensorInfo getRootInfo(Value tensor);

  unsigned horizon, depth = 0;
  ExprContext context;
  // Each local rewrite makes an analysis. Blocks of this size would have malloc
  // sort its free lists each time, which is slow on the heap of a long program.
  llvm::SmallDenseMap<Value, Exprs, 32> sizes;
  llvm::SmallDenseMap<Value, TensorInfo, 32> infos;
};

} // namespace mlir::td

#endif // TENSORDIALECT_DIALECT_ANALYSIS_LAYOUTANALYSIS_H
