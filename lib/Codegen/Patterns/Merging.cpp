//===- Merging.cpp - Two loop nests as one --------------------------------===//

#include "Codegen/Patterns/Transposition.h"

using namespace mlir;
using namespace mlir::td;

/// Each operand takes registers.
static constexpr size_t kMaxMergedOperands = 12;

static bool shareLoad(const Operand &a, const Operand &b) {
  return a.isMemory && a.getInnerStride() != 0 && a.getDistanceFrom(b) == 0;
}

static bool interleave(const Operand &a, const Operand &b) {
  int64_t distance = std::abs(a.getDistanceFrom(b).value_or(0));
  int64_t stride = a.getInnerStride().getConstant().value_or(0);

  return a.isMemory && distance != 0 && distance < stride;
}

static bool isAnyPair(ArrayRef<Operand> first, ArrayRef<Operand> second,
                      bool (*test)(const Operand &, const Operand &)) {
  return llvm::any_of(first, [&](const Operand &a) {
    return llvm::any_of(second, [&](const Operand &b) { return test(a, b); });
  });
}

/// A schedule turns one input, and gathers any other.
static bool transposeAlike(const LoopNest &a, const LoopNest &b) {
  std::optional<Transposition> first = Transposition::find(a),
                               second = Transposition::find(b);
  if (first && second)
    return a.inputs[first->input].getDistanceFrom(b.inputs[second->input]) == 0;
  return !first && !second;
}

LogicalResult Computation::absorb(const Computation &other) {
  const LoopNest &added = other.nest;
  if (nest.extents != added.extents || !body.isVectorizable() ||
      !other.body.isVectorizable() ||
      nest.inputs.size() + nest.outputs.size() + added.inputs.size() +
              added.outputs.size() >
          kMaxMergedOperands ||
      !transposeAlike(nest, added))
    return failure();
  if (!isAnyPair(nest.inputs, added.inputs, shareLoad) &&
      !isAnyPair(nest.inputs, added.inputs, interleave) &&
      !isAnyPair(nest.outputs, added.outputs, interleave))
    return failure();

  SmallVector<size_t> places;
  for (const Operand &input : added.inputs) {
    places.push_back(llvm::find_if(nest.inputs,
                                   [&](const Operand &own) {
                                     return input.getDistanceFrom(own) == 0;
                                   }) -
                     nest.inputs.begin());
    if (places.back() == nest.inputs.size())
      nest.inputs.push_back(input);
  }
  nest.outputs.append(added.outputs);
  body.append(other.body, places);
  return success();
}
