//===- Passes.cpp - The passes between tdk and linalg ---------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/Linalg/Linalg.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONVERTKERNELSTOLINALGPASS
#define GEN_PASS_DEF_CONVERTLINALGTOKERNELSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

namespace {
struct ConvertKernelsToLinalg
    : td::impl::ConvertKernelsToLinalgPassBase<ConvertKernelsToLinalg> {
  void runOnOperation() override {
    if (failed(convertKernelsToLinalg(getOperation(), /*reportValues=*/true)))
      signalPassFailure();
  }
};

struct ConvertLinalgToKernels
    : td::impl::ConvertLinalgToKernelsPassBase<ConvertLinalgToKernels> {
  void runOnOperation() override { convertLinalgToKernels(getOperation()); }
};
} // namespace
