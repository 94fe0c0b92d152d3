//===- FusedKernels.cpp - The linalg ops for a stored result --------------===//
//
// A body is first tried on one loop for each dimension. Where it would have to
// divide or to branch, it asks for loops that are split or cut so that it need
// not, and is built again.
//
//===----------------------------------------------------------------------===//

#include "Conversion/TDToLinalg/FusedKernels.h"

#include "Conversion/Marks.h"
#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;
using arith::CmpIPredicate;
using Freedom = FusedBody::Freedom;

/// Each piece has code and parameters of its own, and each loop a division.
static constexpr size_t kMaxPieces = 9, kMaxLoops = 12;

void td::forEachPiece(FusionContext &context, const Exprs &sizes,
                      Freedom freedom, function_ref<Value(FusedBody &)> build,
                      function_ref<void(FusedBody &, Value)> finish) {
  SmallVector<IndexSpace, 1> spaces = {IndexSpace::get(sizes)};
  for (size_t count = 1; !spaces.empty();) {
    IndexSpace space = spaces.pop_back_val();
    if (llvm::is_contained(space.extents, Expr(0)))
      continue;
    FusedBody body(context, space,
                   space.extents.size() >= kMaxLoops ? Freedom::None
                   : count < kMaxPieces
                       ? freedom
                       : std::min(freedom, Freedom::SplitLoops));
    Value value = build(body);
    if (body.betterSpaces.empty()) {
      finish(body, value);
      continue;
    }
    count += body.betterSpaces.size() - 1;
    llvm::append_range(spaces, llvm::reverse(body.betterSpaces));
  }
}

static void storeElement(FusedBody &body, const Strided &target,
                         ValueRange yielded) {
  body.addOutput(target, body.space.point);
  body.createOp(yielded, target);
}

void td::emitFusedCopy(
    FusionContext &context, const Strided &target,
    function_ref<Value(FusedBody &, const Point &)> element) {
  forEachPiece(
      context, target.layout.sizes, Freedom::CutToo,
      [&](FusedBody &body) { return element(body, body.space.point); },
      [&](FusedBody &body, Value value) { storeElement(body, target, value); });
}

static void copyTensor(FusionContext &context, Value tensor,
                       const Strided &target) {
  emitFusedCopy(context, target, [&](FusedBody &body, const Point &point) {
    return body.evaluate(tensor, point);
  });
}

/// Stores what `element` gives, in the order of the dimensions `along`, for
/// which `body.total` carries a sum from one point to the next.
static void emitScan(FusionContext &context, const Strided &target,
                     Type sumType, ArrayRef<int64_t> along,
                     function_ref<Value(FusedBody &, const Point &)> element) {
  if (isProved(target.layout.isEmpty()))
    return;
  Exprs sizes = target.layout.sizes;
  for (int64_t dim : along)
    sizes[dim] = 1;
  Strided totals =
      context.host.allocateFilled(sizes, context.host.getZeroAttr(sumType));
  for (int64_t dim : along)
    totals.layout.strides[dim] = 0;
  forEachPiece(
      context, target.layout.sizes, Freedom::SplitLoops,
      [&](FusedBody &body) {
        body.total = body.addOutput(totals, body.space.point);
        return element(body, body.space.point);
      },
      [&](FusedBody &body, Value value) {
        storeElement(body, target, {body.total, value});
      });
}

