//===- FusedBody.cpp - Indices, branches and loads of a fused kernel ------===//

#include "Conversion/TDToLinalg/FusedBody.h"

#include "Conversion/Marks.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::td;

FusedBody::FusedBody(FusionContext &context, IndexSpace space, Freedom freedom)
    : space(std::move(space)),
      b(context.host.getLoc(), context.host.getContext()), context(context),
      freedom(freedom) {
  b.setInsertionPointToEnd(block.get());
}

Value FusedBody::emitOnHost(Expr expr) { return context.host.exprs.emit(expr); }

Value FusedBody::materialize(const Index &index) {
  Value sum = emitOnHost(index.start);
  for (auto [loop, step] : llvm::enumerate(index.steps)) {
    if (step == 0)
      continue;
    // It must lie directly in the op's block.
    ImplicitLocOpBuilder top(b.getLoc(), b.getContext());
    top.setInsertionPointToStart(block.get());
    Value term = linalg::IndexOp::create(top, loop);
    if (step != 1)
      term = arith::MulIOp::create(b, term, emitOnHost(step));
    sum = b.createOrFold<arith::AddIOp>(term, sum);
  }
  return index.computed ? b.createOrFold<arith::AddIOp>(index.computed, sum)
                        : sum;
}

Index FusedBody::scale(const Index &index, Expr factor) {
  Index product = index * factor;
  if (index.computed)
    product.computed =
        b.createOrFold<arith::MulIOp>(index.computed, emitOnHost(factor));
  return product;
}

std::pair<Index, Index> FusedBody::divide(const Index &index, Expr divisor) {
  if (auto linear = space.divide(index, divisor))
    return *linear;
  if (freedom != Freedom::None && betterSpaces.empty())
    if (std::optional<IndexSpace> split = space.splitLoopFor(index, divisor))
      betterSpaces = {*split};
  // Even where no element exists, the division may be hoisted and run.
  Value number = materialize(index), by = emitOnHost(maximum(divisor, Expr(1)));
  return {{0, {}, arith::DivUIOp::create(b, number, by)},
          {0, {}, arith::RemUIOp::create(b, number, by)}};
}

Value FusedBody::ifBelow(const Index &index, Expr bound, Branch below,
                         Branch otherwise) {
  if (std::optional<bool> isBelow = space.isBelow(index, bound))
    return *isBelow ? below() : otherwise();
  if (freedom == Freedom::CutToo && betterSpaces.empty())
    if (auto parts = space.cutFor(index, bound))
      betterSpaces.assign(parts->begin(), parts->end());
  // This body will be thrown away.
  if (!betterSpaces.empty())
    return below();

  Value number = materialize(index);
  return choose(arith::CmpIOp::create(b, arith::CmpIPredicate::slt, number,
                                      emitOnHost(bound)),
                below, otherwise);
}

Value FusedBody::choose(Value condition, Branch ifTrue, Branch ifFalse) {
  auto yield = [&](Branch branch) {
    return [this, branch](OpBuilder &, Location) {
      llvm::SaveAndRestore deeper(branchDepth, branchDepth + 1);
      size_t outer = known.size();
      scf::YieldOp::create(b, branch());
      known.truncate(outer);
    };
  };
  return scf::IfOp::create(b, condition, yield(ifTrue), yield(ifFalse))
      .getResult(0);
}

/// `inside` gets the point relative to the window.
Value FusedBody::ifWithin(const Point &point, const Exprs &first,
                          const Exprs &sizes,
                          function_ref<Value(const Point &)> inside,
                          Branch outside) {
  if (llvm::is_contained(sizes, Expr(0)))
    return outside();
  Point relative;
  for (auto [index, offset] : llvm::zip_equal(point, first))
    relative.push_back(index + Index{0 - offset});
  std::function<Value(size_t)> from = [&](size_t dim) -> Value {
    if (dim == point.size())
      return inside(relative);
    auto beforeEnd = [&] {
      return ifBelow(
          relative[dim], sizes[dim], [&] { return from(dim + 1); }, outside);
    };
    return first[dim] == 0 ? beforeEnd()
                           : ifBelow(relative[dim], 0, outside, beforeEnd);
  };
  return from(0);
}

Value FusedBody::load(Value tensor, const Point &point) {
  Type element = getElementTypeOrSelf(tensor);
  SplatElementsAttr splat;
  if (matchPattern(tensor, m_Constant(&splat)) && !isa<ComplexType>(element) &&
      (element.isSignlessIntOrIndexOrFloat()))
    return arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());

  return load(
      {context.getBuffer(tensor), context.analysis.getInfo(tensor).layout},
      point);
}

