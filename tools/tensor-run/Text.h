//===- Text.h - Numbers and arrays as text ----------------------*- C++ -*-===//

#ifndef TENSORDIALECT_TOOLS_TENSORRUN_TEXT_H
#define TENSORDIALECT_TOOLS_TENSORRUN_TEXT_H

#include "TensorDialect/Execution/Executable.h"
#include "tensor-run/Npy.h"

namespace mlir::td {

/// None unless `text` is a number that `type` can hold: `3`, `-0.5`, `true`, or
/// `1,2` for a complex one.
std::optional<Scalar> parseNumber(StringRef text, Type type);

/// In nested brackets. A large array shows only the ends of each dimension.
void printArray(raw_ostream &os, const NpyArray &npy, Type elementType);

} // namespace mlir::td

#endif // TENSORDIALECT_TOOLS_TENSORRUN_TEXT_H
