//===- Buffers.cpp - Which ops touch which memory -------------------------===//

#include "TensorDialect/Kernel/Buffers.h"

#include "TensorDialect/Kernel/Attributes.h"
#include "TensorDialect/Kernel/KernelOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::td;

Value td::skipCasts(Value memref) {
  while (auto cast = memref.getDefiningOp<memref::CastOp>()) {
    if (!isa<MemRefType>(cast.getSource().getType()))
      break;
    memref = cast.getSource();
  }
  return memref;
}

Value td::getRootBuffer(Value memref) {
  memref = skipCasts(memref);
  while (
      isa_and_present<memref::ReinterpretCastOp,
                      memref::ExtractStridedMetadataOp>(memref.getDefiningOp()))
    memref = skipCasts(memref.getDefiningOp()->getOperand(0));
  return memref;
}

bool td::isUpdatedArgument(Value root) {
  auto argument = dyn_cast<BlockArgument>(root);
  auto function = dyn_cast_or_null<FunctionOpInterface>(
      root.getParentBlock()->getParentOp());
  return argument && function && argument.getOwner()->isEntryBlock() &&
         function.getArgAttr(argument.getArgNumber(), kUpdated);
}

bool td::areApart(Value a, Value b) {
  auto isAllocation = [](Value root) {
    return isa_and_present<memref::AllocOp>(root.getDefiningOp());
  };
  auto isFromOutside = [](Value root) {
    return isa<BlockArgument>(root)
               ? root.getParentBlock()->isEntryBlock() &&
                     isa<FunctionOpInterface>(
                         root.getParentBlock()->getParentOp())
               : isa<memref::GetGlobalOp>(root.getDefiningOp());
  };
  auto isAlone = [&](Value root) {
    return isAllocation(root) || isUpdatedArgument(root);
  };
  return a != b && ((isAlone(a) && (isAllocation(b) || isFromOutside(b))) ||
                    (isAlone(b) && isFromOutside(a)));
}

SmallVector<Operation *> td::getAccesses(Value root) {
  llvm::SetVector<Operation *, SmallVector<Operation *>> accesses;
  SmallVector<Value> views = {root};
  while (!views.empty())
    for (Operation *user : views.pop_back_val().getUsers())
      if (isa<memref::CastOp, memref::ReinterpretCastOp,
              memref::ExtractStridedMetadataOp>(user))
        views.push_back(user->getResult(0));
      else if (!isa<tdk::OversizedOp, memref::DeallocOp, memref::DimOp,
                    memref::ExtractAlignedPointerAsIndexOp>(user))
        accesses.insert(user);
  return accesses.takeVector();
}

Value td::getAccessedBuffer(Operation *op) {
  if (!isa<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp>(op))
    return {};
  return op->getOperand(isa<memref::LoadOp>(op) ? 0 : 1);
}
