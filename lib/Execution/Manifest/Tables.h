//===- Tables.h - What the functions of a manifest share --------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_MANIFEST_TABLES_H
#define TENSORDIALECT_LIB_EXECUTION_MANIFEST_TABLES_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/JSON.h"

namespace mlir::td::manifest {

struct Tables {
  /// For the global that `user` names.
  LogicalResult addConstant(Operation *user, FlatSymbolRefAttr name);
  /// For a kernel's check. Returns the message's number, counted from 1.
  std::optional<int64_t> addMessage(LLVM::AddressOfOp text);

  SymbolTableCollection symbols;
  llvm::json::Array messages;
  llvm::json::Object constants;
};

std::string spellType(Type type);
/// JSON holds no other text.
inline std::string toUtf8(StringRef text) { return llvm::json::fixUTF8(text); }

} // namespace mlir::td::manifest

#endif // TENSORDIALECT_LIB_EXECUTION_MANIFEST_TABLES_H
