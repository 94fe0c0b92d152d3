//===- NoSimulator.cpp - What the runtime alone lacks ---------------------===//

#include "CAPI/Support.h"

using namespace mlir::td;

runtime::Status runtime::loadSimulator(CudaDriver &) {
  return Status::error("libTensorDialectRuntime has no gpu-sim; link to "
                       "libTensorDialect for that");
}
