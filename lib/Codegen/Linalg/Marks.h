//===- Marks.h - What plain linalg keeps of the tdk ops ---------*- C++ -*-===//
//
// Upstream's tools ignore these attributes, and run the ops in order, which is
// correct. Users store such IR, so the names and their meanings never change.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CODEGEN_LINALG_MARKS_H
#define TENSORDIALECT_LIB_CODEGEN_LINALG_MARKS_H

#include "TensorDialect/ABI/Exports.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::td::marks {

/// On a generic op. Its outputs are the counter and the flags.
inline constexpr StringLiteral kCount = "abi.count";
/// On a generic op with one store for each loop.
inline constexpr StringLiteral kCompaction = "abi.compaction";
/// On the generic op of a scatter.
inline constexpr StringLiteral kUnordered = "abi.unordered";
/// On the store of a scatter that multiplies, which stands for an atomic one.
inline constexpr StringLiteral kProduct = "abi.product";
/// On a function that sorts the rows of its first argument: whether they
/// descend.
inline constexpr StringLiteral kSort = "abi.sort";
/// On a function that does what `tdk.suppress` does with its arguments.
inline constexpr StringLiteral kSuppression = "abi.suppress";
/// On the adjacent ops of a group: the op's place among them, and their number.
inline constexpr StringLiteral kGroup = "abi.batch";
/// On a `cf.assert`.
inline constexpr StringLiteral kContinues = "abi.continues";
inline constexpr StringLiteral kSizeLimit = "abi.size_limit";
/// On the `memref.load` of a bounded size.
inline constexpr StringLiteral kBounded = "abi.stays_on_device";

/// The function that takes each value of a check before its assertion fails.
inline constexpr StringRef kReportValue =
    runtime::getSymbol(runtime::Export::ReportValue);

} // namespace mlir::td::marks

#endif // TENSORDIALECT_LIB_CODEGEN_LINALG_MARKS_H
