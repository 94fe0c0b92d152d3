//===- ExternalModels.h - An interface for every td op ----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_DIALECT_REGISTRATION_EXTERNALMODELS_H
#define TENSORDIALECT_LIB_DIALECT_REGISTRATION_EXTERNALMODELS_H

#include "TensorDialect/Dialect/IR/TDOps.h"

namespace mlir::td {

/// Gives `Model` to each op that computes something, but for the `Excluded`.
template <template <typename> class Model, typename... Excluded>
void attachToOps(MLIRContext &context) {
  auto attachOne = [&]<typename OpT>(OpT *) {
    if constexpr (!llvm::is_one_of<OpT, FusionOp, YieldOp, Excluded...>::value)
      OpT::template attachInterface<Model<OpT>>(context);
  };
  auto attachAll = [&]<typename... OpTs>() {
    (attachOne(static_cast<OpTs *>(nullptr)), ...);
  };
  attachAll.template operator()<
#define GET_OP_LIST
#include "TensorDialect/Dialect/IR/TDOps.cpp.inc"
      >();
}

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_DIALECT_REGISTRATION_EXTERNALMODELS_H
