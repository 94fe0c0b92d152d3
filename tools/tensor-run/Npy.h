//===- Npy.h - NumPy's file format ------------------------------*- C++ -*-===//

#ifndef TENSORDIALECT_TOOLS_TENSORRUN_NPY_H
#define TENSORDIALECT_TOOLS_TENSORRUN_NPY_H

#include "TensorDialect/Runtime/Array.h"
#include "mlir/IR/Types.h"
#include "llvm/Support/Error.h"

namespace mlir::td {

struct NpyType {
  /// NumPy's letter: b, i, u, f, c, or V for plain bytes.
  char kind;
  int64_t bytes;

  bool operator==(const NpyType &) const = default;
  /// Such as `float32`.
  std::string getName() const;

  /// The type that results of `elementType` are written as by default.
  static NpyType of(Type elementType);
  /// Signless integers take either sign. The floats that NumPy lacks take their
  /// bits, as integers or as plain bytes.
  bool canHold(Type elementType) const;
};

struct NpyArray {
  NpyType type;
  /// In host memory, and in the machine's byte order.
  runtime::Array array;
};

/// Reads versions 1 to 3, in either byte order, and in C or Fortran order.
llvm::Expected<NpyArray> readNpy(StringRef contents, runtime::Device &host);

/// Writes in C order.
void writeNpy(llvm::raw_ostream &os, const NpyArray &npy);

} // namespace mlir::td

#endif // TENSORDIALECT_TOOLS_TENSORRUN_NPY_H
