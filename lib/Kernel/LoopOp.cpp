//===- LoopOp.cpp - One view of linalg's loop ops and ours ----------------===//

#include "TensorDialect/Kernel/LoopOp.h"

#include "TensorDialect/Kernel/Buffers.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;
using linalg::LinalgOp;

LoopOp::LoopOp(Operation *op)
    : op(isa_and_present<tdk::CountOp, tdk::ReduceOp, tdk::RowsOp, tdk::ScanOp,
                         tdk::ScatterOp, tdk::SortOp, LinalgOp>(op)
             ? op
             : nullptr) {}

LoopOp LoopOp::getAround(Operation *nested) {
  while ((nested = nested->getParentOp()))
    if (LoopOp found = nested)
      return found;
  return {};
}

OperandRange LoopOp::getInputs() const {
  return TypeSwitch<Operation *, OperandRange>(op)
      .Case<tdk::CountOp, tdk::ReduceOp, tdk::RowsOp, tdk::ScanOp,
            tdk::ScatterOp, tdk::SortOp>(
          [](auto own) { return own.getInputs(); })
      .Default([](Operation *other) {
        return other->getOperands().take_front(
            cast<LinalgOp>(other).getNumDpsInputs());
      });
}

OperandRange LoopOp::getOutputs() const {
  OperandRange rest = op->getOperands().drop_front(getInputs().size());
  if (isa<tdk::SortOp>(op))
    return rest.take_front(0);
  if (isa<tdk::CountOp, tdk::ReduceOp>(op))
    return rest.take_front();
  return isa<tdk::ScanOp>(op) ? rest.drop_back() : rest;
}

SmallVector<AffineMap> LoopOp::getMaps() const {
  return TypeSwitch<Operation *, SmallVector<AffineMap>>(op)
      .Case<tdk::CountOp, tdk::ReduceOp, tdk::RowsOp, tdk::ScanOp,
            tdk::ScatterOp, tdk::SortOp>([](auto own) {
        return llvm::to_vector(
            own.getIndexingMaps().template getAsValueRange<AffineMapAttr>());
      })
      .Default([](Operation *other) {
        return cast<LinalgOp>(other).getIndexingMapsArray();
      });
}

unsigned LoopOp::getNumLoops() const {
  if (auto structured = dyn_cast<LinalgOp>(op))
    return structured.getNumLoops();
  return getMaps().front().getNumDims();
}

bool LoopOp::isParallel(unsigned loop) const {
  if (auto structured = dyn_cast<LinalgOp>(op))
    return structured.getIteratorTypesArray()[loop] ==
           utils::IteratorType::parallel;
  if (auto scatter = dyn_cast<tdk::ScatterOp>(op))
    return llvm::is_contained(scatter.getDistinct(), loop);
  if (auto rows = dyn_cast<tdk::RowsOp>(op))
    return loop + rows.getReduced() < getNumLoops();
  return !isa<tdk::CountOp, tdk::SortOp>(op) &&
         getMaps()[getInputs().size()].isFunctionOfDim(loop);
}

int64_t LoopOp::getStaticExtent(unsigned loop) const {
  for (auto [map, operand] : llvm::zip(getMaps(), op->getOperands())) {
    auto type = dyn_cast<ShapedType>(operand.getType());
    auto dim = map.getResultPosition(getAffineDimExpr(loop, op->getContext()));
    if (type && dim && !type.isDynamicDim(*dim))
      return type.getDimSize(*dim);
  }
  return ShapedType::kDynamic;
}

SmallVector<Value> LoopOp::getReads() const {
  SmallVector<Value> reads;
  for (auto [element, operand] :
       llvm::zip(getBlock().getArguments(), op->getOperands()))
    if (!element.use_empty() && isa<MemRefType>(operand.getType()))
      reads.push_back(operand);
  getBlock().walk(
      [&](memref::LoadOp load) { reads.push_back(load.getMemref()); });
  return reads;
}

SmallVector<Value> LoopOp::getWrites() const {
  SmallVector<Value> writes = getOutputs();
  if (auto count = dyn_cast<tdk::CountOp>(op))
    writes.push_back(count.getCounter());
  if (auto sort = dyn_cast<tdk::SortOp>(op))
    writes.append({sort.getValues(), sort.getOrder()});
  getBlock().walk([&](Operation *nested) {
    if (Value buffer = getAccessedBuffer(nested);
        buffer && !isa<memref::LoadOp>(nested))
      writes.push_back(buffer);
  });
  return writes;
}

std::optional<unsigned> td::getLoopOf(Value value) {
  if (auto index = value.getDefiningOp<linalg::IndexOp>())
    return index.getDim();
  if (auto index = value.getDefiningOp<tdk::IndexOp>())
    return index.getLoop();
  return std::nullopt;
}

bool td::dependsOn(Value value, BlockArgument argument) {
  llvm::SmallSetVector<Value, 8> reached;
  reached.insert(argument);
  for (size_t next = 0; next < reached.size(); ++next)
    for (Operation *user : Value(reached[next]).getUsers())
      reached.insert_range(
          argument.getOwner()->findAncestorOpInBlock(*user)->getResults());
  return reached.contains(value);
}

void td::takeLinalgRegion(Operation *op, Region &region, ValueRange yielded,
                          unsigned numArguments) {
  SmallVector<Value> values = yielded;
  op->getRegion(0).takeBody(region);
  Block &block = op->getRegion(0).front();
  if (block.mightHaveTerminator())
    block.getTerminator()->erase();
  auto b = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), &block);
  tdk::YieldOp::create(b, values);
  for (Operation &nested : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&nested))
      nested.erase();
  block.walk([&](linalg::IndexOp index) {
    if (LoopOp::getAround(index) != op)
      return;
    b.setInsertionPoint(index);
    index.replaceAllUsesWith(
        tdk::IndexOp::create(b, b.getIndexType(), index.getDim()).getResult());
    index.erase();
  });
  block.eraseArguments(numArguments, block.getNumArguments() - numArguments);
}
