//===- FusedKernels.cpp - The linalg ops for a stored result --------------===//
//
// A body is first tried on one loop for each dimension. Where it would have to
// divide or to branch, it asks for loops that are split or cut so that it need
// not, and is built again.
//
//===----------------------------------------------------------------------===//

#include "Conversion/TDToLinalg/Fusion/FusedKernels.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::td;
using Freedom = FusedBody::Freedom;

/// Each piece has code and parameters of its own, and each loop a division.
static constexpr size_t kFewPieces = 9, kManyPieces = 40, kMaxLoops = 12;
/// From this size on, a branch at each point costs more than many pieces.
static constexpr int64_t kManyPoints = 1 << 16;

void td::forEachPiece(FusionContext &context, const Exprs &sizes,
                      Freedom freedom, function_ref<Value(FusedBody &)> build,
                      function_ref<void(FusedBody &, Value)> finish) {
  size_t mostPieces = isProved(isLess(productOf(sizes), kManyPoints))
                          ? kFewPieces
                          : kManyPieces;
  SmallVector<IndexSpace, 1> spaces = {IndexSpace::get(sizes)};
  for (size_t count = 1; !spaces.empty();) {
    IndexSpace space = spaces.pop_back_val();
    if (llvm::is_contained(space.extents, Expr(0)))
      continue;
    FusedBody body(context, space,
                   space.extents.size() >= kMaxLoops ? Freedom::None
                   : count < mostPieces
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

void td::emitFusedCopy(
    FusionContext &context, const Strided &target,
    function_ref<Value(FusedBody &, const Point &)> element) {
  forEachPiece(
      context, target.layout.sizes, Freedom::CutToo,
      [&](FusedBody &body) { return element(body, body.space.point); },
      [&](FusedBody &body, Value value) {
        body.addOutput(target, body.space.point);
        body.createGeneric(value, target);
      });
}

void td::copyTensor(FusionContext &context, Value tensor,
                    const Strided &target) {
  emitFusedCopy(context, target, [&](FusedBody &body, const Point &point) {
    return body.evaluate(tensor, point);
  });
}

void td::emitScan(FusionContext &context, const Strided &target, Type sumType,
                  ArrayRef<int64_t> along,
                  function_ref<Value(FusedBody &, const Point &)> element,
                  arith::AtomicRMWKind kind) {
  if (isProved(target.layout.isEmpty()))
    return;
  Exprs sizes = target.layout.sizes;
  for (int64_t dim : along)
    sizes[dim] = 1;
  BufferBuilder &host = context.host;
  Value start = arith::getIdentityValue(kind, sumType, host, host.getLoc());
  // With one point in each sum, it is a map.
  if (sizes == target.layout.sizes)
    return emitFusedCopy(context, target,
                         [&](FusedBody &body, const Point &point) {
                           body.total = start;
                           body.totalKind = kind;
                           return element(body, point);
                         });
  SymbolicLayout layout = SymbolicLayout::rowMajor(sizes);
  Strided totals{host.allocate(sumType, layout), layout};
  for (int64_t dim : along)
    totals.layout.strides[dim] = 0;
  forEachPiece(
      context, target.layout.sizes, Freedom::SplitLoops,
      [&](FusedBody &body) {
        body.total = body.addOutput(totals, body.space.point);
        body.totalKind = kind;
        return element(body, body.space.point);
      },
      [&](FusedBody &body, Value value) {
        body.addOutput(target, body.space.point);
        body.createScan(value, start, target);
      });
}

Strided td::allocateResult(FusionContext &context, Operation *op,
                           const SymbolicLayout &layout) {
  return {
      context.host.allocate(getElementTypeOrSelf(getTensorResult(op)), layout),
      layout};
}
