//===- Exports.h - The names of what compiled code calls --------*- C++ -*-===//

#ifndef TENSORDIALECT_ABI_EXPORTS_H
#define TENSORDIALECT_ABI_EXPORTS_H

#include <array>
#include <cstdint>
#include <string_view>

namespace mlir::td::runtime {

/// A place in `Call::exports`.
enum class Export : uint8_t {
#define TD_EXPORT(NAME, SYMBOL, FUNCTION, MAY_FAIL) NAME,
#include "TensorDialect/ABI/Exports.def"
};

inline constexpr std::array kExportNames = {
#define TD_EXPORT(NAME, SYMBOL, FUNCTION, MAY_FAIL) std::string_view(SYMBOL),
#include "TensorDialect/ABI/Exports.def"
};

constexpr std::string_view getSymbol(Export function) {
  return kExportNames[static_cast<size_t>(function)];
}

/// True of any function that is not the runtime's.
constexpr bool mayFail(std::string_view symbol) {
#define TD_EXPORT(NAME, SYMBOL, FUNCTION, MAY_FAIL)                            \
  if (symbol == (SYMBOL))                                                      \
    return MAY_FAIL;
#include "TensorDialect/ABI/Exports.def"
  return true;
}

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_ABI_EXPORTS_H
