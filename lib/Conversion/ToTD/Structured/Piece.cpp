//===- Piece.cpp - A nest's values within a domain, as tensors ------------===//

#include "Conversion/ToTD/Structured/Piece.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;

static int64_t findPosition(ArrayRef<int64_t> list, int64_t entry) {
  return llvm::find(list, entry) - list.begin();
}

void Piece::plan(Value value, DenseSet<Value> &seen) {
  Operation *op = value.getDefiningOp();
  if (!op || !nest.contains(value) || !seen.insert(value).second)
    return;
  auto isData = [&](Value input) { return nest.asRead(input) != nullptr; };
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    if (!nest.dependsOn(branch.getCondition(), isData) &&
        forms.decide(branch.getCondition()))
      plan(forms.resolve(value), seen);
  } else if (nest.asRead(value)) {
    // An index from data is planned with its own tensor.
    for (Value index : op->getOperands().drop_front())
      if (!nest.dependsOn(index, isData))
        forms.get(index);
  } else {
    for (Value operand : op->getOperands())
      plan(operand, seen);
  }
}

Value Piece::build(Raising &raising, const Domain &domain, const Goal &goal) {
  Piece piece(raising, domain, goal);
  DenseSet<Value> seen;
  piece.plan(goal.value, seen);
  if (std::optional<Refinement> split = piece.forms.wantedSplit;
      split && domain.extents.size() < kMaxRank &&
      (llvm::is_contained(domain.kept, split->loop) ||
       llvm::is_contained(domain.reduced, split->loop)))
    return piece.buildSplit(*split);
  if (std::optional<Refinement> cut = piece.forms.wantedCut;
      cut && !goal.total && raising.cutsLeft > 0 &&
      llvm::is_contained(domain.kept, cut->loop))
    return piece.buildCut(*cut);
  return piece.buildWhole();
}

Value Piece::buildSplit(const Refinement &split) {
  Domain parts = domain.split(split.loop, split.number);
  bool repeats =
      !goal.total && (!goal.keepsAsserts || nest.asserts.empty()) &&
      parts.extents.back().isConstant() &&
      !Forms(nest, parts).getLoops(goal.value).test(domain.extents.size());
  if (!repeats)
    return b.reshape(build(raising, parts, goal),
                     domain.getExtents(domain.kept));
  SmallVector<int64_t> counts(domain.kept.size(), 1);
  counts[findPosition(domain.kept, split.loop)] =
      parts.extents.back().getStatic();
  Value once =
      build(raising, domain.restrict(split.loop, 0, split.number), goal);
  // One tile repeats along all dimensions.
  if (auto tile = once.getDefiningOp<TileOp>();
      tile && tile->use_empty() && tile.getRepeats().empty() &&
      tile.getStaticRepeats().size() == counts.size()) {
    for (auto [count, inner] : llvm::zip_equal(counts, tile.getStaticRepeats()))
      count *= inner;
    once = tile.getSource();
  }
  return TileOp::create(b, once, ValueRange(), counts);
}

Value Piece::buildCut(const Refinement &cut) {
  --raising.cutsLeft;
  int64_t dim = findPosition(domain.kept, cut.loop);
  int64_t rest = domain.extents[cut.loop].getStatic() - cut.number;
  SmallVector<Value> parts;
  for (const Domain &part : {domain.restrict(cut.loop, 0, cut.number),
                             domain.restrict(cut.loop, cut.number, rest)}) {
    Value tensor = build(raising, part, goal);
    auto inner = tensor.getDefiningOp<tensor::ConcatOp>();
    if (inner && inner->use_empty() && std::cmp_equal(inner.getDim(), dim))
      llvm::append_range(parts, inner.getInputs());
    else
      parts.push_back(tensor);
  }
  return tensor::ConcatOp::create(b, dim, parts);
}

Value Piece::emitLinear(const Linear &form, Type type) {
  Value sum;
  auto add = [&](Value term) {
    sum = sum ? arith::AddIOp::create(builder, sum, term) : term;
  };
  for (int64_t loop : form.getLoops()) {
    Value term = linalg::IndexOp::create(builder, findPosition(order, loop));
    add(form.steps[loop] == 1
            ? term
            : arith::MulIOp::create(builder, term, b.emit(form.steps[loop])));
  }
  if (!sum && form.offset.isConstant())
    return arith::ConstantOp::create(
        b, b.getIntegerAttr(type, form.offset.getStatic()));
  if (!sum || form.offset != 0)
    add(b.emit(form.offset));
  return getValueOrCreateCastToIndexLike(builder, b.getLoc(), type, sum);
}

Operation *Piece::emitCopy(Operation *op) {
  IRMapping inputs;
  for (Value input : Nest::getInputs(op))
    inputs.map(input, emit(input));
  return builder.clone(*op, inputs);
}

