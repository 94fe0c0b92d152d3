//===- Interleaved.cpp - Rows too short for a vector ----------------------===//
//
// Where planes become pixels, the innermost loops are a few elements long, and
// the inputs are contiguous along the loop around them. That loop is
// vectorized: the body runs once for each place in a pixel, and one shuffle
// interleaves.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Task.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// A vector for each place must stay in registers.
static constexpr int64_t kMaxPixel = 16;

std::optional<Interleaving> Interleaving::find(const LoopNest &nest,
                                               const Body &body) {
  if (nest.outputs.size() != 1 || !body.isVectorizable() ||
      isProved(hasConsecutiveRows(nest, body)))
    return std::nullopt;
  Interleaving found{nest, {nest.inputs}};
  while (found.nest.rank() > 1) {
    LoopNest &loops = found.nest;
    int64_t extent = loops.extents.back().getConstant().value_or(kMaxInt);
    int64_t pixel = std::ssize(found.places);
    if (extent > kMaxPixel / pixel ||
        loops.outputs[0].getInnerStride() != pixel)
      return std::nullopt;

    // Unroll the innermost loop, around the places that there are already.
    auto outer =
        llvm::to_vector(llvm::seq<int64_t>(std::ssize(loops.extents) - 1));
    SmallVector<SmallVector<Operand>, 0> places;
    for (int64_t step : llvm::seq(extent)) {
      for (SmallVector<Operand> inputs : found.places) {
        for (Operand &input : inputs) {
          if (!input.isMemory && !input.scalar)
            return std::nullopt;
          SymbolicLayout &layout = input.buffer.layout;
          layout.offset = layout.offset + input.getInnerStride() * step;
          layout = layout.permuted(outer);
        }
        places.push_back(inputs);
      }
    }
    found.places = places;
    loops.reorder(outer);
    auto isConsecutive = [](const Operand &input) {
      return isProved(input.isConsecutive());
    };
    if (loops.outputs[0].getInnerStride() == pixel * extent &&
        llvm::all_of(loops.inputs, isConsecutive))
      return found;
  }
  return std::nullopt;
}

/// Lane `i` of vector `p` goes to `i * vectors.size() + p`.
static Int toPixels(Code &code, Ints vectors, int64_t lanes) {
  SmallVector<int64_t> picks;
  for (int64_t lane : llvm::seq(lanes))
    for (int64_t place : llvm::seq(std::ssize(vectors)))
      picks.push_back(place * lanes + lane);
  vectors.resize(llvm::PowerOf2Ceil(vectors.size()), vectors.front());
  for (int64_t width = 2 * lanes; vectors.size() > 1; width *= 2) {
    for (size_t i : llvm::seq(vectors.size() / 2))
      vectors[i] = code.shuffle(vectors[2 * i], vectors[2 * i + 1],
                                llvm::to_vector(llvm::seq(width)));
    vectors.truncate(vectors.size() / 2);
  }
  return code.shuffle(vectors[0], vectors[0], picks);
}

void Interleaving::emitRow(Task &task, const Body &body, ArrayRef<Int> offsets,
                           Int count) const {
  const Operand &output = nest.outputs[0];
  auto emitPixels = [&](Int at, int64_t lanes) {
    Ints results;
    for (const SmallVector<Operand> &inputs : places) {
      Ints values;
      for (auto [input, offset] : llvm::zip(inputs, offsets))
        values.push_back(
            input.loadLanes(task, input.advance(task, offset, at), lanes, 1));
      results.push_back(body.emit(task, values, lanes).front());
    }
    output.getPointer(task, output.advance(task, offsets.back(), at))
        .store(toPixels(task, results, lanes), 1);
  };
  int64_t lanes = kVectorBytes / nest.getMaxBytes();
  Int last = count - count % lanes;
  task.loop(task.i64(0), last, lanes, [&](Int at) { emitPixels(at, lanes); });
  task.loop(last, count, 1, [&](Int at) { emitPixels(at, 1); });
}
