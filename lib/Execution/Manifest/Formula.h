//===- Formula.h - The expressions of a manifest ----------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_MANIFEST_FORMULA_H
#define TENSORDIALECT_LIB_EXECUTION_MANIFEST_FORMULA_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/JSON.h"

namespace mlir::td::manifest {

/// A 64-bit integer: a number, a name, or an operator and its operands. An `i1`
/// is 0 or 1, and any other narrow value has its sign extended.
struct Formula {
  Formula(int64_t number) : json(number) {}
  explicit Formula(std::string name) : json(std::move(name)) {}
  Formula(StringLiteral operation, ArrayRef<Formula> operands);

  llvm::json::Value json;
  /// 0 for a number or a name.
  int depth = 0;
};
using Formulas = SmallVector<Formula, 1>;

Formula operator+(const Formula &a, const Formula &b);
Formula operator*(const Formula &a, const Formula &b);
llvm::json::Array toArray(ArrayRef<Formula> formulas);

/// An `i128`, in which bounded mode computes its limits, has two: the low half
/// and the high one.
bool isWide(Type type);

/// The results of an op on numbers; nothing if a manifest cannot compute them.
std::optional<Formulas> translateArithmetic(Operation *op, ArrayRef<Formula> x);

} // namespace mlir::td::manifest

#endif // TENSORDIALECT_LIB_EXECUTION_MANIFEST_FORMULA_H
