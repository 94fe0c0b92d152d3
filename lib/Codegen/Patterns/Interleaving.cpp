//===- Interleaving.cpp - Rows too short for a vector ---------------------===//

#include "Codegen/Patterns/Interleaving.h"

using namespace mlir;
using namespace mlir::td;

/// These bound the code, and the registers that it needs.
static constexpr int64_t kMaxShortLoop = 16, kMaxPlaces = 48, kMaxWidth = 48;
static constexpr int64_t kMaxUnrolledOps = 512, kMaxPixelOperands = 24;

int64_t Interleaving::getWidth(const Operand &operand) {
  return operand.isMemory
             ? std::max<int64_t>(
                   operand.getInnerStride().getConstant().value_or(1), 1)
             : 1;
}

/// Replaces `loop` by a copy of the operands for each of its steps.
static void unroll(LoopNest &nest, size_t loop) {
  for (SmallVector<Operand> *operands : {&nest.inputs, &nest.outputs}) {
    SmallVector<Operand> once = std::exchange(*operands, {});
    for (int64_t step : llvm::seq(nest.extents[loop].getStatic()))
      for (Operand operand : once) {
        Expr &offset = operand.buffer.layout.offset;
        offset = offset + operand.getStrides()[loop] * step;
        operands->push_back(operand);
      }
  }
  auto others = llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents)));
  others.erase(&others[loop]);
  nest.reorder(others);
}

/// Merges the operands that are the same, or neighbours in one pixel.
static SmallVector<Interleaving::Slot> group(SmallVector<Operand> &operands) {
  SmallVector<Operand> all = std::exchange(operands, {});
  SmallVector<Interleaving::Slot> slots;
  for (Operand operand : all) {
    int64_t past = 0;
    for (const Operand &other : all)
      past = std::max(past, operand.getDistanceFrom(other).value_or(0));
    int64_t index = past % Interleaving::getWidth(operand);
    operand.buffer.layout.offset = operand.buffer.layout.offset - index;
    size_t found = llvm::find_if(operands,
                                 [&](const Operand &other) {
                                   return operand.getDistanceFrom(other) == 0;
                                 }) -
                   operands.begin();
    if (found == operands.size())
      operands.push_back(operand);
    slots.push_back({found, index});
  }
  return slots;
}

static bool isShortLoop(Expr extent) {
  return extent.getConstant().value_or(kMaxInt) <= kMaxShortLoop;
}

/// Whether a step of `loop` stays within the pixel of a packed operand.
static bool isWithinPixel(const LoopNest &nest, size_t loop) {
  return llvm::any_of(nest.getOperands(), [&](const Operand &operand) {
    int64_t stride = operand.getStrides()[loop].getConstant().value_or(0);
    return stride != 0 && std::abs(stride) < Interleaving::getWidth(operand);
  });
}

/// Whether whole vectors serve the rows as they are.
static bool hasPlainRows(const LoopNest &nest) {
  constexpr int64_t kSmallestVector = 16;
  auto isPacked = [](const Operand &operand) {
    return Interleaving::getWidth(operand) > 1;
  };
  Expr length = nest.extents.back();
  bool isStrided = llvm::any_of(nest.inputs, [](const Operand &input) {
    return !isProved(input.isConsecutive());
  });
  return llvm::none_of(nest.getOperands(), isPacked) &&
         (!isShortLoop(length) ||
          (!isStrided && isProved(isMultipleOf(length * nest.getMaxBytes(),
                                               kSmallestVector))));
}

