//===- Bridges.cpp - Buffers that bufferization must leave alone ----------===//
//
// A buffer can be reached forwards, by the users of a tensor, and backwards,
// through the destination or the source that the tensor's own op has shared it
// with. Both ways are closed.
//
//===----------------------------------------------------------------------===//

#include "Conversion/TDToLinalg/Bridges.h"

#include "TensorDialect/Dialect/Analysis/Uses.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;
using bufferization::AllocTensorOp;
using bufferization::ToBufferOp;
using bufferization::ToTensorOp;

static bool isDestination(OpOperand &use) {
  auto writer = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
  return writer && writer.isDpsInit(&use);
}

/// Whether the user may write to the buffer, or hand it on.
static bool mayShare(OpOperand &use) {
  Operation *op = use.getOwner();
  if (!isa<TensorType>(use.get().getType()) ||
      isa<tensor::DimOp, tensor::RankOp, tensor::ExtractOp, AllocTensorOp,
          func::ReturnOp>(op))
    return false;
  if (auto bridge = dyn_cast<ToBufferOp>(op))
    return !bridge.getReadOnly();
  if (isa<DestinationStyleOpInterface>(op))
    return isDestination(use);
  if (!computesFreshTensors(op))
    return true;
  return OpTrait::hasElementwiseMappableTraits(op) &&
         llvm::is_contained(op->getResultTypes(), use.get().getType());
}

static bool isReadOnly(Value tensor) {
  if (auto bridge = tensor.getDefiningOp<ToTensorOp>())
    return !bridge.getWritable();
  Operation *op = tensor.getDefiningOp();
  return op && op->hasTrait<OpTrait::ConstantLike>();
}

/// Whether the buffer goes to `use` alone, and is new each time that it does.
static bool isExclusive(OpOperand &use) {
  auto isRival = [&](OpOperand &other) {
    return other.getOwner() != use.getOwner() && mayShare(other);
  };
  return use.get().getParentBlock() == use.getOwner()->getBlock() &&
         llvm::none_of(use.get().getUses(), isRival);
}

/// The operands whose buffer may become that of `result`.
static SmallVector<OpOperand *> findSources(OpResult result) {
  Operation *op = result.getOwner();
  if (auto writer = dyn_cast<DestinationStyleOpInterface>(op))
    return {writer.getTiedOpOperand(result)};
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {loop.getTiedLoopInit(result)};
  SmallVector<OpOperand *> sources(
      llvm::make_pointer_range(op->getOpOperands()));
  // A loop that ends with another buffer than it began with copies that.
  if (!isa<LoopLikeOpInterface>(op))
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (!block.empty() && block.hasNoSuccessors() &&
            result.getResultNumber() < block.back().getNumOperands())
          sources.push_back(
              &block.back().getOpOperand(result.getResultNumber()));
  llvm::erase_if(sources, [](OpOperand *use) { return !mayShare(*use); });
  return sources;
}

/// The same buffer, as a tensor that cannot be written to.
static Value createReadOnly(OpBuilder &builder, Value tensor) {
  ImplicitLocOpBuilder b(tensor.getLoc(), builder);
  Type any = bufferization::getMemRefTypeWithFullyDynamicLayout(
      cast<TensorType>(tensor.getType()));
  Value buffer = ToBufferOp::create(b, any, tensor, /*read_only=*/true);
  // This says nothing, but keeps --canonicalize from folding the two away.
  if (isa<MemRefType>(any))
    buffer = memref::AssumeAlignmentOp::create(b, buffer, 1);
  return ToTensorOp::create(b, tensor.getType(), buffer, /*restrict=*/true,
                            /*writable=*/false);
}

namespace {
class Freezer {
public:
  void run(ArrayRef<Value> tensors) {
    for (Value tensor : tensors)
      closeUsers(tensor);
    // The list grows meanwhile.
    for (size_t next = 0; next < pending.size(); ++next)
      if (auto result = dyn_cast<OpResult>(pending[next]))
        for (OpOperand *use : findSources(result))
          closeSource(*use);
  }

private:
  void closeUsers(Value tensor) {
    if (isReadOnly(tensor) || !frozen.insert(tensor).second)
      return;
    pending.insert(tensor);
    if (llvm::none_of(tensor.getUses(), mayShare))
      return;
    OpBuilder builder(tensor.getContext());
    builder.setInsertionPointAfterValue(tensor);
    tensor.replaceUsesWithIf(createReadOnly(builder, tensor), mayShare);
  }

  /// Takes the way that copies least.
  void closeSource(OpOperand &use) {
    Operation *op = use.getOwner();
    Value source = use.get();
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (isReadOnly(source))
      return;
    if (auto empty = source.getDefiningOp<tensor::EmptyOp>();
        empty && isDestination(use)) {
      use.set(AllocTensorOp::create(b, empty.getType(), empty.getOperands()));
    } else if (isExclusive(use)) {
      pending.insert(source);
    } else if (computesFreshTensors(op)) {
      use.set(createReadOnly(b, source));
    } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
               slice && llvm::any_of(source.getUses(), isDestination)) {
      b.setInsertionPointAfter(slice);
      auto copy =
          AllocTensorOp::create(b, slice.getType(), ValueRange(), slice);
      slice.getResult().replaceAllUsesExcept(copy, copy);
    } else {
      closeUsers(source);
    }
  }

  DenseSet<Value> frozen;
  /// Those whose sources must be closed.
  llvm::SetVector<Value> pending;
};
} // namespace

void td::freezeTensors(ArrayRef<Value> tensors) {
  Freezer().run(tensors);
  keepOutOfViews(tensors);
}

/// The operands in whose buffer `tensor` may be computed.
static SmallVector<OpOperand *> findDestinations(Value tensor) {
  if (auto result = dyn_cast<OpResult>(tensor)) {
    Operation *op = result.getOwner();
    if (computesFreshTensors(op) || isa<LoopLikeOpInterface>(op))
      return findSources(result);
  } else if (auto loop = dyn_cast<LoopLikeOpInterface>(
                 tensor.getParentBlock()->getParentOp())) {
    if (OpOperand *start = loop.getTiedLoopInit(cast<BlockArgument>(tensor)))
      return {start};
  }
  return {};
}

static bool mayBeWritableView(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return op && !isReadOnly(tensor) && !computesFreshTensors(op) &&
         !isa<AllocTensorOp, LoopLikeOpInterface>(op);
}

void td::keepOutOfViews(ArrayRef<Value> tensors) {
  llvm::SetVector<Value> pending(tensors.begin(), tensors.end());
  for (size_t next = 0; next < pending.size(); ++next) {
    for (OpOperand *use : findDestinations(pending[next])) {
      OpBuilder builder(use->getOwner());
      if (mayBeWritableView(use->get()))
        use->set(createReadOnly(builder, use->get()));
      else
        pending.insert(use->get());
    }
  }
}
