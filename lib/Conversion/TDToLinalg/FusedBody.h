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
  /// One coordinate of each element that a count has found.
  std::function<Strided(CountOp, size_t dim)> getColumn;
};

/// An `i1`. NaNs and denormals count, and `-0.0` does not.
Value isNonzero(ImplicitLocOpBuilder &b, Value element);

/// The body of a `linalg.generic` under construction. Each stored element that
/// is linear in the loops becomes an operand, which a schedule can move in
/// vectors; any other is a `memref.load`.
class FusedBody {
public:
  /// Which changes to the loops the body may ask for.
  enum class Freedom : uint8_t { None, SplitLoops, CutToo };

  FusedBody(FusionContext &context, IndexSpace space, Freedom freedom);

  using Branch = function_ref<Value()>;

  /// An element of a tensor, or of the result of `op`, stored or not.
  Value evaluate(Value tensor, const Point &point);
  Value evaluate(Operation *op, const Point &point);
  /// The same for `tensor` broadcast to `sizes`.
  Value evaluateBroadcast(Value tensor, const Exprs &sizes, const Point &point);
  /// The same for `tensor` reshaped to `sizes`, which may leave its end out.
  Value evaluateReshaped(Value tensor, const Exprs &sizes, const Point &point);
  /// What the region of `op` makes of the result's element `before`.
  Value evaluateStep(linalg::LinalgOp op, const Point &loops, Value before);
  Value load(const Strided &elements, const Point &point);
  Value materialize(const Index &index);
  Value choose(Value condition, Branch ifTrue, Branch ifFalse);

  /// Where in its first operand a gather reads, or a scatter writes, the
  /// element at `point` of the indexed shape.
  Point toIndexed(Operation *op, ValueRange indices, ArrayRef<int64_t> dims,
                  const Point &point);
  /// Reports an error unless `holds`, and goes on. `message` has a `{}` for
  /// each of the `values`, which are of type `index`.
  void require(Operation *op, Value holds, std::string message,
               ValueRange values);

  /// Adds an output, and returns its element. The loops that `point` does not
  /// move along are reductions.
  Value addOutput(const Strided &target, const Point &point);
  /// Makes the op, which yields a value for each output. If there is none, the
  /// loops are parallel that `distinct` moves along.
  linalg::GenericOp createOp(ValueRange yielded, const Strided &written,
                             const Point &distinct = {});

  /// The running sum, for a `td.cumsum` to add to.
  Value total;
  const IndexSpace space;
  /// If there are any, these would make the body simpler: start again with
  /// them.
  SmallVector<IndexSpace, 0> betterSpaces;
  ImplicitLocOpBuilder b;

private:
  Value load(Value tensor, const Point &point);
  SymbolicLayout getLayoutInLoops(const SymbolicLayout &layout,
                                  const Point &point) const;
  Value emitOnHost(Expr expr);
  Index scale(const Index &index, Expr factor);
  std::pair<Index, Index> divide(const Index &index, Expr divisor);
  Value ifBelow(const Index &index, Expr bound, Branch below, Branch otherwise);
  Value ifWithin(const Point &point, const Exprs &first, const Exprs &sizes,
                 function_ref<Value(const Point &)> inside, Branch outside);

  Point toSource(Operation *op, const Point &point);
  Point toReshapeSource(const OpShape &shape, const Point &point);
  Value loadColumn(CountOp count, size_t dim, const Index &row);
  Value evaluateSelection(Operation *op, const Point &point);
  Value evaluateCumsum(CumsumOp op, const Point &point);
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

  /// Their layouts have a stride for each loop.
  SmallVector<Strided, 0> inputs, outputs;
  /// The indices that are known to be at least 0, and less than these.
  DenseMap<Value, Expr> indexBounds;
  /// The elements that are at hand, here or in an enclosing block.
  SmallVector<std::tuple<Value, Point, Value>, 0> known;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSEDBODY_H
