//===- Reads.cpp - A read of elements as views and a gather ---------------===//

#include "Conversion/ToTD/Structured/Piece.h"

#include "Conversion/ToTD/Raising.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

using arith::CmpIPredicate;

static unsigned getIndexBits(Value index) {
  return index.getType().isIndex() ? 64
                                   : index.getType().getIntOrFloatBitWidth();
}

/// The same number, in the narrowest type that a gather takes.
static Value skipWidening(Value index) {
  while (isa_and_present<arith::IndexCastOp, arith::ExtSIOp>(
      index.getDefiningOp())) {
    Value narrow = index.getDefiningOp()->getOperand(0);
    if (getIndexBits(narrow) > getIndexBits(index) ||
        getIndexBits(narrow) < 8 || getElementBytes(narrow.getType()) == 0)
      break;
    index = narrow;
  }
  return index;
}

static bool isNumber(Forms &forms, Value value, Expr number) {
  std::optional<Linear> form = forms.get(value);
  return form && form->getLoops().empty() && form->offset == number;
}

Value Piece::findWrapped(Value index, Expr size) {
  auto select = index.getDefiningOp<arith::SelectOp>();
  auto test =
      select ? select.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  if (!test || !isNumber(forms, test.getRhs(), 0) ||
      !llvm::is_contained({CmpIPredicate::slt, CmpIPredicate::sge},
                          test.getPredicate()))
    return {};
  Value ifNegative = select.getTrueValue(), otherwise = select.getFalseValue();
  if (test.getPredicate() == CmpIPredicate::sge)
    std::swap(ifNegative, otherwise);
  Value given = skipWidening(test.getLhs());
  auto sum = ifNegative.getDefiningOp<arith::AddIOp>();
  if (!sum || skipWidening(otherwise) != given)
    return {};
  for (unsigned first : {0, 1})
    if (skipWidening(sum->getOperand(first)) == given &&
        isNumber(forms, sum->getOperand(1 - first), size))
      return given;
  return {};
}

void Piece::markChecked(Value index, Expr size) {
  auto isImplied = [&](auto &self, Value condition) -> bool {
    if (auto all = condition.getDefiningOp<arith::AndIOp>())
      return isa_and_present<arith::CmpIOp>(all.getRhs().getDefiningOp()) &&
             self(self, all.getRhs()) && self(self, all.getLhs());
    auto test = condition.getDefiningOp<arith::CmpIOp>();
    if (!test || skipWidening(test.getLhs()) != index)
      return false;
    if (test.getPredicate() == CmpIPredicate::sge)
      return isNumber(forms, test.getRhs(), 0);
    return llvm::is_contained({CmpIPredicate::slt, CmpIPredicate::ult},
                              test.getPredicate()) &&
           isNumber(forms, test.getRhs(), size);
  };
  for (cf::AssertOp check : nest.asserts)
    // One with an attribute has an error code of its own.
    if (check->getDiscardableAttrs().empty() &&
        isImplied(isImplied, check.getArg()))
      raising.checked.insert(check);
}

/// A broadcast that is decided at run time reads `size == 1 ? 0 : loop`.
static std::optional<Linear> findStretched(Forms &forms, Value index,
                                           Expr size) {
  auto select = index.getDefiningOp<arith::SelectOp>();
  auto test =
      select ? select.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  if (!test || test.getPredicate() != CmpIPredicate::eq ||
      !isNumber(forms, test.getLhs(), size) ||
      !isNumber(forms, test.getRhs(), 1) ||
      !isNumber(forms, select.getTrueValue(), 0))
    return std::nullopt;
  std::optional<Linear> form = forms.get(select.getFalseValue());
  if (!form || form->offset != 0 || form->getLoops().size() != 1 ||
      form->steps[form->getLoops().front()] != 1)
    return std::nullopt;
  return form;
}

std::optional<Linear> Piece::findView(tensor::ExtractOp op, size_t dim) {
  Value index = op.getIndices()[dim];
  Exprs sizes = b.getSizes(op.getTensor());
  std::optional<Linear> form = forms.get(index);
  if (!form)
    return findStretched(forms, index, sizes[dim]);
  auto [least, greatest] = domain.getBounds(*form);
  if (!nest.isKnownInRange(op, dim) &&
      !isProved(both(isAtMost(0, least), isLess(greatest, sizes[dim]))))
    return std::nullopt;
  // A window must fit even if no point reads it.
  if (!domain.findNesting(*form) &&
      !llvm::all_of(domain.getExtents(form->getLoops()),
                    std::mem_fn(&Expr::isConstant)))
    return std::nullopt;
  return form;
}