static void emitReduction(FusionContext &context, linalg::LinalgOp op,
                          const Strided &target) {
  // The schedules start from the value of a fill, and need no kernel for it.
  BufferBuilder &host = context.host;
  Value init = op.getDpsInits().front(), start;
  SplatElementsAttr splat;
  Type element = getElementTypeOrSelf(init);
  if (isa_and_present<linalg::FillOp, tensor::SplatOp>(init.getDefiningOp()))
    start = init.getDefiningOp()->getOperand(0);
  else if (matchPattern(init, m_Constant(&splat)) &&
           element.isSignlessIntOrFloat())
    start = arith::ConstantOp::create(host, splat.getSplatValue<TypedAttr>());
  if (start && start.getType() == element)
    linalg::FillOp::create(host, start, target.storage);
  else
    copyTensor(context, init, target);

  SmallVector<OpOperand *> inputs = op.getDpsInputOperands();
  OpOperand *full = *llvm::find_if(inputs, [&](OpOperand *input) {
    return op.getMatchingIndexingMap(input).isPermutation();
  });
  Exprs extents(op.getNumLoops());
  for (auto [dim, size] :
       llvm::enumerate(context.analysis.getSizes(full->get())))
    extents[op.getMatchingIndexingMap(full).getDimPosition(dim)] = size;
  AffineMap kept = op.getIndexingMapsArray().back();
  forEachPiece(
      context, extents, Freedom::SplitLoops,
      [&](FusedBody &body) {
        Point place;
        for (unsigned dim : llvm::seq(kept.getNumResults()))
          place.push_back(body.space.point[kept.getDimPosition(dim)]);
        return body.evaluateStep(op, body.space.point,
                                 body.addOutput(target, place));
      },
      [&](FusedBody &body, Value value) { body.createOp(value, target); });
}

static void emitScatter(FusionContext &context, ScatterOp op,
                        const Strided &target) {
  copyTensor(context, op.getDest(), target);
  IndexedShape shape = context.analysis.getIndexedShape(op);
  auto build = [&](FusedBody &body) {
    const Point &point = body.space.point;
    Value value = body.evaluateBroadcast(op.getValues(), shape.sizes, point);
    SmallVector<Value> place;
    for (const Index &index :
         body.toIndexed(op, op.getIndices(), op.getDims(), point))
      place.push_back(body.materialize(index));
    Value view = context.host.view(target.storage, target.layout);
    if (!op.getAccumulate())
      memref::StoreOp::create(body.b, value, view, place);
    else
      memref::AtomicRMWOp::create(body.b,
                                  isa<FloatType>(value.getType())
                                      ? arith::AtomicRMWKind::addf
                                      : arith::AtomicRMWKind::addi,
                                  value, view, place);
    return Value();
  };
  forEachPiece(context, shape.sizes, Freedom::SplitLoops, build,
               [&](FusedBody &body, Value) {
                 Point plain;
                 for (auto [dim, index] : llvm::enumerate(body.space.point))
                   if (!shape.isIndexed(dim))
                     plain.push_back(index);
                 body.createOp({}, target, plain)
                     ->setAttr(kUnordered, context.host.getUnitAttr());
               });
}

