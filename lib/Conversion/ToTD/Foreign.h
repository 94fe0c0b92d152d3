//===- Foreign.h - The ops of dialects that are not linked ------*- C++ -*-===//
//
// They are known by their names alone, and nothing has verified them.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TOTD_FOREIGN_H
#define TENSORDIALECT_LIB_CONVERSION_TOTD_FOREIGN_H

#include "Conversion/ToTD/Raiser.h"

namespace mlir::td {

template <typename AttrT>
AttrT findProperty(Operation *op, StringRef name) {
  auto properties =
      dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
  Attribute found = properties ? properties.get(name) : nullptr;
  return dyn_cast_or_null<AttrT>(found ? found : op->getAttr(name));
}

/// Whether `op` has operands, only types that td has, and one block.
bool hasTensorsAndABlock(Operation *op);
/// Whether `tensor` can take the place of `result`.
bool fits(Value tensor, Value result);

/// The dimension of its first operand that `op` names.
std::optional<int64_t> findDimension(Raiser &b, Operation *op);

/// How `value` combines `total` with something else, and with what.
std::optional<std::pair<Combining, Value>> findCombining(Value value,
                                                         Value total);

/// So that a signed comparison orders them as unsigned numbers.
Value flipSigns(Raiser &b, Value integers);

/// What the region of a StableHLO op gives, as ops on numbers in `scratch`,
/// which gets two arguments for each of `tensors`; or null.
Value inspectHloRegion(Operation *op, ValueRange tensors, Block &scratch);
void raiseHloScatter(Raiser &b, Operation *op);

/// Sorts each operand of `op` so that `test` holds of the `keys` of an element
/// and of a later one; with `isSwapped`, of a later one and the element.
void replaceBySort(Raiser &b, Operation *op, Value keys, Operation *test,
                   bool isSwapped);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TOTD_FOREIGN_H
