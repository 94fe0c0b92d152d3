//===- FusedBody.h - One element of a tensor that is not stored -*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_FUSEDBODY_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_FUSEDBODY_H

#include "Conversion/TDToLinalg/Fusion/BufferBuilder.h"
#include "Conversion/TDToLinalg/Fusion/IndexSpace.h"
#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::td {

class LoweringRules;

/// What the kernels of a group are made from.
struct FusionContext {
  LayoutAnalysis &analysis;
  /// Where the kernels, and all that the host computes for them, go.
  BufferBuilder &host;
  const LoweringRules &rules;
  /// The tensors that are computed where they are needed.
  const DenseSet<Value> &unstored;
  /// The storage of any other tensor.
  std::function<Value(Value)> getBuffer;
  /// One coordinate of each element that a count has found.
  std::function<Strided(CountOp, size_t dim)> getColumn;
  /// What the rules of some ops have prepared.
  DenseMap<Operation *, SmallVector<Strided, 0>> tables =
      DenseMap<Operation *, SmallVector<Strided, 0>>();
};

/// An `i1`. NaNs and denormals count, and `-0.0` does not.
Value isNonzero(ImplicitLocOpBuilder &b, Value element);

/// The region of a loop op under construction. Each stored element that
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
  /// What `region` yields for `arguments`, at the point `loops` of its linalg
  /// op. `extents` has those of the loops that are known.
  Value evaluateRegion(Region &region, ValueRange arguments,
                       const Point &loops = {},
                       ArrayRef<std::optional<Expr>> extents = {});
  /// The place in the source of a reshape to `shape.sizes`.
  Point toReshapeSource(const OpShape &shape, const Point &point);
  Value load(const Strided &elements, const Point &point);
  Value materialize(const Index &index);
  Value choose(Value condition, Branch ifTrue, Branch ifFalse);
  /// `step` maps each index and the carried values to the next ones.
  SmallVector<Value>
  loop(Value first, Value last, ValueRange initial,
       function_ref<SmallVector<Value>(Value, ValueRange)> step);

  Value emitOnHost(Expr expr);
  Index add(const Index &first, const Index &second);
  Index scale(const Index &index, Expr factor);
  /// The quotient and the remainder.
  std::pair<Index, Index> divide(const Index &index, Expr divisor);
  Value ifBelow(const Index &index, Expr bound, Branch below, Branch otherwise);
  Value ifWithin(const Point &point, const Exprs &first, const Exprs &sizes,
                 function_ref<Value(const Point &)> inside, Branch outside);

  /// Reports an error unless `holds`, and goes on. `message` has a `{}` for
  /// each of the `values`, which are of type `index`.
  void require(Operation *op, Value holds, int32_t code, StringRef message,
               ValueRange values);

  /// Adds an output, and returns its element. The loops that `point` does not
  /// move along are reductions.
  Value addOutput(const Strided &target, const Point &point);
  /// Combines `term` with the running total, once, and returns the result.
  Value accumulate(Value term);

  /// Each of these makes the op. `written` is one of the buffers that it
  /// writes.
  void createGeneric(Value element, const Strided &written);
  /// Its outputs are the totals and `written`.
  void createScan(Value element, Value start, const Strided &written);
  void createCount(Value flag, const Strided &flags, const Strided &counter);
  /// It adds up the `term`s of all points.
  void createTotal(Value term, const Strided &counter);
  /// The outputs have a row for each `length` points.
  void createSort(Value element, const Strided &values, const Strided &order,
                  Expr length, Expr skip, bool isDescending);
  /// The points that differ in `distinct` write different elements.
  void createScatter(const Strided &written, const Point &distinct);

  /// In a scan: the total of the points before this one.
  Value total;
  arith::AtomicRMWKind totalKind = {};
  const IndexSpace space;
  FusionContext &context;
  /// The indices that are known to be at least 0, and less than these.
  DenseMap<Value, Expr> indexBounds;
  /// The values of `linalg.index`, with the extents of their loops.
  DenseMap<Value, std::pair<Index, Expr>> coordinates;
  /// If there are any, these would make the body simpler: start again with
  /// them.
  SmallVector<IndexSpace, 0> betterSpaces;
  ImplicitLocOpBuilder b;

private:
  /// It may ask for a cut that would decide it.
  std::optional<bool> decideBelow(const Index &index, Expr bound);
  Value ifWithinAtOnce(const Point &relative, const Exprs &first,
                       const Exprs &sizes, Branch inside, Branch outside);

  bool isOutsideWindow = false;
  struct Operands {
    SmallVector<Value> inputs, outputs;
    SmallVector<AffineMap> maps;
  };
  Operands createOperands(const Strided &written);
  void giveRegionTo(Operation *op, ValueRange yielded, size_t numArguments);

  Value load(Value tensor, const Point &point);
  SymbolicLayout getLayoutInLoops(const SymbolicLayout &layout,
                                  const Point &point) const;

  Freedom freedom;
  std::unique_ptr<Block> block = std::make_unique<Block>();
  /// Within a branch, an element may not exist at every point of the loops.
  unsigned branchDepth = 0;
  /// What this point adds to the total of a scan.
  Value term;

  /// Their layouts have a stride for each loop.
  SmallVector<Strided, 0> inputs, outputs;
  /// The elements that are at hand, here or in an enclosing block.
  SmallVector<std::tuple<Value, Point, Value>, 0> known;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FUSION_FUSEDBODY_H
