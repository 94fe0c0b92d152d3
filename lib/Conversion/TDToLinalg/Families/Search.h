//===- Search.h - A binary search within a kernel ---------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FAMILIES_SEARCH_H
#define TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FAMILIES_SEARCH_H

#include "Conversion/TDToLinalg/Fusion/FusedBody.h"

namespace mlir::td {

/// The first of the `length` places from `first` on that is not before what is
/// sought, or their end. There must be at least one. All are of type `index`.
///
/// It probes where PyTorch does, so both agree on rows that are not sorted, or
/// hold NaNs. The number of steps depends on `length` alone.
Value emitSearch(FusedBody &body, Value first, Value length,
                 function_ref<Value(Value place)> isBefore);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TDTOLINALG_FAMILIES_SEARCH_H
