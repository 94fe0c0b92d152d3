//===- DeviceBuffers.cpp - The host code's buffers move to the device -----===//

#include "Codegen/GPU/Finishing.h"

#include "Codegen/Builder/RuntimeCalls.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;

static Value allocateOnDevice(CodeBuilder &b, MemRefType type,
                              ValueRange sizes) {
  return gpu::AllocOp::create(b, type, Type(), ValueRange(), sizes,
                              ValueRange())
      .getMemref();
}

static void copy(CodeBuilder &b, Value from, Value to) {
  gpu::MemcpyOp::create(b, Type(), ValueRange(), to, from);
}

static Value allocateOnHost(CodeBuilder &b, MemRefType type) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&getEntryBlock(b));
  return memref::AllocaOp::create(b, type);
}

/// One element of `memref`, and a place for it on the host's stack.
static std::pair<Value, Value> pairElement(HostBuilder &b, Value memref,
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

  return {onDevice, allocateOnHost(b, MemRefType::get({}, element))};
}

/// The loads from one small buffer that follow `first` with no effect between.
static SmallVector<Operation *> findLoadsTogether(memref::LoadOp first) {
  constexpr int64_t kMaxElements = 4096;
  MemRefType type = first.getMemRefType();
  SmallVector<Operation *> loads = {first};
  if (!type.hasStaticShape() || !type.getLayout().isIdentity() ||
      type.getNumElements() > kMaxElements)
    return loads;
  for (Operation *op = first->getNextNode(); op; op = op->getNextNode()) {
    auto load = dyn_cast<memref::LoadOp>(op);
    if (load && load.getMemref() == first.getMemref())
      loads.push_back(op);
    else if (!isMemoryEffectFree(op))
      break;
  }
  return loads;
}

/// One wait serves all the loads that it can. They are added to `done`.
static void download(HostBuilder &b, memref::LoadOp load,
                     DenseSet<Operation *> &done) {
  SmallVector<Operation *> loads = findLoadsTogether(load);
  if (loads.size() == 1) {
    auto [onDevice, onHost] =
        pairElement(b, load.getMemref(), load.getIndices());
    copy(b, onDevice, onHost);
    load->setOperands(onHost);
    return;
  }
  Value onHost = allocateOnHost(b, load.getMemRefType());
  copy(b, load.getMemref(), onHost);
  for (Operation *other : loads)
    other->setOperand(0, onHost);
  done.insert_range(loads);
}

static void moveToDevice(HostBuilder &b, Operation *op,
                         DenseSet<Operation *> &done) {
  TypeSwitch<Operation *>(op)
      .Case<memref::AllocOp, memref::AllocaOp>([&](auto allocation) {
        Value onDevice = allocateOnDevice(b, allocation.getType(),
                                          allocation.getDynamicSizes());
        if (Attribute result = op->getAttr(kResult))
          onDevice.getDefiningOp()->setAttr(kResult, result);
        allocation.getResult().replaceAllUsesWith(onDevice);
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
        auto declared = b.symbols.lookupNearestSymbolFrom<memref::GlobalOp>(
            global, global.getNameAttr());
        if (declared && declared.getConstant())
          uploaded.getDefiningOp()->setAttr(kConstant, global.getNameAttr());
        else
          copy(b, global, uploaded);
      })
      .Case([&](memref::LoadOp load) { download(b, load, done); })
      .Case([&](memref::StoreOp store) {
        auto [onDevice, onHost] =
            pairElement(b, store.getMemref(), store.getIndices());
        store->setOperands({store.getValue(), onHost});
        b.setInsertionPointAfter(store);
        copy(b, onHost, onDevice);
      });
}

LogicalResult cuda::moveBuffersToDevice(Operation *root,
                                        SymbolTableCollection &symbols) {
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
  DenseSet<Operation *> done;
  for (Operation *op : ops) {
    if (done.contains(op))
      continue;
    HostBuilder host(op, symbols);
    moveToDevice(host, op, done);
  }
  return success();
}
