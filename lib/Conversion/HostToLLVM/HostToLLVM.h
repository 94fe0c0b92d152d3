//===- HostToLLVM.h - The parts of the host's lowering ----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_HOSTTOLLVM_HOSTTOLLVM_H
#define TENSORDIALECT_LIB_CONVERSION_HOSTTOLLVM_HOSTTOLLVM_H

#include "Codegen/Builder/RuntimeCalls.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::td {

/// The symbols of the module that is being lowered.
class HostSymbols {
public:
  explicit HostSymbols(ModuleOp module)
      : table(tables.getSymbolTable(module)) {}

  /// The address of `text`, which ends in a 0 byte.
  Value getString(ImplicitLocOpBuilder &b, StringRef text);

  SymbolTableCollection tables;
  SymbolTable &table;

private:
  llvm::StringMap<LLVM::GlobalOp> strings;
};

/// Allocations, checks, copies and launches become calls to the runtime.
void populateRuntimePatterns(const LLVMTypeConverter &converter,
                             HostSymbols &symbols, RewritePatternSet &patterns);

/// What the conversion loses of a function.
struct HostFunction {
  StringAttr name;
  FunctionType type;
  ArrayAttr orders, trueSizes;
  DenseBoolArrayAttr isDataDependent, isUpdated;
  bool isPublic;
};

/// Passes the call's context to `functions` and to the runtime, and makes the
/// functions return once a call has failed. Adds an entry point for each public
/// one: `void(Call *, void **arguments, void **results)`, where each pointer
/// leads to a scalar or to a memref descriptor.
void bindToRuntime(ArrayRef<HostFunction> functions, HostSymbols &symbols,
                   const LLVMTypeConverter &converter);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_HOSTTOLLVM_HOSTTOLLVM_H
