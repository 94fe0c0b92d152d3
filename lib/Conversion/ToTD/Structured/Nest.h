//===- Nest.h - A linalg op as a function of its loops ----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TOTD_STRUCTURED_NEST_H
#define TENSORDIALECT_LIB_CONVERSION_TOTD_STRUCTURED_NEST_H

#include "Conversion/ToTD/Raiser.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::td {

/// A copy of an op's region in which every read is a `tensor.extract`, so that
/// it does not matter whether an indexing map or the region chose the place.
/// What is the same at all points is computed around the op instead.
class Nest {
public:
  struct Output {
    /// Its indices, what is stored there, and what was there before.
    SmallVector<Value> place;
    Value value, total;
    Value init;
  };

  /// Null if the region has an effect other than an assert, or is too long.
  static std::unique_ptr<Nest> get(Raiser &b, Operation *op);

  bool contains(Value value);
  /// Whether `value` follows from one for which `test` holds.
  bool dependsOn(Value value, function_ref<bool(Value)> test);
  /// The operands of `op`, and what its regions use from around it.
  static SmallVector<Value> getInputs(Operation *op);
  /// `value` as a read of a tensor from around the op; or null.
  tensor::ExtractOp asRead(Value value);
  /// Appends a read at places that `tensor` is known to have.
  Value readOperand(Value tensor, ValueRange indices);
  /// Whether the op's operands must have sizes that hold this index.
  bool isKnownInRange(tensor::ExtractOp read, size_t dim) const;
  /// Has the host check that.
  void requireSizes();

  Raiser &host;
  /// Its first arguments are the coordinates.
  Block body;
  /// Appends to the body.
  ImplicitLocOpBuilder builder;
  Exprs extents;
  SmallVector<Output, 1> outputs;
  SmallVector<cf::AssertOp> asserts;

private:
  explicit Nest(Raiser &host);

  LogicalResult addLinalgOp(linalg::LinalgOp op);
  Value expand(AffineExpr index, ValueRange dims, ValueRange symbols = {});
  SmallVector<Value> expand(AffineMap map, ValueRange dims);
  /// Returns what `block` yields.
  SmallVector<Value> copyBlock(Block &block, ValueRange arguments,
                               ValueRange coordinates, IRMapping &mapping);
  void copyOp(Operation *op, ValueRange coordinates, IRMapping &mapping);
  /// The element of a tensor that follows from coordinates alone; or null.
  Value compute(Value tensor, ValueRange indices, int &budget);
  Value computeGeneric(linalg::LinalgOp op, ValueRange indices, int &budget);

  DenseSet<Operation *> operandReads;
  Expr sizesAgree = 1;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TOTD_STRUCTURED_NEST_H