/// The dimensions at the end along which the mask is repeated form rows. Each
/// row that is replaced takes the next one of the source.
static void emitMaskedScatter(FusionContext &context, MaskedScatterOp op,
                              const Strided &target) {
  BufferBuilder &host = context.host;
  const Exprs &sizes = target.layout.sizes;
  if (isProved(target.layout.isEmpty()))
    return;
  SymbolicLayout mask =
      context.analysis.getInfo(op.getMask()).layout.expanded(sizes);
  size_t leading = sizes.size();
  while (leading > 1 &&
         (sizes[leading - 1] == 1 || mask.strides[leading - 1] == 0))
    --leading;
  Exprs rows = ArrayRef(sizes).drop_front(leading);
  Expr width = productOf(rows);
  Expr available = productOf(context.analysis.getSizes(op.getSource()));
  rows.insert(rows.begin(),
              divideExactly(available, width)
                  .value_or(divide(available, maximum(width, Expr(1)))));

  // The source's row for a point, or -1.
  auto findRow = [&](FusedBody &body, Point point) -> Value {
    ImplicitLocOpBuilder &b = body.b;
    point.resize(sizes.size());
    Value isSet =
        isNonzero(b, body.evaluateBroadcast(op.getMask(), sizes, point));
    Value row = arith::IndexCastOp::create(b, b.getIndexType(), body.total);
    body.total = arith::AddIOp::create(
        b, body.total, arith::ExtUIOp::create(b, b.getI64Type(), isSet));
    Value none = host.exprs.emit(-1);
    row = arith::SelectOp::create(b, isSet, row, none);
    Value exists = arith::CmpIOp::create(b, CmpIPredicate::slt, row,
                                         host.exprs.emit(rows[0]));
    // masked_scatter.C3
    body.require(op, exists,
                 "the mask selects more elements than the {} of the source",
                 host.exprs.emit(available));
    return arith::SelectOp::create(b, exists, row, none);
  };
  auto take = [&](FusedBody &body, Value row, const Point &point) {
    auto replacement = [&] {
      Point place = {{0, {}, row}};
      place.append(point.begin() + leading, point.end());
      return body.evaluateReshaped(op.getSource(), rows, place);
    };
    auto kept = [&] { return body.evaluate(op.getDest(), point); };
    if (available == 0)
      return kept();
    return body.choose(arith::CmpIOp::create(body.b, CmpIPredicate::slt, row,
                                             host.exprs.emit(0)),
                       kept, replacement);
  };

  auto along = llvm::to_vector(llvm::seq(static_cast<int64_t>(leading)));
  if (width == 1)
    return emitScan(context, target, host.getI64Type(), along,
                    [&](FusedBody &body, const Point &point) {
                      // Outside the branch, it is read in vectors.
                      body.evaluate(op.getDest(), point);
                      return take(body, findRow(body, point), point);
                    });
  // Empty rows have no element of the mask to read.
  Exprs places = ArrayRef(sizes).take_front(leading);
  places[0] = places[0] * minimum(width, Expr(1));
  SymbolicLayout layout = SymbolicLayout::rowMajor(places);
  Strided found{host.allocate(host.getIndexType(), layout), layout};
  emitScan(context, found, host.getI64Type(), along, findRow);
  emitFusedCopy(context, target, [&](FusedBody &body, const Point &point) {
    return take(body,
                body.load(found, Point(point.begin(), point.begin() + leading)),
                point);
  });
}

static void emitConcatByParts(FusionContext &context, tensor::ConcatOp op,
                              Strided part) {
  SymbolicLayout &layout = part.layout;
  for (Value input : op.getInputs()) {
    layout.sizes = context.analysis.getSizes(input);
    copyTensor(context, input, part);
    layout.offset =
        layout.offset + layout.sizes[op.getDim()] * layout.strides[op.getDim()];
  }
}

void td::emitFusedResult(FusionContext &context, Operation *op, CumsumOp scan,
                         const Strided &target) {
  LayoutAnalysis &analysis = context.analysis;
  auto element = [&](FusedBody &body, const Point &point) {
    return body.evaluate(op, point);
  };
  if (scan)
    return emitScan(context, target,
                    getSumType(scan.getType().getElementType()),
                    static_cast<int64_t>(scan.getDim()), element);
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return emitScatter(context, scatter, target);
  if (auto scatter = dyn_cast<MaskedScatterOp>(op))
    return emitMaskedScatter(context, scatter, target);
  if (isLongReduction(op))
    return emitReduction(context, cast<linalg::LinalgOp>(op), target);

  if (isWideConcat(op))
    return emitConcatByParts(context, cast<tensor::ConcatOp>(op), target);

  // A reshape has its source's elements in order, and so needs no division.
  if (isa<ReshapeOp>(op))
    return copyTensor(
        context, op->getOperand(0),
        {target.storage,
         SymbolicLayout::rowMajor(analysis.getSizes(op->getOperand(0)))});
  // What surrounds a part of an empty tensor need not be written.
  auto insert = dyn_cast<tensor::InsertSliceOp>(op);
  if (!insert || !insert.getDest().getDefiningOp<tensor::EmptyOp>() ||
      insert.getDroppedDims().any())
    return emitFusedCopy(context, target, element);
  Strided part = target;
  part.layout.sizes = analysis.getSizes(insert.getSource());
  for (auto [first, stride] :
       llvm::zip_equal(analysis.importIndices(insert.getMixedOffsets()),
                       part.layout.strides))
    part.layout.offset = part.layout.offset + first * stride;
  copyTensor(context, insert.getSource(), part);
}
