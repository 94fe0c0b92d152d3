//===- Tables.cpp - What the functions of a manifest share ----------------===//

#include "Execution/Manifest/Tables.h"

#include "TensorDialect/ABI/Workspace.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/Base64.h"

using namespace mlir;
using namespace mlir::td;

std::string manifest::spellType(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

/// The bytes of a constant, as they are in memory.
static std::optional<std::string> getBytes(Attribute value) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    ArrayRef<char> data = resource.getData();
    return std::string(data.begin(), data.end());
  }
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (!dense)
    return std::nullopt;
  std::string bytes;
  if (dense.getElementType().isInteger(1)) {
    llvm::append_range(bytes, dense.getValues<bool>());
    return bytes;
  }
  for (int64_t left = dense.isSplat() ? dense.getNumElements() : 1; left > 0;
       --left)
    llvm::append_range(bytes, dense.getRawData());
  return bytes;
}

LogicalResult manifest::Tables::addConstant(Operation *user,
                                            FlatSymbolRefAttr name) {
  auto global = symbols.lookupNearestSymbolFrom<memref::GlobalOp>(user, name);
  Attribute value = global ? global.getConstantInitValue() : nullptr;
  std::optional<std::string> data = value ? getBytes(value) : std::nullopt;
  // A resource's data may have been left out of the file.
  if (!data || data->empty() != (global.getType().getNumElements() == 0))
    return failure();
  constants[toUtf8(name.getValue())] = llvm::encodeBase64(*data);
  return success();
}

std::optional<int64_t> manifest::Tables::addMessage(LLVM::AddressOfOp text) {
  LLVM::GlobalOp global = text.getGlobal(symbols);
  auto spelled =
      dyn_cast_or_null<StringAttr>(global ? global.getValueOrNull() : nullptr);
  if (!spelled)
    return std::nullopt;
  auto [location, rest] =
      spelled.getValue().rtrim('\0').split(runtime::Fault::kBeforeCode);
  messages.push_back(llvm::json::Object{
      {"location", toUtf8(location)},
      {"message", toUtf8(rest.drop_while(llvm::isDigit).substr(1))}});
  return messages.size();
}
