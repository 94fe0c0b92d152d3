//===- IndexSpace.cpp - The loops of a fused kernel -----------------------===//

#include "Conversion/TDToLinalg/Fusion/IndexSpace.h"

using namespace mlir;
using namespace mlir::td;

bool Index::operator==(const Index &other) const {
  for (size_t loop : llvm::seq(std::max(steps.size(), other.steps.size())))
    if (getStep(loop) != other.getStep(loop))
      return false;
  return start == other.start && computed == other.computed;
}

Index Index::operator+(const Index &other) const {
  Index sum{start + other.start, {}, computed ? computed : other.computed};
  for (size_t loop : llvm::seq(std::max(steps.size(), other.steps.size())))
    sum.steps.push_back(getStep(loop) + other.getStep(loop));
  return sum;
}

Index Index::operator*(Expr factor) const {
  Index product{start * factor, steps, computed};
  for (Expr &step : product.steps)
    step = step * factor;
  return product;
}

IndexSpace IndexSpace::get(const Exprs &sizes) {
  IndexSpace space;
  for (Expr size : sizes) {
    Index &index = space.point.emplace_back();
    if (size == 1)
      continue;
    index.steps.resize(space.extents.size());
    index.steps.emplace_back(1);
    space.extents.push_back(size);
  }
  return space;
}

std::optional<bool> IndexSpace::isBelow(const Index &index, Expr bound) const {
  if (index.computed)
    return std::nullopt;
  Expr lowest = index.start, highest = index.start;
  for (auto [step, extent] : llvm::zip(index.steps, extents)) {
    bool rises = isProved(isAtMost(0, step));
    if (!rises && !isProved(isAtMost(step, 0)))
      return std::nullopt;
    Expr &end = rises ? highest : lowest;
    end = end + step * (extent - 1);
  }
  if (isProved(isAtMost(0, bound - highest - 1)))
    return true;
  return isProved(isAtMost(0, lowest - bound)) ? std::optional(false)
                                               : std::nullopt;
}

std::optional<std::pair<Index, Index>> IndexSpace::divide(const Index &index,
                                                          Expr divisor) const {
  if (divisor == 1)
    return {{index, {}}};
  Index quotient, remainder = index;
  quotient.steps.resize(index.steps.size());
  for (auto [whole, rest] : llvm::zip_equal(quotient.steps, remainder.steps))
    if (std::optional<Expr> exact = divideExactly(rest, divisor))
      std::tie(whole, rest) = std::pair(*exact, Expr(0));
  if (index.start.isConstant() && divisor.isConstant())
    quotient.start = td::divide(index.start, divisor);
  else
    quotient.start = divideExactly(index.start, divisor).value_or(0);
  remainder.start = index.start - quotient.start * divisor;
  if (isBelow(remainder, 0) == false && isBelow(remainder, divisor) == true)
    return {{quotient, remainder}};
  return std::nullopt;
}

std::optional<IndexSpace> IndexSpace::splitLoopFor(const Index &index,
                                                   Expr divisor) const {
  if (index.computed || !divideExactly(index.start, divisor))
    return std::nullopt;
  for (auto [loop, step] : llvm::enumerate(index.steps)) {
    std::optional<Expr> inner = divideExactly(divisor, step);
    std::optional<Expr> outer =
        inner ? divideExactly(extents[loop], *inner) : std::nullopt;
    if (!outer || *inner == 1 || *outer == 1)
      continue;
    auto position = static_cast<ptrdiff_t>(loop);
    IndexSpace split = *this;
    split.extents[loop] = *inner;
    split.extents.insert(split.extents.begin() + position, *outer);
    for (Index &coordinate : split.point) {
      coordinate.steps.resize(extents.size());
      coordinate.steps.insert(coordinate.steps.begin() + position,
                              coordinate.steps[loop] * *inner);
    }
    return split;
  }
  return std::nullopt;
}

std::optional<std::array<IndexSpace, 2>> IndexSpace::cutFor(const Index &index,
                                                            Expr bound) const {
  auto moves = [](Expr step) { return step != 0; };
  if (index.computed || llvm::count_if(index.steps, moves) != 1)
    return std::nullopt;
  size_t loop = llvm::find_if(index.steps, moves) - index.steps.begin();
  Expr step = index.steps[loop];
  if (step != 1 && step != -1)
    return std::nullopt;
  Expr position = step == 1 ? bound - index.start : index.start - bound + 1;
  Expr rest = extents[loop] - position;
  if (!isProved(isAtMost(0, position)) || !isProved(isAtMost(0, rest)))
    return std::nullopt;
  std::array parts = {*this, *this};
  parts[0].extents[loop] = position;
  parts[1].extents[loop] = rest;
  for (Index &coordinate : parts[1].point)
    coordinate.start = coordinate.start + coordinate.getStep(loop) * position;
  return parts;
}
