//===- FusedBody.h - One element of a tensor that is not stored -*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSEDBODY_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSEDBODY_H

#include "Conversion/TDToLinalg/BufferBuilder.h"
#include "Conversion/TDToLinalg/IndexSpace.h"
#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::td {

/// What the kernels of a group are made from.
struct FusionContext {
  LayoutAnalysis &analysis;
  /// Where the kernels, and all that the host computes for them, go.
  BufferBuilder &host;
  /// The tensors that are computed where they are needed.
  const DenseSet<Value> &unstored;
  /// The storage of any other tensor.
  std::function<Value(Value)> getBuffer;
};

/// The body of a `linalg.generic` under construction. Each stored element that
/// is linear in the loops becomes an operand, which a schedule can move in
/// vectors; any other is a `memref.load`.
class FusedBody {
public:
  /// Which changes to the loops the body may ask for.
  enum class Freedom : uint8_t { None, SplitLoops, CutToo };

  FusedBody(FusionContext &context, IndexSpace space, Freedom freedom);

  /// An element of a tensor, or of the result of `op`, stored or not.
  Value evaluate(Value tensor, const Point &point);
  Value evaluate(Operation *op, const Point &point);
  Value materialize(const Index &index);

  /// Makes the op. `finish` gets the output's element, and returns what to
  /// yield.
  linalg::GenericOp createOp(Value output, AffineMap outputMap,
                             utils::IteratorType iterator,
                             function_ref<Value(Value)> finish);

  const IndexSpace space;
  /// If there are any, these would make the body simpler: start again with
  /// them.
  SmallVector<IndexSpace, 0> betterSpaces;
  ImplicitLocOpBuilder b;

private:
  using Branch = function_ref<Value()>;

  Value load(Value tensor, const Point &point);
  Value emitOnHost(Expr expr);
  Index scale(const Index &index, Expr factor);
  std::pair<Index, Index> divide(const Index &index, Expr divisor);
  Value ifBelow(const Index &index, Expr bound, Branch below, Branch otherwise);
  Value ifWithin(const Point &point, const Exprs &first, const Exprs &sizes,
                 function_ref<Value(const Point &)> inside, Branch outside);

  Point toSource(Operation *op, const Point &point);
  Point toReshapeSource(const OpShape &shape, const Point &point);
  Value evaluateConcat(Operation *op, size_t first, const Point &point);
  Value evaluateLinalg(linalg::LinalgOp op, const Point &point);
  Value evaluateRegion(Region &region, ValueRange arguments,
                       const Point &loops = {});
  Value evaluateIndexed(Region &region, const Point &point);

  FusionContext &context;
  Freedom freedom;
  std::unique_ptr<Block> block = std::make_unique<Block>();
  /// Within a branch, an element may not exist at every point of the loops.
  unsigned branchDepth = 0;

  struct Input {
    Value storage;
    SymbolicLayout layout;
  };
  SmallVector<Input, 0> inputs;
  /// The elements that are at hand, here or in an enclosing block.
  SmallVector<std::tuple<Value, Point, Value>, 0> known;
};

/// What an upstream op requires of its operands' sizes.
Checks checkUpstreamOp(Operation *op, LayoutAnalysis &analysis);

/// Stores the result of `op` in `storage`, with one op for each piece.
void emitFusedCopy(FusionContext &context, Operation *op, Value storage);

/// Returns a `memref<i64>` with the number of elements of `source`, stored or
/// not, that are not zero. With `rows`, writes their coordinates too.
Value emitFusedSelection(FusionContext &context, Value source, Value rows = {},
                         Value capacity = {});

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSEDBODY_H
