//===- Operand.cpp - What a loop nest reads and writes --------------------===//

#include "Codegen/Loops/Operand.h"

using namespace mlir;
using namespace mlir::td;

std::optional<int64_t> Operand::getDistanceFrom(const Operand &other) const {
  auto getScalar = [](const Operand &operand) {
    return operand.scalar ? Value(*operand.scalar) : Value();
  };
  if (isMemory != other.isMemory || getScalar(*this) != getScalar(other) ||
      getBytes() != other.getBytes() || buffer.base != other.buffer.base ||
      getStrides() != other.getStrides())
    return std::nullopt;
  return (buffer.layout.offset - other.buffer.layout.offset).getConstant();
}

/// Orders strides by size. A symbol is taken to be larger than any constant.
static std::pair<size_t, uint64_t> getMagnitude(Expr stride) {
  SmallVector<Term, 2> terms = getTerms(stride);
  if (terms.empty())
    return {0, 0};
  return {terms[0].factors.size(), llvm::AbsoluteValue(terms[0].coefficient)};
}

void Operand::sortByStride(MutableArrayRef<int64_t> loops) const {
  std::ranges::sort(loops, std::greater(), [&](int64_t loop) {
    return std::pair(getMagnitude(getStrides()[loop]), -loop);
  });
}

std::pair<Expr, Expr> Operand::getEnds() const {
  Expr low = buffer.getAddress(), high = low;
  for (auto [size, stride] :
       llvm::zip_equal(buffer.layout.sizes, getStrides())) {
    low = low + (size - 1) * minimum(stride, Expr(0)) * getBytes();
    high = high + (size - 1) * maximum(stride, Expr(0)) * getBytes();
  }
  return {low, high};
}

Val Operand::load(KernelBuilder &kernel, Val offset) const {
  if (scalar)
    return kernel.capture(*scalar);
  if (!isMemory)
    return offset;
  return getPointer(kernel, offset)
      .load(kernel.getIntegerType(8 * getBytes()),
            kernel.getLoadAlignment(buffer));
}

void Operand::store(KernelBuilder &kernel, Val offset, Val raw) const {
  getPointer(kernel, offset).store(raw, buffer.getAlignment());
}

Val Operand::gather(KernelBuilder &kernel, Val offset, int64_t lanes) const {
  if (getInnerStride() == 0)
    return kernel.splat(load(kernel, offset), lanes);
  Vals elements;
  for (int64_t lane : llvm::seq(lanes))
    elements.push_back(load(kernel, advance(kernel, offset, kernel.i64(lane))));
  return kernel.pack(elements);
}

Expr Operand::isConsecutive() const {
  Expr stride = getInnerStride();
  return !isMemory || stride == 0 || stride == -1 ? 1 : isEqual(stride, 1);
}

Val Operand::loadLanes(KernelBuilder &kernel, Val offset, int64_t lanes,
                       unsigned alignment, Value mask) const {
  if (getInnerStride() == 0)
    return gather(kernel, offset, lanes);
  if (!isMemory)
    return kernel.splat(offset, lanes) +
           kernel.iota(lanes) *
               kernel.splat(kernel.get(getInnerStride()), lanes);

  bool isReversed = getInnerStride() == -1;
  Ptr lowest =
      getPointer(kernel, offset) + (isReversed ? (1 - lanes) * getBytes() : 0);
  Type type = kernel.getLanesType(lanes, getBytes());
  if (mask && isReversed)
    mask = kernel.reverse(kernel.wrap(mask));
  Val loaded = lowest.loadMasked(type, alignment, mask);
  return isReversed ? kernel.reverse(loaded) : loaded;
}
