//===- Raising.h - The parts of --convert-to-td -----------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_TOTD_RAISING_H
#define TENSORDIALECT_LIB_CONVERSION_TOTD_RAISING_H

#include "Conversion/ToTD/Raiser.h"

namespace mlir::td {

/// Front ends put each library function into a private one, and no kernel
/// reaches across a call.
void inlinePrivateFunctions(Operation *root);

/// Whether `op` is a `tensor.extract_slice` of what a loop carries. Only as
/// that does it let the loop update its tensor in place.
bool slicesCarried(Operation *op);

/// `stablehlo.while` and `stablehlo.case` become ops of scf.
void convertHloControlFlow(Operation *root);

void populateMovePatterns(RewritePatternSet &patterns);
void populateIndexedPatterns(RewritePatternSet &patterns);

// These leave an op alone unless they know what it means.

/// For a linalg op, or a `tensor.generate`.
void raiseStructured(Raiser &b, Operation *op);
/// For a scan, a scatter or a sort of torch-mlir.
void raiseTMTensor(Raiser &b, Operation *op);
/// For a scatter or a sort.
void raiseStableHLO(Raiser &b, Operation *op);
/// For an `scf.if`.
void raiseBroadcast(Raiser &b, Operation *op);
/// For the slice that ends torch-mlir's spelling of nonzero.
void raiseNonzero(Raiser &b, SliceOp op);

/// Whether each element of `tensor` is its coordinate in `dim`.
bool isIota(Raiser &b, Value tensor, int64_t dim);

/// Scatters `values`, whose dimensions are those of the indices and then the
/// other ones of `dest`.
Value createScatter(OpBuilder &b, Location loc, Value dest, Value values,
                    ValueRange indices, ArrayRef<int64_t> dims,
                    std::optional<Combining> combining, bool nonnegative);
/// The result has the index tensors' dimensions where `td.gather` has them.
Value createGather(OpBuilder &b, Location loc, Value source, ValueRange indices,
                   ArrayRef<int64_t> dims, bool nonnegative);
/// Where those start.
inline int64_t getFirstIndexed(ArrayRef<int64_t> dims) {
  return dims.back() - dims.front() + 1 == std::ssize(dims) ? dims.front() : 0;
}

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_TOTD_RAISING_H