/// Unrolls the innermost loops that are short, and those that pick from a
/// pixel.
static LogicalResult unrollShortLoops(Interleaving &pixels, int64_t maxPlaces) {
  LoopNest &nest = pixels.nest;
  auto tryToUnroll = [&](size_t loop) {
    auto counts = [&](const Operand &input) {
      return !input.isMemory && input.getStrides()[loop] != 0;
    };
    if (!isShortLoop(nest.extents[loop]) ||
        pixels.places * nest.extents[loop].getStatic() > maxPlaces ||
        llvm::any_of(nest.inputs, counts))
      return false;
    pixels.places *= nest.extents[loop].getStatic();
    unroll(nest, loop);
    return true;
  };
  while (isShortLoop(nest.extents.back()))
    if (nest.rank() == 1 || !tryToUnroll(nest.rank() - 1))
      return failure();
  pixels.rowLoop = nest.rank() - 1;
  for (size_t loop = nest.rank() - 1; loop-- > 0;)
    if (isWithinPixel(nest, loop))
      tryToUnroll(loop);
  return success();
}

std::optional<Interleaving> Interleaving::find(const LoopNest &nest,
                                               const Payload &body) {
  if (nest.outputs.empty() || !body.isVectorizable() || hasPlainRows(nest))
    return std::nullopt;
  Interleaving pixels{nest};
  if (failed(unrollShortLoops(
          pixels,
          std::min(kMaxPlaces, kMaxUnrolledOps / (body.getNumOps() + 1)))))
    return std::nullopt;
  auto hasSmallStride = [](const Operand &operand) {
    int64_t stride = operand.getInnerStride().getConstant().value_or(kMaxInt);
    return !operand.isMemory || (stride >= -1 && stride <= kMaxWidth);
  };
  if (!llvm::all_of(pixels.nest.getOperands(), hasSmallStride))
    return std::nullopt;
  pixels.reads = group(pixels.nest.inputs);
  pixels.writes = group(pixels.nest.outputs);
  pixels.lengths.resize(pixels.nest.inputs.size());
  for (auto [input, index] : pixels.reads)
    pixels.lengths[input] = std::max(pixels.lengths[input], index + 1);

  // An output can have no gaps, and an input is not worth reading for its gaps.
  int64_t written = 0;
  for (const Operand &output : pixels.nest.outputs) {
    if (output.getInnerStride() != getWidth(output))
      return std::nullopt;
    written += getWidth(output);
  }
  for (auto [input, length] :
       llvm::zip_equal(pixels.nest.inputs, pixels.lengths))
    if (getWidth(input) > 8 * length)
      return std::nullopt;
  auto moves = [](const Operand &input) { return input.getInnerStride() != 0; };
  if (written != std::ssize(pixels.writes) ||
      llvm::count_if(pixels.nest.inputs, moves) +
              std::ssize(pixels.nest.outputs) >
          kMaxPixelOperands)
    return std::nullopt;
  return pixels;
}

Vals Interleaving::emit(KernelBuilder &kernel, const Payload &body,
                        ArrayRef<Val> loaded, int64_t lanes) const {
  // What is only moved goes from the input to the output in one shuffle.
  DenseMap<Value, SmallVector<Lane>> origins;
  SmallVector<SmallVector<Lane>> stored;
  for (const Operand &output : nest.outputs)
    stored.emplace_back(lanes * getWidth(output));

  const Slot *read = reads.begin(), *write = writes.begin();
  while (write != writes.end()) {
    Vals values;
    for (; values.size() < body.getInputs().size(); ++read) {
      SmallVector<Lane> origin;
      for (int64_t lane : llvm::seq(lanes))
        origin.push_back(
            {loaded[read->operand],
             lane * getWidth(nest.inputs[read->operand]) + read->index});
      origins[values.emplace_back(kernel.pick(origin))] = origin;
    }
    for (Val result : body.emit(kernel, values, lanes)) {
      auto origin = origins.find(result);
      int64_t width = getWidth(nest.outputs[write->operand]);
      for (int64_t lane : llvm::seq(lanes))
        stored[write->operand][lane * width + write->index] =
            origin == origins.end() ? Lane{result, lane} : origin->second[lane];
      ++write;
    }
  }
  return llvm::map_to_vector(
      stored, [&](ArrayRef<Lane> list) { return kernel.pick(list); });
}
