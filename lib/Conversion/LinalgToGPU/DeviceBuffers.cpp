//===- DeviceBuffers.cpp - The host code's buffers move to the device -----===//

#include "Conversion/LinalgToGPU/Schedules.h"

#include "Conversion/RuntimeCalls.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;

static Value allocateOnDevice(Code &b, MemRefType type, ValueRange sizes) {
  return gpu::AllocOp::create(b, type, Type(), ValueRange(), sizes,
                              ValueRange())
      .getMemref();
}

static void copy(Code &b, Value from, Value to) {
  gpu::MemcpyOp::create(b, Type(), ValueRange(), to, from);
}

/// One element of `memref`, and a place for it on the host's stack.
static std::pair<Value, Value> pairElement(Host &b, Value memref,
                                           ValueRange indices) {
  SymbolicLayout layout = b.getBuffer(memref).layout;
  for (auto [index, stride] : llvm::zip_equal(indices, layout.strides))
    layout.offset = layout.offset + b.import(index) * stride;
  OpFoldResult offset = getAsOpFoldResult(b.toIndex(b.get(layout.offset)));
  Type element = getElementTypeOrSelf(memref);
  auto type = MemRefType::get(
      {}, element,
      b.getAttr<StridedLayoutAttr>(
          getConstantIntValue(offset).value_or(ShapedType::kDynamic),
          ArrayRef<int64_t>()));
  Value onDevice = memref::ReinterpretCastOp::create(b, type, memref, offset,
                                                     ArrayRef<OpFoldResult>(),
                                                     ArrayRef<OpFoldResult>());

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&getEntryBlock(b));
  return {onDevice, memref::AllocaOp::create(b, MemRefType::get({}, element))};
}

static void moveToDevice(Operation *op) {
  Host b(op);
  TypeSwitch<Operation *>(op)
      .Case<memref::AllocOp, memref::AllocaOp>([&](auto allocation) {
        allocation.getResult().replaceAllUsesWith(allocateOnDevice(
            b, allocation.getType(), allocation.getDynamicSizes()));
        op->erase();
      })
      .Case([&](memref::DeallocOp free) {
        gpu::DeallocOp::create(b, Type(), ValueRange(), free.getMemref());
        op->erase();
      })
      .Case([&](memref::GetGlobalOp global) {
        b.setInsertionPointAfter(global);
        Value uploaded = allocateOnDevice(b, global.getType(), {});
        global.getResult().replaceAllUsesWith(uploaded);
        copy(b, global, uploaded);
      })
      .Case([&](memref::LoadOp load) {
        auto [onDevice, onHost] =
            pairElement(b, load.getMemref(), load.getIndices());
        copy(b, onDevice, onHost);
        load->setOperands(onHost);
      })
      .Case([&](memref::StoreOp store) {
        auto [onDevice, onHost] =
            pairElement(b, store.getMemref(), store.getIndices());
        store->setOperands({store.getValue(), onHost});
        b.setInsertionPointAfter(store);
        copy(b, onHost, onDevice);
      });
}

LogicalResult cuda::moveBuffersToDevice(Operation *root) {
  SmallVector<Operation *> ops;
  WalkResult result = root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<gpu::GPUModuleOp>(op))
      return WalkResult::skip();
    if (isa<memref::AllocOp, memref::AllocaOp, memref::DeallocOp,
            memref::GetGlobalOp, memref::LoadOp, memref::StoreOp>(op)) {
      ops.push_back(op);
      return WalkResult::advance();
    }
    // Anything else that touches memory would follow a device address.
    bool accesses =
        op->getNumRegions() == 0 && !isMemoryEffectFree(op) &&
        llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>);
    if (!accesses || isa<CallOpInterface>(op) ||
        isa<gpu::GPUDialect>(op->getDialect()))
      return WalkResult::advance();
    op->emitOpError("cannot access device memory from the host");
    return WalkResult::interrupt();
  });
  if (result.wasInterrupted())
    return failure();
  llvm::for_each(ops, moveToDevice);
  return success();
}
