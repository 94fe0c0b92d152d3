//===- Suppression.h - Boxes that overlap -----------------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_PATTERNS_SUPPRESSION_H
#define TENSORDIALECT_LIB_CODEGEN_PATTERNS_SUPPRESSION_H

#include "Codegen/Builder/KernelBuilder.h"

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

/// A `tdk.suppress`, in symbols.
struct Suppression {
  Suppression(tdk::SuppressOp op, HostBuilder &host);

  Box loadBox(KernelBuilder &kernel, Val number) const;
  /// The first box of the group of box `number`.
  Val loadStart(KernelBuilder &kernel, Val number) const;
  Value getThreshold(KernelBuilder &kernel) const;
  void store(KernelBuilder &kernel, Val number, Val isKept) const;

  tdk::SuppressOp op;
  Type element;
  Buffer boxes, starts, kept;
  Expr count;
  /// On the host.
  Val thresholdBits;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_PATTERNS_SUPPRESSION_H
