//===- Support.h - What the two halves of the C API share -------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CAPI_SUPPORT_H
#define TENSORDIALECT_LIB_CAPI_SUPPORT_H

#include "TensorDialect/CAPI/Runtime.h"
#include "TensorDialect/Runtime/CudaDriver.h"
#include "TensorDialect/Runtime/Function.h"

struct TdError {
  std::string message;
  int32_t code = TD_ERROR_SYSTEM;
};

struct TdFunction {
  std::shared_ptr<mlir::td::runtime::Callable> callable;
};

namespace mlir::td::runtime {

/// Null for success.
TdError *toError(const Status &status);

/// A device is opened once, and stays so, since results may outlive everything
/// else.
Status getDevice(TdDevice id, Device *&device);
/// Each library defines it: only the one with the compiler has a simulator.
Status loadSimulator(CudaDriver &driver);

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_CAPI_SUPPORT_H