SymbolicLayout FusedBody::getLayoutInLoops(const SymbolicLayout &layout,
                                           const Point &point) const {
  Index place{layout.offset};
  for (auto [index, stride] : llvm::zip_equal(point, layout.strides))
    place = place + index * stride;
  place.steps.resize(space.extents.size());
  return {space.extents, place.steps, place.start};
}

Value FusedBody::load(const Strided &elements, const Point &point) {
  auto isLinear = [](const Index &index) { return !index.computed; };
  if (branchDepth != 0 || !llvm::all_of(point, isLinear)) {
    auto indices = llvm::map_to_vector(
        point, [&](const Index &i) { return materialize(i); });
    auto load = memref::LoadOp::create(
        b, context.host.view(elements.storage, elements.layout), indices);
    load->setAttr(kInBounds, b.getUnitAttr());
    return load;
  }
  SymbolicLayout layout = getLayoutInLoops(elements.layout, point);
  for (auto [index, input] : llvm::enumerate(inputs))
    if (input.storage == elements.storage &&
        input.layout.strides == layout.strides &&
        input.layout.offset == layout.offset)
      return block->getArgument(index);
  inputs.push_back({elements.storage, layout});
  return block->insertArgument(
      inputs.size() - 1, getElementTypeOrSelf(elements.storage), b.getLoc());
}

Value FusedBody::evaluate(Value tensor, const Point &point) {
  if (!isa<TensorType>(tensor.getType()))
    return tensor;
  for (const auto &[other, where, element] : known)
    if (other == tensor && where == point)
      return element;
  Value element = context.unstored.contains(tensor)
                      ? evaluate(tensor.getDefiningOp(), point)
                      : load(tensor, point);
  known.emplace_back(tensor, point, element);
  return element;
}

void FusedBody::require(Operation *op, Value holds, std::string message,
                        ValueRange values) {
  Value no = arith::ConstantIntOp::create(b, 0, 1);
  Value fails = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, holds, no);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(scf::IfOp::create(b, fails).thenBlock());
  for (Value value : values)
    if (context.host.reportValues)
      func::CallOp::create(b, kReportValue, TypeRange(), value);
    else
      message.replace(message.find("{}"), 2, "?");
  cf::AssertOp::create(b, op->getLoc(), no,
                       op->getName().stripDialect().str() + ": " + message)
      ->setAttr(kContinues, b.getUnitAttr());
}

Value FusedBody::addOutput(const Strided &target, const Point &point) {
  outputs.push_back({target.storage, getLayoutInLoops(target.layout, point)});
  return block->addArgument(getElementTypeOrSelf(target.storage), b.getLoc());
}

linalg::GenericOp FusedBody::createOp(ValueRange yielded,
                                      const Strided &written,
                                      const Point &distinct) {
  BufferBuilder &host = context.host;
  size_t rank = space.extents.size();
  // Every input has every loop, and one at least is there to give the extents.
  if (inputs.empty() &&
      (outputs.empty() ||
       llvm::is_contained(outputs.back().layout.strides, Expr(0)))) {
    inputs.push_back({written.storage, {space.extents, Exprs(rank, Expr(0))}});
    block->insertArgument(0U, getElementTypeOrSelf(written.storage),
                          b.getLoc());
  }
  SmallVector<Value> in, out;
  SmallVector<AffineMap> maps(inputs.size(), b.getMultiDimIdentityMap(rank));
  for (const Strided &input : inputs)
    in.push_back(host.view(input.storage, input.layout));

  SmallVector iterators(rank, utils::IteratorType::parallel);
  for (const Strided &output : outputs) {
    SmallVector<int64_t> loops;
    for (auto [loop, stride] : llvm::enumerate(output.layout.strides))
      if (stride == 0)
        iterators[loop] = utils::IteratorType::reduction;
      else
        loops.push_back(static_cast<int64_t>(loop));
    out.push_back(host.view(output.storage, output.layout.permuted(loops)));
    maps.push_back(AffineMap::getMultiDimMapWithTargets(
        rank, SmallVector<unsigned>(loops.begin(), loops.end()),
        b.getContext()));
  }
  for (size_t loop : llvm::seq(outputs.empty() ? rank : 0))
    if (llvm::all_of(distinct,
                     [&](const Index &i) { return i.getStep(loop) == 0; }))
      iterators[loop] = utils::IteratorType::reduction;

  linalg::YieldOp::create(b, yielded);
  auto op = linalg::GenericOp::create(host, in, out, maps, iterators);
  op.getRegion().push_back(block.release());
  return op;
}
