//===- SortKey.cpp - Elements as unsigned numbers of their order ----------===//

#include "Codegen/Builder/SortKey.h"

using namespace mlir;
using namespace mlir::td;

static Val getSignBit(Val like) {
  return like.like(llvm::minIntN(like.getBits()));
}

static Val getMagnitudeBits(Val raw) {
  return raw & llvm::maxIntN(raw.getBits());
}

Val SortKey::isNaN(Val raw) const {
  return getMagnitudeBits(raw) >
         APFloat::getInf(cast<FloatType>(element).getFloatSemantics())
             .bitcastToAPInt()
             .getSExtValue();
}

/// A negative float is negated and not inverted, so that the zeros at the end
/// of a short mantissa stay, and their digits can be skipped.
Val SortKey::encode(Val raw) const {
  if (element.isInteger(1))
    return direct(raw.differs(0).to(raw.getBits()));
  Val key = raw ^ getSignBit(raw);
  if (!hasSharedKeys())
    return direct(key);
  return direct(isNaN(raw).select(raw.like(-1),
                                  (raw < 0).select(raw.like(0) - raw, key)));
}

Val SortKey::decode(Val key) const {
  key = direct(key);
  if (element.isInteger(1))
    return key;
  Val raw = key ^ getSignBit(key);
  return hasSharedKeys() ? (key < 0).select(raw, key.like(0) - key) : raw;
}

Val SortKey::isShared(Val key) const {
  key = direct(key);
  return key.equals(getSignBit(key)) | key.equals(-1);
}

Val SortKey::isLossy(Val raw) const {
  return raw.equals(getSignBit(raw)) | isNaN(raw);
}
