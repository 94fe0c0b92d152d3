//===- Box.h - Boxes that overlap -------------------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_BUILDER_BOX_H
#define TENSORDIALECT_LIB_CODEGEN_BUILDER_BOX_H

#include "Codegen/Builder/CodeBuilder.h"

namespace mlir::td {

/// Floats, or vectors of them with a box in each lane.
struct Box {
  /// Of `parts`, after the coordinates.
  static constexpr int64_t kArea = 4;

  /// `load` gives each of the four coordinates.
  static Box get(CodeBuilder &code, function_ref<Value(int64_t)> load);
  /// Whether the intersection over union with `other` is above `threshold`.
  Val overlaps(CodeBuilder &code, const Box &other, Value threshold) const;

  std::array<Value, kArea + 1> parts;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_BUILDER_BOX_H
