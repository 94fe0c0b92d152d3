//===- GpuHostBuilder.cpp - The code around a GPU's kernels ---------------===//

#include "Codegen/GPU/Builder/GpuHostBuilder.h"

#include "TensorDialect/Kernel/KernelOps.h"
#include "TensorDialect/Support/Recursion.h"
#include "TensorDialect/Symbolic/Bounds.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

bool DeviceValues::contains(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || isa<tdk::SizeOp>(op))
    return op != nullptr;
  if (op->getNumOperands() == 0 || op->getNumRegions() != 0 ||
      isa<tdk::WaitOp>(op))
    return false;
  if (auto found = known.find(value); found != known.end())
    return found->second;
  bool isOnDevice = llvm::any_of(op->getOperands(), [&](Value operand) {
    return recurse([&] { return contains(operand); });
  });
  return known[value] = isOnDevice;
}

bool DeviceValues::isUsedBy(Operation *op) {
  auto check = [&](Operation *nested) {
    return WalkResult(
        failure(llvm::any_of(nested->getOperands(), [&](Value operand) {
          return contains(operand);
        })));
  };
  return op->walk(check).wasInterrupted();
}

Value DeviceValues::emitBound(HostBuilder &host, Value size) {
  return BoundEmitter(
             host, [&](Value value) { return contains(value); },
             [&](Value value) -> Value {
               return value.getDefiningOp<tdk::SizeOp>() ? host.i64(kMaxInt)
                                                         : Value();
             })
      .getUpperBound(size);
}

Value GpuHostBuilder::allocate(Expr count, unsigned bits) {
  Value size = isGridOnDevice ? toIndex(get(count)) : nullptr;
  if (!size || !onDevice.contains(size))
    return HostBuilder::allocate(count, bits);
  Value bound = onDevice.emitBound(*this, size);
  hasFailed |= !bound;
  return memref::AllocOp::create(
      *this, MemRefType::get(ShapedType::kDynamic, getIntegerType(bits)),
      bound ? bound : size);
}

Value GpuHostBuilder::getWholeWaves() {
  Val multiprocessors = wrap(call(Export::Multiprocessors, {}, getI64Type()));
  return toIndex(
      (multiprocessors * target.getWaveBlocks(kBlockSize)).min(kMaxWholeWaves));
}
