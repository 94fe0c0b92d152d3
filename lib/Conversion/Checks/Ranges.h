//===- Ranges.h - What values an integer can take ---------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_CHECKS_RANGES_H
#define TENSORDIALECT_LIB_CONVERSION_CHECKS_RANGES_H

#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace mlir::td {

/// Upstream's range inference, on demand: most programs have no value to ask
/// about, and its data-flow solver would visit them all.
class Ranges {
public:
  ConstantIntRanges get(Value value, unsigned depth = 0);
  bool mayBe(Value value, const APInt &number);

private:
  DenseMap<Value, ConstantIntRanges> known;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_CHECKS_RANGES_H
