//===- Operand.h - What a loop nest reads and writes ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_LOOPS_OPERAND_H
#define TENSORDIALECT_LIB_CODEGEN_LOOPS_OPERAND_H

#include "Codegen/Builder/KernelBuilder.h"

namespace mlir::td {

/// Memory, or a number that is linear in the coordinates, which is how
/// `linalg.index` and scalar inputs appear.
struct Operand {
  /// Its layout is the nest's extents, with a stride for each loop.
  Buffer buffer;
  bool isMemory = true;
  /// The raw value of a scalar input, on the host.
  std::optional<Val> scalar;
  /// Scratch memory of the kernel that takes the buffer's place.
  std::optional<Ptr> scratch;

  const Exprs &getStrides() const { return buffer.layout.strides; }
  Expr getInnerStride() const { return getStrides().back(); }
  /// The allocation or the argument that it lies in; null for a number.
  Value getRoot() const {
    return isMemory ? buffer.base.getAtom()->value : Value();
  }
  int64_t getBytes() const { return buffer.elementBytes; }
  /// How far an offset moves for a stride of 1.
  int64_t getScale() const { return isMemory ? getBytes() : 1; }
  /// How many elements it lies after `other` at every point, if that is a
  /// constant.
  std::optional<int64_t> getDistanceFrom(const Operand &other) const;
  /// The addresses of its lowest element, and of its highest.
  std::pair<Expr, Expr> getEnds() const;
  /// Puts `loops` in the order of its memory, from the outermost.
  void sortByStride(MutableArrayRef<int64_t> loops) const;

  /// Where the element at `coordinates` is: bytes from the first element, or
  /// for a number, its value.
  Val getOffset(KernelBuilder &kernel, ArrayRef<Val> coordinates) const {
    return kernel.linearize(coordinates, getStrides(), getScale());
  }
  /// The offset `steps` further along the innermost loop.
  Val advance(KernelBuilder &kernel, Val offset, Val steps) const {
    return offset + kernel.linearize(steps, getInnerStride(), getScale());
  }
  Ptr getPointer(KernelBuilder &kernel, Val offset) const {
    return (scratch ? *scratch : kernel.getPointer(buffer)) + offset;
  }

  /// The raw element at `offset`.
  Val load(KernelBuilder &kernel, Val offset) const;
  void store(KernelBuilder &kernel, Val offset, Val raw) const;

  /// The raw elements from `offset` on in the innermost loop, each fetched on
  /// its own; a broadcast one is fetched once.
  Val gather(KernelBuilder &kernel, Val offset, int64_t lanes) const;

  /// Whether one access can fetch neighbours in the innermost loop.
  Expr isConsecutive() const;
  /// As `gather`, where `isConsecutive` holds. Lanes that are off in `mask`
  /// touch no memory.
  Val loadLanes(KernelBuilder &kernel, Val offset, int64_t lanes,
                unsigned alignment, Value mask = {}) const;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_LOOPS_OPERAND_H
