//===- FusedKernels.cpp - The linalg ops for a group's results ------------===//
//
// A body is first tried on one loop for each dimension. Where it would have to
// divide or to branch, it asks for loops that are split or cut so that it need
// not, and is built again.
//
//===----------------------------------------------------------------------===//

#include "Conversion/TDToLinalg/FusedBody.h"

using namespace mlir;
using namespace mlir::td;
using Freedom = FusedBody::Freedom;

/// Each piece has code and parameters of its own, and each loop a division.
static constexpr size_t kMaxPieces = 9, kMaxLoops = 12;

void td::emitFusedCopy(FusionContext &context, Operation *op, Value storage) {
  // A reshape has its source's elements in order, and so needs no division.
  Value source = isa<ReshapeOp>(op) ? op->getOperand(0) : Value();
  Exprs sizes = context.analysis.getSizes(source ? source : op->getResult(0));
  Exprs strides = SymbolicLayout::rowMajor(sizes).strides;

  SmallVector<IndexSpace, 1> spaces = {IndexSpace::get(sizes)};
  for (size_t count = 1; !spaces.empty();) {
    IndexSpace space = spaces.pop_back_val();
    if (llvm::is_contained(space.extents, Expr(0)))
      continue;
    FusedBody body(context, space,
                   space.extents.size() >= kMaxLoops ? Freedom::None
                   : count < kMaxPieces              ? Freedom::CutToo
                                                     : Freedom::SplitLoops);
    Value element = source ? body.evaluate(source, space.point)
                           : body.evaluate(op, space.point);
    if (!body.betterSpaces.empty()) {
      count += body.betterSpaces.size() - 1;
      llvm::append_range(spaces, llvm::reverse(body.betterSpaces));
      continue;
    }
    Index place;
    for (auto [index, stride] : llvm::zip_equal(space.point, strides))
      place = place + index * stride;
    place.steps.resize(space.extents.size());
    body.createOp(
        context.host.view(storage, {space.extents, place.steps, place.start}),
        context.host.getMultiDimIdentityMap(space.extents.size()),
        utils::IteratorType::parallel, [&](Value) { return element; });
  }
}

Value td::emitFusedSelection(FusionContext &context, Value source, Value rows,
                             Value capacity) {
  BufferBuilder &host = context.host;
  IndexSpace space = IndexSpace::get(context.analysis.getSizes(source));
  if (llvm::is_contained(space.extents, Expr(0)))
    return host.createCounter();
  while (true) {
    // The elements must stay in order, so there is one piece.
    FusedBody body(context, space,
                   space.extents.size() < kMaxLoops ? Freedom::SplitLoops
                                                    : Freedom::None);
    Value element = body.evaluate(source, space.point);
    if (!body.betterSpaces.empty()) {
      space = body.betterSpaces.front();
      continue;
    }
    SmallVector<Value> coordinates;
    if (rows)
      for (const Index &index : space.point)
        coordinates.push_back(body.materialize(index));
    Value counter = host.createCounter();
    body.createOp(counter,
                  AffineMap::get(space.extents.size(), 0, host.getContext()),
                  utils::IteratorType::reduction, [&](Value before) {
                    return emitSelectionStep(body.b, element, before,
                                             coordinates, rows, capacity);
                  });
    return counter;
  }
}
