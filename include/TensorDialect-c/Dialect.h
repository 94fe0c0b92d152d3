//===- Dialect.h - td in upstream's C API -------------------------*- C -*-===//

#ifndef TENSORDIALECT_C_DIALECT_H
#define TENSORDIALECT_C_DIALECT_H

#include "mlir-c/IR.h"

// Each pass has `mlirCreateTD<Group><Pass>` and `mlirRegisterTD<Group><Pass>`.
#include "TensorDialect/Conversion/Passes.capi.h.inc"
#include "TensorDialect/Dialect/Transforms/Passes.capi.h.inc"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(TD, td);

/// td and the upstream dialects, with all that the pipelines need of them.
MLIR_CAPI_EXPORTED void mlirTDRegisterDialects(MlirDialectRegistry registry);
/// Lets `mlirParsePassPipeline` find every pass and pipeline.
MLIR_CAPI_EXPORTED void mlirTDRegisterPassesAndPipelines(void);

/// `#td.layout<order = ...>`, or else `#td.layout<strides = ...>`. Null, after
/// a diagnostic, if the values are not valid.
MLIR_CAPI_EXPORTED MlirAttribute mlirTDLayoutAttrGet(MlirContext context,
                                                     bool isOrder,
                                                     intptr_t rank,
                                                     const int64_t *values);
MLIR_CAPI_EXPORTED bool mlirAttributeIsATDLayout(MlirAttribute attribute);

#ifdef __cplusplus
}
#endif

#endif // TENSORDIALECT_C_DIALECT_H