void Piece::view(Read &read, int64_t dim, const Linear &index) {
  auto [least, greatest] = domain.getBounds(index);
  auto getStep = [&](int64_t loop) { return std::abs(index.steps[loop]); };
  Value &tensor = read.tensor;
  SmallVector<int64_t> loops = index.getLoops();
  if (loops.empty()) {
    tensor = b.slice(tensor, dim, least, 1);
    read.loops[dim] = Read::kUnit;
  } else if (auto nested = domain.findNesting(index)) {
    Exprs extents = domain.getExtents(*nested);
    tensor = b.slice(tensor, dim, least, productOf(extents),
                     getStep(nested->back()));
    if (nested->size() > 1) {
      Exprs sizes = b.getSizes(tensor);
      sizes.insert(sizes.erase(sizes.begin() + dim), extents.begin(),
                   extents.end());
      tensor = b.reshape(tensor, sizes);
    }
    read.loops.insert(read.loops.erase(read.loops.begin() + dim),
                      nested->begin(), nested->end());
  } else {
    // Each loop moves a window that holds all the later ones' reach.
    int64_t reach = (greatest - least + 1).getStatic();
    tensor = b.slice(tensor, dim, least, reach);
    for (int64_t loop : ArrayRef(loops).drop_back()) {
      reach -= getStep(loop) * (domain.extents[loop].getStatic() - 1);
      tensor = UnfoldOp::create(b, tensor, dim, ValueRange(),
                                ArrayRef{reach, getStep(loop)});
      read.loops[dim] = loop;
      dim = std::ssize(read.loops);
      read.loops.push_back(loops.back());
    }
    tensor = b.slice(tensor, dim, 0, domain.extents[loops.back()],
                     getStep(loops.back()));
  }
  for (auto [place, loop] : llvm::enumerate(read.loops))
    if (loop >= 0 && index.steps[loop] < 0)
      tensor = b.reverse(tensor, static_cast<int64_t>(place));
}

void Piece::gather(Read &read, ArrayRef<Value> indices,
                   const llvm::SmallBitVector &loops) {
  Exprs sizes = b.getSizes(read.tensor);
  SmallVector<int64_t> dims;
  for (auto [dim, loop] : llvm::enumerate(read.loops))
    if (loop == Read::kIndexed)
      dims.push_back(static_cast<int64_t>(dim));
  // All indices of a gather wrap, or none. A linear one is never negative if
  // it starts from 0.
  SmallVector<Value> given, unwrapped;
  bool wraps = false, allowsWrapping = true;
  for (auto [index, dim] : llvm::zip_equal(indices, dims)) {
    given.push_back(skipWidening(index));
    markChecked(given.back(), sizes[dim]);
    Value wrapped = findWrapped(given.back(), sizes[dim]);
    std::optional<Linear> form = forms.get(index);
    if (form && isProved(isAtMost(0, domain.getBounds(*form).first))) {
      unwrapped.push_back(index);
      given.back() = index;
      continue;
    }
    unwrapped.push_back(wrapped);
    wraps = true;
    allowsWrapping = allowsWrapping && wrapped;
  }
  wraps = wraps && allowsWrapping;

  Domain shared = domain;
  shared.kept = llvm::filter_to_vector(
      order, [&](int64_t loop) { return loops.test(loop); });
  shared.reduced.clear();
  auto tensors =
      llvm::map_to_vector(wraps ? unwrapped : given, [&](Value index) {
        return build(raising, shared, {index});
      });
  read.tensor = createGather(b, b.getLoc(), read.tensor, tensors, dims, !wraps);
  llvm::erase(read.loops, Read::kIndexed);
  read.loops.insert(read.loops.begin() + getFirstIndexed(dims),
                    shared.kept.begin(), shared.kept.end());
}

Piece::Read Piece::read(tensor::ExtractOp op) {
  OperandRange indices = op.getIndices();
  Read read{op.getTensor(), SmallVector(indices.size(), Read::kIndexed)};
  SmallVector<std::optional<Linear>> views;
  SmallVector<llvm::SmallBitVector> loops;
  for (auto [dim, index] : llvm::enumerate(indices)) {
    views.push_back(findView(op, dim));
    loops.push_back(forms.getLoops(index));
  }
  // A loop that moves two indices is no dimension of a view.
  llvm::SmallBitVector gathered(domain.extents.size());
  for (size_t dim : llvm::seq(views.size())) {
    for (size_t other : llvm::seq(views.size()))
      if (other != dim && loops[dim].anyCommon(loops[other]))
        views[dim].reset();
    if (!views[dim])
      gathered |= loops[dim];
  }

  SmallVector<Value> computed;
  for (int64_t dim = std::ssize(views); dim-- > 0;) {
    const std::optional<Linear> &index = views[dim];
    if (!index) {
      computed.insert(computed.begin(), indices[dim]);
      continue;
    }
    SmallVector<int64_t> moving = index->getLoops();
    if (!forms.get(indices[dim])) {
      Expr extent = domain.extents[moving.front()];
      read.tensor = b.slice(read.tensor, dim, 0, extent);
      Exprs sizes = b.getSizes(read.tensor);
      sizes[dim] = extent;
      read.tensor = b.expand(read.tensor, sizes);
    }
    view(read, dim, *index);
  }
  if (!computed.empty())
    gather(read, computed, gathered);
  return read;
}
