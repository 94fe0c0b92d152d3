//===- Transposition.cpp - Across and along -------------------------------===//

#include "Codegen/Patterns/Transposition.h"

#include "Codegen/Patterns/Interleaving.h"

using namespace mlir;
using namespace mlir::td;
using Loops = SmallVector<int64_t>;

/// Shorter runs lie within one sector of memory, however they are read.
static constexpr int64_t kMinRunBytes = 32;
/// Another loop costs divisions, which only a shorter run repays.
static constexpr int64_t kWantedRunBytes = 256;
static constexpr int64_t kMaxStepAcross = 4;

/// How far apart neighbours are, if they are close.
static int64_t getStep(Expr stride) {
  int64_t step = stride.getConstant().value_or(0);
  return step == -1 ? 1 : step > 0 && step <= kMaxStepAcross ? step : kMaxInt;
}

/// `layout` over the loops `outer` and `kept`, and `merged` as one.
static SymbolicLayout arrange(const SymbolicLayout &layout, Loops outer,
                              const Loops &kept, const Loops &merged) {
  outer.append(kept);
  outer.push_back(merged.back());
  SymbolicLayout arranged = layout.permuted(outer);
  arranged.sizes.back() = productOf(layout.permuted(merged).sizes);
  return arranged;
}

/// The input is fastest along `fastest`.
static Transposition divideLoops(const LoopNest &nest, size_t input,
                                 int64_t fastest) {
  const Operand &source = nest.inputs[input];
  auto outer = llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents)));
  Loops across = {fastest}, along = {outer.pop_back_val()};
  llvm::erase(outer, fastest);
  auto getRun = [&](const Loops &loops) {
    return (productOf(source.buffer.layout.permuted(loops).sizes) *
            source.getBytes())
        .getConstant()
        .value_or(kMaxInt);
  };
  auto extend = [&](Loops &loops) {
    auto *next = llvm::find_if(outer, [&](int64_t loop) {
      return llvm::all_of(nest.getOperands(), [&](const Operand &operand) {
        const Exprs &strides = operand.getStrides();
        return (&operand == &source) != (&loops == &across) ||
               strides[loop] ==
                   strides[loops.front()] * nest.extents[loops.front()];
      });
    });
    if (getRun(loops) >= kWantedRunBytes || next == outer.end())
      return false;
    loops.insert(loops.begin(), *next);
    outer.erase(next);
    return true;
  };
  // Where both could take a loop, the shorter run gets it.
  while (getRun(across) < getRun(along) ? extend(across) || extend(along)
                                        : extend(along) || extend(across)) {
  }

  Transposition found{nest, input, source,
                      source.buffer.layout.permuted(outer).sizes};
  found.source.buffer.layout =
      arrange(source.buffer.layout, outer, along, across);
  for (Operand &operand : found.nest.getOperands())
    operand.buffer.layout =
        arrange(operand.buffer.layout, outer, across, along);
  SymbolicLayout &placeholder = found.nest.inputs[input].buffer.layout;
  placeholder.strides.back() = 1;
  found.nest.extents = placeholder.sizes;
  found.space.push_back(found.source.buffer.layout.sizes.back());
  found.space.push_back(placeholder.sizes.back());
  return found;
}

std::optional<Transposition> Transposition::find(const LoopNest &nest) {
  for (auto [index, input] : llvm::enumerate(nest.inputs)) {
    if (!input.isMemory || input.getInnerStride() == 0)
      continue;
    auto strides = llvm::reverse(input.getStrides());
    auto fastest = std::ranges::min_element(strides, {}, getStep);
    if (fastest != strides.begin())
      return divideLoops(nest, index, strides.end() - fastest - 1);
  }
  return std::nullopt;
}

Expr Transposition::isWorthStaging(const Computation &computation) const {
  auto isShort = [&](Expr extent) {
    return isProved(isLess(extent * source.getBytes(), 2 * kMinRunBytes));
  };
  bool isPixel = (isShort(getAcross()) || isShort(getAlong())) &&
                 Interleaving::find(computation.nest, computation.body);
  return isPixel ? 0 : hasLongRuns();
}

Expr Transposition::hasLongRuns() const {
  return both(isAtMost(kMinRunBytes, getAcross() * source.getBytes()),
              isAtMost(kMinRunBytes, getAlong() * source.getBytes()));
}

/// Replaces the second last coordinate of `point` by those of its loops in
/// `extents`.
static Vals unfold(KernelBuilder &kernel, ArrayRef<Val> point,
                   ArrayRef<Expr> extents) {
  Vals coordinates(point.drop_back(2));
  coordinates.append(kernel.delinearize(
      point.end()[-2], extents.drop_front(coordinates.size()).drop_back()));
  coordinates.push_back(point.back());
  return coordinates;
}

Vals Transposition::locate(KernelBuilder &kernel, ArrayRef<Val> point) const {
  return unfold(kernel, point, nest.extents);
}

Val Transposition::getSourceOffset(KernelBuilder &kernel,
                                   ArrayRef<Val> point) const {
  Vals transposed(point);
  std::swap(transposed.end()[-2], transposed.back());
  return source.getOffset(
      kernel, unfold(kernel, transposed, source.buffer.layout.sizes));
}
