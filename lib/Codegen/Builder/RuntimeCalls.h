//===- RuntimeCalls.h - Calling the runtime from host code ------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_BUILDER_RUNTIMECALLS_H
#define TENSORDIALECT_LIB_CODEGEN_BUILDER_RUNTIMECALLS_H

#include "TensorDialect/ABI/Exports.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::td {

using runtime::Export;

/// The entry block of the function that `builder` is in. Stack memory taken
/// there does not grow in a loop.
inline Block &getEntryBlock(OpBuilder &builder) {
  Operation *op = builder.getInsertionBlock()->getParentOp();
  while (!isa<FunctionOpInterface>(op) && op->getParentOp())
    op = op->getParentOp();
  return op->getRegion(0).front();
}

inline Value allocateOnStack(ImplicitLocOpBuilder &b, int64_t bytes,
                             unsigned alignment) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&getEntryBlock(b));
  Value size = LLVM::ConstantOp::create(b, b.getI64Type(), bytes);
  return LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                b.getI8Type(), size, alignment);
}

/// A constant that holds `text` and a 0 byte.
inline LLVM::GlobalOp createString(Location loc, SymbolTable &table,
                                   StringRef name, StringRef text) {
  OpBuilder b(loc.getContext());
  auto global = LLVM::GlobalOp::create(
      b, loc, LLVM::LLVMArrayType::get(b.getI8Type(), text.size() + 1),
      /*isConstant=*/true, LLVM::Linkage::Internal, name,
      b.getStringAttr(text.str() + '\0'));
  table.insert(global, table.getOp()->getRegion(0).front().begin());
  return global;
}

/// `file:line:column`, or nothing.
inline std::string describeLocation(Location loc) {
  auto place = loc->findInstanceOf<FileLineColLoc>();
  if (!place)
    return "";
  return place.getFilename().str() + ":" + std::to_string(place.getLine()) +
         ":" + std::to_string(place.getColumn());
}

/// Calls a function of Runtime/Exports.cpp, declaring it if need be. The call's
/// context is not among the `arguments`: the last step of the lowering adds it.
inline Value callRuntime(ImplicitLocOpBuilder &b, SymbolTable &table,
                         Export callee, ArrayRef<Value> arguments,
                         Type result = {}) {
  StringRef name = runtime::getSymbol(callee);
  auto function = table.lookup<LLVM::LLVMFuncOp>(name);
  if (!function) {
    OpBuilder detached(b.getContext());
    function = LLVM::LLVMFuncOp::create(
        detached, b.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(
            result ? result : b.getType<LLVM::LLVMVoidType>(),
            llvm::to_vector(ValueRange(arguments).getTypes())));
    table.insert(function, table.getOp()->getRegion(0).front().begin());
  }
  auto call = LLVM::CallOp::create(b, function, arguments);
  return result ? call.getResult() : Value();
}

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_BUILDER_RUNTIMECALLS_H
