//===- HostModule.h - Rewrites of the host's LLVM module --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_HOSTMODULE_H
#define TENSORDIALECT_LIB_EXECUTION_HOSTMODULE_H

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::td {

/// Before the optimizer: leaves `entry` as the only symbol, and nothing of the
/// runtime to link.
void prepareHostModule(llvm::Module &module, llvm::StringRef entry);
/// After it: supplies what `machine` lacks.
void finishHostModule(llvm::Module &module, const llvm::TargetMachine &machine);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_EXECUTION_HOSTMODULE_H
