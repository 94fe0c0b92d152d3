//===- KernelOps.cpp - The tdk dialect, its groups and its checks ---------===//

#include "TensorDialect/Kernel/KernelOps.h"

#include "TensorDialect/Kernel/Buffers.h"
#include "TensorDialect/Kernel/LoopOp.h"

using namespace mlir;
using namespace mlir::td;

#include "TensorDialect/Kernel/KernelDialect.cpp.inc"

#define GET_OP_CLASSES
#include "TensorDialect/Kernel/KernelOps.cpp.inc"

void tdk::TDKDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "TensorDialect/Kernel/KernelOps.cpp.inc"
      >();
}

Operation *tdk::getLaunch(Operation *op) {
  return isa<GroupOp>(op->getParentOp()) ? op->getParentOp() : op;
}

SmallVector<Operation *> tdk::getMembers(Operation *launch) {
  if (auto group = dyn_cast<GroupOp>(launch))
    return llvm::to_vector(llvm::make_pointer_range(*group.getBody()));
  return {launch};
}

bool tdk::isKernelOp(Operation *op) {
  return isa<CompactOp, SuppressOp>(op) ||
         (LoopOp(op) && op->getNumResults() == 0);
}

StringRef tdk::findGroupObstacle(ArrayRef<Operation *> ops) {
  // By root buffer: its writer, or null if it has several.
  DenseMap<Value, Operation *> writers;
  auto addWrites = [&](Operation *op, ValueRange buffers) {
    for (Value buffer : buffers) {
      auto [entry, isNew] = writers.try_emplace(getRootBuffer(buffer), op);
      if (entry->second != op)
        entry->second = nullptr;
    }
  };
  for (Operation *op : ops) {
    if (auto compaction = dyn_cast<CompactOp>(op))
      addWrites(op, compaction.getColumns());
    else if (auto suppression = dyn_cast<SuppressOp>(op))
      addWrites(op, suppression.getKept());
    else if (isKernelOp(op))
      addWrites(op, LoopOp(op).getWrites());
    else if (!isa<CheckOp>(op))
      return "holds an op that is neither a kernel nor a check";
  }
  for (Operation *op : ops) {
    SmallVector<Value> reads;
    if (auto compaction = dyn_cast<CompactOp>(op))
      reads = {compaction.getFlags()};
    else if (auto suppression = dyn_cast<SuppressOp>(op))
      reads = {suppression.getBoxes(), suppression.getStarts()};
    else if (LoopOp loops = op)
      reads = loops.getReads();
    for (Value buffer : reads) {
      Operation *writer = writers.lookup_or(getRootBuffer(buffer), op);
      // Counts run first, and then compactions and sorts.
      if (writer != op && !(isa_and_present<CompactOp, SortOp>(writer) &&
                            writer->isBeforeInBlock(op) && !isa<CountOp>(op)))
        return "holds an op that reads a buffer which another writes";
    }
  }
  return "";
}

tdk::GroupOp tdk::createGroup(ArrayRef<Operation *> ops) {
  OpBuilder b(ops.back());
  auto group = GroupOp::create(b, ops.back()->getLoc(), /*guard=*/Value());
  Block &block = group.getRegion().emplaceBlock();
  for (Operation *op : ops)
    op->moveBefore(&block, block.end());
  return group;
}

LogicalResult tdk::GroupOp::verifyRegions() {
  StringRef obstacle = findGroupObstacle(getMembers(*this));
  return obstacle.empty() ? success() : emitOpError(obstacle);
}

LogicalResult tdk::SuppressOp::verify() {
  Type element = getBoxes().getType().getElementType();
  if (getThreshold().getType() != element)
    return emitOpError() << "needs a threshold of type " << element;
  return success();
}

LogicalResult tdk::CheckOp::verify() {
  size_t holes = getMessage().count("{}");
  if (!getValues().empty() && holes != getValues().size())
    return emitOpError() << "has " << getValues().size()
                         << " values, but its message has " << holes << " '{}'";
  if (!getContinues() && LoopOp::getAround(*this))
    return emitOpError("is within a kernel, and so needs 'continues'");
  return success();
}

void tdk::CheckOp::dropValues(function_ref<bool(Value)> isUnknown) {
  std::string message;
  SmallVector<Value> kept;
  StringRef rest = getMessage();
  for (Value value : getValues()) {
    auto [before, after] = rest.split("{}");
    rest = after;
    message += before;
    message += isUnknown(value) ? "?" : "{}";
    if (!isUnknown(value))
      kept.push_back(value);
  }
  setMessage(message.append(rest));
  getValuesMutable().assign(kept);
}
