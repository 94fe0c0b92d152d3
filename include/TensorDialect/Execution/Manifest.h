//===- Manifest.h - The launches of a module, as JSON -----------*- C++ -*-===//

#ifndef TENSORDIALECT_EXECUTION_MANIFEST_H
#define TENSORDIALECT_EXECUTION_MANIFEST_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::td {

/// What another runtime must do to run the public functions of a module at
/// `Stage::GPU`. docs/manifest.md gives the format.
FailureOr<std::string> writeManifest(ModuleOp module);

} // namespace mlir::td

#endif // TENSORDIALECT_EXECUTION_MANIFEST_H