Value Piece::emit(Value value) {
  value = forms.resolve(value);
  if (!nest.contains(value))
    return value;
  if (Value known = emitted.lookupOrNull(value))
    return known;
  Value result;
  if (std::optional<bool> truth = forms.decide(value)) {
    result = arith::ConstantOp::create(b, b.getBoolAttr(*truth));
  } else if (std::optional<Linear> form = forms.get(value)) {
    result = emitLinear(*form, value.getType());
  } else if (tensor::ExtractOp op = nest.asRead(value)) {
    Read found = read(op);
    result = region.front().insertArgument(reads.size(), value.getType(),
                                           value.getLoc());
    reads.push_back(found);
  } else {
    Operation *computed = value.getDefiningOp();
    emitted.map(computed->getResults(), emitCopy(computed)->getResults());
    return emitted.lookup(value);
  }
  emitted.map(value, result);
  return result;
}

Value Piece::buildWhole() {
  order = domain.kept;
  if (goal.total)
    llvm::append_range(order, domain.reduced);
  Block *block =
      builder.createBlock(&region, {}, goal.value.getType(), b.getLoc());
  if (goal.total)
    emitted.map(goal.total, block->getArgument(0));
  if (goal.keepsAsserts)
    raising.checked.clear();
  Value value = emit(goal.value);
  for (cf::AssertOp check : nest.asserts)
    if (goal.keepsAsserts && !raising.checked.contains(check) &&
        forms.decide(check.getArg()) != true)
      emitCopy(check);
  if (goal.total || !block->empty())
    return buildGeneric(value);
  if (value.getParentBlock() != block)
    return b.fill(domain.getExtents(domain.kept), value);
  return buildMove(reads[cast<BlockArgument>(value).getArgNumber()]);
}

Value Piece::buildMove(Read read) {
  auto isRead = [&](int64_t loop) {
    return llvm::is_contained(read.loops, loop);
  };
  Exprs sizes = b.getSizes(read.tensor), squeezed, aligned, whole;
  SmallVector<int64_t> moving;
  for (auto [loop, size] : llvm::zip_equal(read.loops, sizes)) {
    if (loop != Read::kUnit) {
      moving.push_back(loop);
      squeezed.push_back(size);
    }
  }
  SmallVector<int64_t> permutation;
  for (int64_t loop : order) {
    if (isRead(loop))
      permutation.push_back(findPosition(moving, loop));
    aligned.push_back(isRead(loop) ? squeezed[permutation.back()] : 1);
    whole.push_back(isRead(loop) ? aligned.back() : domain.extents[loop]);
  }
  Value tensor = read.tensor;
  if (!llvm::is_sorted(permutation))
    tensor = b.permute(b.reshape(tensor, squeezed), permutation);
  // An expand adds leading dimensions itself.
  sizes = b.getSizes(tensor);
  if (sizes.size() > aligned.size() ||
      padWithOnes(sizes, aligned.size()) != aligned)
    tensor = b.reshape(tensor, aligned);
  return b.expand(tensor, whole);
}

Value Piece::buildGeneric(Value value) {
  linalg::YieldOp::create(builder, value);
  // Something must tell the extent of each reduced loop.
  for (int64_t loop : ArrayRef(order).drop_front(domain.kept.size())) {
    if (llvm::any_of(reads, [&](const Read &read) {
          return llvm::is_contained(read.loops, loop);
        }))
      continue;
    region.front().insertArgument(reads.size(), b.getI1Type(), b.getLoc());
    reads.push_back({b.empty({domain.extents[loop]}, b.getI1Type()), {loop}});
  }
  Exprs sizes = domain.getExtents(domain.kept);
  Value init;
  if (!goal.total)
    init = b.empty(sizes, value.getType());
  else if (Value start = b.findSplat(goal.init))
    init = b.fill(sizes, start);
  else
    init = b.reshape(goal.init, sizes);

  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  reads.push_back({init, domain.kept});
  for (const Read &read : reads) {
    auto indices = llvm::map_to_vector(read.loops, [&](int64_t loop) {
      return loop == Read::kUnit
                 ? b.getAffineConstantExpr(0)
                 : b.getAffineDimExpr(findPosition(order, loop));
    });
    operands.push_back(read.tensor);
    maps.push_back(AffineMap::get(order.size(), 0, indices, b.getContext()));
  }
  SmallVector iterators(domain.kept.size(), utils::IteratorType::parallel);
  iterators.resize(order.size(), utils::IteratorType::reduction);
  auto generic = linalg::GenericOp::create(b, init.getType(),
                                           ValueRange(operands).drop_back(),
                                           init, maps, iterators);
  generic.getRegion().takeBody(region);
  return generic.getResult(0);
}
