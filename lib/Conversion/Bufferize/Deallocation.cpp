//===- Deallocation.cpp - Freeing temporaries early -----------------------===//

#include "Conversion/Bufferize/Deallocation.h"

#include "TensorDialect/Kernel/KernelOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

/// The last op of the allocation's block that needs it, or null if there is no
/// telling.
static Operation *findLastUse(memref::AllocOp allocation) {
  Block *block = allocation->getBlock();
  Operation *last = allocation;
  llvm::SmallSetVector<Value, 8> views;
  views.insert(allocation);
  for (size_t i = 0; i < views.size(); ++i) {
    for (Operation *user : views[i].getUsers()) {
      Operation *ancestor = block->findAncestorOpInBlock(*user);
      if (!ancestor || ancestor->hasTrait<OpTrait::IsTerminator>() ||
          isa<memref::DeallocOp, memref::ExtractAlignedPointerAsIndexOp>(user))
        return nullptr;
      // Any later kernel may read it.
      if (auto size = dyn_cast<td::tdk::SizeOp>(user);
          size && size.getBounded())
        return nullptr;
      if (last->isBeforeInBlock(ancestor))
        last = ancestor;
      // What a nested region yields may come out as any result around it.
      bool isYield = user->hasTrait<OpTrait::IsTerminator>();
      for (Value result : (isYield ? ancestor : user)->getResults())
        if (isa<BaseMemRefType>(result.getType()))
          views.insert(result);
    }
  }
  return last;
}

void td::insertDeallocations(Operation *root) {
  SmallVector<std::pair<Value, Operation *>> ends;
  root->walk([&](memref::AllocOp allocation) {
    if (Operation *last = findLastUse(allocation))
      ends.emplace_back(allocation, last);
  });
  OpBuilder builder(root->getContext());
  for (auto [buffer, last] : ends) {
    builder.setInsertionPointAfter(last);
    memref::DeallocOp::create(builder, buffer.getLoc(), buffer);
  }
}
