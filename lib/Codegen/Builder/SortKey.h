//===- SortKey.h - Elements as unsigned numbers of their order --*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_BUILDER_SORTKEY_H
#define TENSORDIALECT_LIB_CODEGEN_BUILDER_SORTKEY_H

#include "Codegen/Builder/CodeBuilder.h"

namespace mlir::td {

/// A key is as wide as its raw element, and a lower one comes first. Both zeros
/// share a key, and so do all NaNs. Each method takes vectors too.
struct SortKey {
  Type element;
  bool isDescending;

  Val encode(Val raw) const;
  /// The element, unless the key `isShared`.
  Val decode(Val key) const;

  bool hasSharedKeys() const { return isa<FloatType>(element); }
  /// Both are for floats. The second says that `decode` would give other bits.
  Val isShared(Val key) const;
  Val isLossy(Val raw) const;

private:
  Val direct(Val key) const { return isDescending ? key ^ -1 : key; }
  Val isNaN(Val raw) const;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_BUILDER_SORTKEY_H
