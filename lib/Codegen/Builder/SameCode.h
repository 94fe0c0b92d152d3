//===- SameCode.h - Kernels that differ only in their names -----*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_BUILDER_SAMECODE_H
#define TENSORDIALECT_LIB_CODEGEN_BUILDER_SAMECODE_H

#include "mlir/IR/OperationSupport.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::td {

/// Compares all of two functions but their names and locations.
struct SameCode : llvm::DenseMapInfo<Operation *> {
  static unsigned getHashValue(Operation *function) {
    llvm::hash_code hash = llvm::hash_value(function->getParentOp());
    function->getRegion(0).walk([&](Operation *op) {
      hash = llvm::hash_combine(hash,
                                OperationEquivalence::computeHash(
                                    op, OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::IgnoreLocations));
    });
    return hash;
  }

  static NamedAttrList getAllButName(Operation *function) {
    NamedAttrList attributes(function->getAttrDictionary());
    attributes.erase(SymbolTable::getSymbolAttrName());
    return attributes;
  }

  static bool isEqual(Operation *a, Operation *b) {
    auto isMarker = [](Operation *op) {
      return op == getEmptyKey() || op == getTombstoneKey();
    };
    if (a == b || isMarker(a) || isMarker(b))
      return a == b;
    return a->getParentOp() == b->getParentOp() &&
           getAllButName(a) == getAllButName(b) &&
           OperationEquivalence::isRegionEquivalentTo(
               &a->getRegion(0), &b->getRegion(0),
               OperationEquivalence::IgnoreLocations);
  }
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_BUILDER_SAMECODE_H
