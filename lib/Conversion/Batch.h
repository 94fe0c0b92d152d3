//===- Batch.h - linalg ops that can share a launch -------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_BATCH_H
#define TENSORDIALECT_LIB_CONVERSION_BATCH_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace mlir::td {

/// On adjacent ops that may run in any order: the op's place among them, and
/// their number. A batch that another pass has broken up no longer counts.
inline constexpr StringLiteral kBatch = "abi.batch";

/// Moves `ops` down to the last of them, and marks them.
inline void formBatch(ArrayRef<Operation *> ops) {
  if (ops.size() < 2)
    return;
  for (auto [index, op] : llvm::enumerate(ops)) {
    if (op != ops.back())
      op->moveBefore(ops.back());
    op->setAttr(kBatch, DenseI64ArrayAttr::get(
                            op->getContext(),
                            {static_cast<int64_t>(index), std::ssize(ops)}));
  }
}

/// The ops of the batch that `op` is in, or `op` alone.
inline SmallVector<Operation *> getBatch(Operation *op) {
  auto getMark = [](Operation *marked) -> ArrayRef<int64_t> {
    auto mark =
        marked ? marked->getAttrOfType<DenseI64ArrayAttr>(kBatch) : nullptr;
    return mark && mark.size() == 2 ? mark.asArrayRef() : ArrayRef<int64_t>();
  };
  ArrayRef<int64_t> mark = getMark(op);
  if (mark.empty() || mark[0] < 0 || mark[0] >= mark[1])
    return {op};
  Operation *member = op;
  for (int64_t index = mark[0]; member && index > 0; --index)
    member = member->getPrevNode();
  SmallVector<Operation *> ops;
  for (int64_t index = 0; index < mark[1]; ++index) {
    if (getMark(member) != ArrayRef<int64_t>{index, mark[1]})
      return {op};
    ops.push_back(std::exchange(member, member->getNextNode()));
  }
  return ops;
}

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CONVERSION_BATCH_H
