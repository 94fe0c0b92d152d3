//===- Marks.h - What the lowering tells the schedules ----------*- C++ -*-===//
//
// Upstream's tools ignore these attributes, and run the ops in order, which is
// correct. The schedules learn from them what may run in parallel.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CONVERSION_MARKS_H
#define TENSORDIALECT_LIB_CONVERSION_MARKS_H

#include "TensorDialect/Runtime/Exports.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::td {

/// On a linalg op that counts from 0 where a predicate holds. Its outputs are
/// the counter and the predicate's flags.
inline constexpr StringLiteral kCount = "abi.count";
/// On a linalg op that stores the coordinates of each flag that is set, in
/// order: one store for each loop, under a comparison with its capacity if it
/// has one.
inline constexpr StringLiteral kCompaction = "abi.compaction";
/// On a linalg op that stores at computed places: its reduction loops may run
/// in any order.
inline constexpr StringLiteral kUnordered = "abi.unordered";
/// On a load or a store whose indices are known to be within its memref.
inline constexpr StringLiteral kInBounds = "abi.in_bounds";
/// On a `cf.assert`: the code after it is safe even if it fails.
inline constexpr StringLiteral kContinues = "abi.continues";
/// On a `cf.assert`: it only refuses a size that is too large to represent.
inline constexpr StringLiteral kSizeLimit = "abi.size_limit";
/// On the `memref.load` of a count that a GPU's host must not wait for.
inline constexpr StringLiteral kStaysOnDevice = "abi.stays_on_device";

/// On an allocation that holds a result: the result's number, and then each of
/// its sizes, or -1 minus the dimension of the allocation that has that size.
inline constexpr StringLiteral kResult = "abi.result";
/// On a `gpu.alloc`: the constant global that it is a copy of.
inline constexpr StringLiteral kConstant = "abi.constant";

/// The runtime function that takes the numbers for a failed check's message.
inline constexpr StringRef kReportValue =
    runtime::getSymbol(runtime::Export::ReportValue);

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_MARKS_H
