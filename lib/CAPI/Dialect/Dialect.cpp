//===- Dialect.cpp - td in upstream's C API -------------------------------===//

#include "TensorDialect-c/Dialect.h"

#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Registration.h"

using namespace mlir;
using namespace mlir::td;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(TD, td, TDDialect)

void mlirTDRegisterDialects(MlirDialectRegistry registry) {
  registerDialects(*unwrap(registry));
}

void mlirTDRegisterPassesAndPipelines() { registerPassesAndPipelines(); }

MlirAttribute mlirTDLayoutAttrGet(MlirContext context, bool isOrder,
                                  intptr_t rank, const int64_t *values) {
  unwrap(context)->loadDialect<TDDialect>();
  auto report = [&] { return emitError(UnknownLoc::get(unwrap(context))); };
  return wrap(LayoutAttr::getChecked(report, unwrap(context), isOrder,
                                     ArrayRef(values, rank)));
}

bool mlirAttributeIsATDLayout(MlirAttribute attribute) {
  return isa<LayoutAttr>(unwrap(attribute));
}

extern "C" {
#include "TensorDialect/Conversion/Passes.capi.cpp.inc"
#include "TensorDialect/Dialect/Transforms/Passes.capi.cpp.inc"
}
