//===- FusedBody.cpp - Indices, branches and loads of a fused kernel ------===//

#include "Conversion/TDToLinalg/Fusion/FusedBody.h"

#include "TensorDialect/Kernel/Attributes.h"
#include "TensorDialect/Kernel/LoopOp.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::td;

FusedBody::FusedBody(FusionContext &context, IndexSpace space, Freedom freedom)
    : space(std::move(space)), context(context),
      b(context.host.getLoc(), context.host.getContext()), freedom(freedom) {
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

Index FusedBody::add(const Index &first, const Index &second) {
  Index sum = first + second;
  if (first.computed && second.computed)
    sum.computed = arith::AddIOp::create(b, first.computed, second.computed);
  return sum;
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

std::optional<bool> FusedBody::decideBelow(const Index &index, Expr bound) {
  if (std::optional<bool> isBelow = space.isBelow(index, bound))
    return isBelow;
  if (freedom == Freedom::CutToo && betterSpaces.empty())
    if (auto parts = space.cutFor(index, bound))
      betterSpaces.assign(parts->begin(), parts->end());
  // This body will be thrown away, so either answer will do.
  return betterSpaces.empty() ? std::nullopt : std::optional(true);
}

Value FusedBody::ifBelow(const Index &index, Expr bound, Branch below,
                         Branch otherwise) {
  if (std::optional<bool> isBelow = decideBelow(index, bound))
    return *isBelow ? below() : otherwise();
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

SmallVector<Value>
FusedBody::loop(Value first, Value last, ValueRange initial,
                function_ref<SmallVector<Value>(Value, ValueRange)> step) {
  auto build = [&](OpBuilder &, Location, Value index, ValueRange carried) {
    llvm::SaveAndRestore deeper(branchDepth, branchDepth + 1);
    size_t outer = known.size();
    scf::YieldOp::create(b, step(index, carried));
    known.truncate(outer);
  };
  return scf::ForOp::create(b, first, last, emitOnHost(1), initial, build)
      .getResults();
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
  // A branch for each edge repeats what is outside, so in a chain of windows
  // only the first has those.
  if (isOutsideWindow)
    return ifWithinAtOnce(
        relative, first, sizes, [&] { return inside(relative); }, outside);
  auto beyond = [&] {
    llvm::SaveAndRestore isOutside(isOutsideWindow, true);
    return outside();
  };
  std::function<Value(size_t)> from = [&](size_t dim) -> Value {
    if (dim == point.size())
      return inside(relative);
    auto beforeEnd = [&] {
      return ifBelow(
          relative[dim], sizes[dim], [&] { return from(dim + 1); }, beyond);
    };
    return first[dim] == 0 ? beforeEnd()
                           : ifBelow(relative[dim], 0, beyond, beforeEnd);
  };
  return from(0);
}

Value FusedBody::ifWithinAtOnce(const Point &relative, const Exprs &first,
                                const Exprs &sizes, Branch inside,
                                Branch outside) {
  Value isInside;
  for (auto [index, offset, size] : llvm::zip_equal(relative, first, sizes)) {
    std::optional<bool> isBefore = offset == 0 ? false : decideBelow(index, 0);
    if (isBefore == true)
      return outside();
    std::optional<bool> isBeforeEnd = decideBelow(index, size);
    if (isBeforeEnd == false)
      return outside();
    if (isBefore && isBeforeEnd)
      continue;
    Value number = materialize(index);
    Value fits = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, number,
                                       emitOnHost(size));
    isInside = isInside ? arith::AndIOp::create(b, isInside, fits) : fits;
  }
  return isInside ? choose(isInside, inside, outside) : inside();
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

void FusedBody::require(Operation *op, Value holds, int32_t code,
                        StringRef message, ValueRange values) {
  tdk::CheckOp::create(b, op->getLoc(), holds,
                       (op->getName().stripDialect() + ": " + message).str(),
                       values, code,
                       /*continues=*/true);
}

Value FusedBody::accumulate(Value added) {
  if (term)
    llvm::reportFatalInternalError("a kernel has two running sums");
  term = added;
  return arith::getReductionOp(totalKind, b, b.getLoc(), total, term);
}

Value FusedBody::addOutput(const Strided &target, const Point &point) {
  outputs.push_back({target.storage, getLayoutInLoops(target.layout, point)});
  return block->addArgument(getElementTypeOrSelf(target.storage), b.getLoc());
}

FusedBody::Operands FusedBody::createOperands(const Strided &written) {
  size_t rank = space.extents.size();
  // Every input has every loop, and one at least is there to give the extents.
  if (inputs.empty() &&
      (outputs.empty() ||
       llvm::is_contained(outputs.back().layout.strides, Expr(0)))) {
    inputs.push_back({written.storage, {space.extents, Exprs(rank, Expr(0))}});
    block->insertArgument(0U, getElementTypeOrSelf(written.storage),
                          b.getLoc());
  }
  Operands operands;
  operands.maps.assign(inputs.size(), b.getMultiDimIdentityMap(rank));
  for (const Strided &input : inputs)
    operands.inputs.push_back(context.host.view(input.storage, input.layout));
  for (const Strided &output : outputs) {
    SmallVector<int64_t> loops;
    for (auto [loop, stride] : llvm::enumerate(output.layout.strides))
      if (stride != 0)
        loops.push_back(static_cast<int64_t>(loop));
    operands.outputs.push_back(
        context.host.view(output.storage, output.layout.permuted(loops)));
    operands.maps.push_back(AffineMap::getMultiDimMapWithTargets(
        rank, SmallVector<unsigned>(loops.begin(), loops.end()),
        b.getContext()));
  }
  return operands;
}

void FusedBody::giveRegionTo(Operation *op, ValueRange yielded,
                             size_t numArguments) {
  Region region;
  region.push_back(block.release());
  takeLinalgRegion(op, region, yielded, numArguments);
}

void FusedBody::createGeneric(Value element, const Strided &written) {
  Operands operands = createOperands(written);
  SmallVector<utils::IteratorType> iterators;
  for (Expr stride : outputs.front().layout.strides)
    iterators.push_back(stride == 0 ? utils::IteratorType::reduction
                                    : utils::IteratorType::parallel);
  linalg::YieldOp::create(b, element);
  linalg::GenericOp::create(context.host, operands.inputs, operands.outputs,
                            operands.maps, iterators)
      .getRegion()
      .push_back(block.release());
}

void FusedBody::createScan(Value element, Value start, const Strided &written) {
  Operands operands = createOperands(written);
  auto scan = tdk::ScanOp::create(
      context.host, totalKind, operands.inputs, operands.outputs[0],
      operands.outputs[1], start, b.getAffineMapArrayAttr(operands.maps));
  // A region that ignores its input never asks for the running sum.
  giveRegionTo(scan, {term ? term : start, element}, inputs.size() + 1);
}

void FusedBody::createCount(Value flag, const Strided &flags,
                            const Strided &counter) {
  addOutput(flags, space.point);
  Operands operands = createOperands(flags);
  auto count = tdk::CountOp::create(
      context.host, operands.inputs, operands.outputs[0],
      context.host.view(counter.storage, counter.layout),
      b.getAffineMapArrayAttr(operands.maps), /*deferred_up_to=*/nullptr);
  giveRegionTo(count, flag, inputs.size());
}

void FusedBody::createTotal(Value added, const Strided &counter) {
  addOutput(counter, {});
  if (space.extents.empty())
    return createGeneric(added, counter);
  Operands operands = createOperands(counter);
  BufferBuilder &host = context.host;
  Value zero = arith::ConstantIntOp::create(host, 0, 64);
  auto sum = tdk::ReduceOp::create(host, arith::AtomicRMWKind::addi,
                                   operands.inputs, operands.outputs[0], zero,
                                   b.getAffineMapArrayAttr(operands.maps));
  giveRegionTo(sum, added, inputs.size());
}

void FusedBody::createSort(Value element, const Strided &values,
                           const Strided &order, Expr length, Expr skip,
                           bool isDescending) {
  Operands operands = createOperands(values);
  BufferBuilder &host = context.host;
  SmallVector<Value> rest = {host.view(values.storage, values.layout),
                             host.view(order.storage, order.layout),
                             emitOnHost(length), emitOnHost(skip)};
  auto sort = tdk::SortOp::create(host, operands.inputs, rest[0], rest[1],
                                  rest[2], rest[3], isDescending,
                                  b.getAffineMapArrayAttr(operands.maps));
  giveRegionTo(sort, element, inputs.size());
}

void FusedBody::createScatter(const Strided &written, const Point &distinct) {
  Operands operands = createOperands(written);
  SmallVector<int64_t> loops;
  for (int64_t loop : llvm::seq<int64_t>(std::ssize(space.extents)))
    if (llvm::any_of(distinct,
                     [&](const Index &i) { return i.getStep(loop) != 0; }))
      loops.push_back(loop);
  auto scatter = tdk::ScatterOp::create(context.host, operands.inputs, loops,
                                        b.getAffineMapArrayAttr(operands.maps));
  giveRegionTo(scatter, {}, inputs.size());
}
