//===- LateWait.h - Waiting for a small count after its writes --*- C++ -*-===//
//
// One block can count a small mask and write what it selects, if the outputs
// have room for every element. The host then waits after that kernel:
//
//   rows = small ? total : (launch count, wait)
//   allocate the outputs for `rows`
//   launch write, which counts first if small
//   count = small ? wait : rows
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_LATEWAIT_H
#define TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_LATEWAIT_H

#include "Conversion/LinalgToGPU/Select.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::td::cuda {

class LateWait {
public:
  /// Fails unless all the host code from `count` up to the insertion point can
  /// either precede the wait or follow the writes.
  static std::optional<LateWait> find(Host &host, gpu::LaunchFuncOp count,
                                      const Writer &writer);

  /// The conditions on the count without which the writes are not safe.
  ArrayRef<Value> getChecks() const { return checks; }
  /// `counted` is the first op of the kernel of `write` that may read the
  /// count.
  void apply(Host &host, gpu::LaunchFuncOp write, Operation *counted,
             const Segments &segments);

private:
  gpu::LaunchFuncOp count;
  /// Null if the host does not need the count.
  memref::LoadOp load;
  llvm::SetVector<Operation *> outputs;
  SmallVector<Value> checks;
};

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CONVERSION_LINALGTOGPU_LATEWAIT_H
