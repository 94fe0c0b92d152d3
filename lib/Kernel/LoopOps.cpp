//===- LoopOps.cpp - Verifying the ops that loop, and selections ----------===//

#include "TensorDialect/Kernel/LoopOp.h"

#include "TensorDialect/Kernel/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::td;

static SmallVector<Type> getElementTypes(ValueRange values) {
  return llvm::map_to_vector(
      values, [](Value value) { return getElementTypeOrSelf(value); });
}

/// The region takes an element of each of the first `numArguments` operands,
/// and gives one of each output.
static LogicalResult verifyLoops(LoopOp op, size_t numArguments) {
  SmallVector<AffineMap> maps = op.getMaps();
  size_t indexed = op.getInputs().size() + op.getOutputs().size();
  if (maps.size() != indexed || indexed == 0)
    return op->emitOpError()
           << "needs an indexing map for each of its " << indexed
           << " inputs and outputs, and one at least, but has " << maps.size();
  for (auto [number, map] : llvm::enumerate(maps)) {
    Type type = op->getOperand(number).getType();
    auto memref = dyn_cast<MemRefType>(type);
    if (map.getNumDims() != op.getNumLoops() || map.getNumSymbols() != 0 ||
        (!memref && isa<ShapedType>(type)) ||
        map.getNumResults() != (memref ? memref.getRank() : 0))
      return op->emitOpError()
             << "has the indexing map " << AffineMapAttr::get(map) << " for "
             << op.getNumLoops() << " loops and an operand of type " << type;
  }
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (llvm::none_of(maps, [&](AffineMap map) {
          return map.getResultPosition(getAffineDimExpr(loop, op->getContext()))
              .has_value();
        }))
      return op->emitOpError()
             << "has no operand that gives loop " << loop << " its extent";
  SmallVector<Type> taken =
      getElementTypes(op->getOperands().take_front(numArguments));
  if (!llvm::equal(op.getBlock().getArgumentTypes(), taken))
    return op->emitOpError() << "needs a region that takes (" << taken << ")";
  SmallVector<Type> given = getElementTypes(op.getOutputs());
  if (auto sort = dyn_cast<tdk::SortOp>(*op))
    given = {getElementTypeOrSelf(sort.getValues())};
  if (op.getBlock().empty() || !isa<tdk::YieldOp>(op.getBlock().back()) ||
      !llvm::equal(op.getYielded().getTypes(), given))
    return op->emitOpError() << "needs a region that yields (" << given << ")";
  return success();
}

static LogicalResult verifyNoStores(LoopOp op) {
  size_t own = op.getOutputs().size() + (isa<tdk::CountOp>(*op) ? 1 : 0) +
               (isa<tdk::SortOp>(*op) ? 2 : 0);
  return op.getWrites().size() == own
             ? success()
             : op->emitOpError("cannot store from within its region");
}

static LogicalResult verifyKind(Operation *op, arith::AtomicRMWKind kind,
                                Type element) {
  using enum arith::AtomicRMWKind;
  bool isFloat = llvm::is_contained(
      {addf, mulf, maximumf, minimumf, maxnumf, minnumf}, kind);
  if (kind == assign ||
      !(isFloat ? isa<FloatType>(element) : element.isSignlessInteger()))
    return op->emitOpError() << "cannot combine " << element << " by '"
                             << stringifyEnum(kind) << "'";
  return success();
}

static LogicalResult verifyTotals(LoopOp op, arith::AtomicRMWKind kind,
                                  Value start) {
  Type element = getElementTypeOrSelf(op.getOutputs().front());
  if (failed(verifyKind(op, kind, element)))
    return failure();
  if (start && start.getType() != element)
    return op->emitOpError() << "needs a start of type " << element;
  if (!op.getMaps()[op.getInputs().size()].isProjectedPermutation())
    return op->emitOpError("needs totals whose map only picks loops");
  return verifyNoStores(op);
}

LogicalResult tdk::IndexOp::verify() {
  LoopOp op = LoopOp::getAround(*this);
  if (!op || op->getDialect() != (*this)->getDialect() ||
      op.getMaps().empty() || getLoop() >= op.getNumLoops())
    return emitOpError() << "needs a tdk op with a loop " << getLoop()
                         << " around it";
  return success();
}

LogicalResult tdk::ReduceOp::verifyRegions() {
  if (failed(verifyLoops(getOperation(), getInputs().size())))
    return failure();
  return verifyTotals(getOperation(), getKind(), getStart());
}

bool tdk::RowsOp::variesAlongRow(size_t operand) {
  AffineMap map = cast<AffineMapAttr>(getIndexingMaps()[operand]).getValue();
  return llvm::any_of(llvm::seq<size_t>(1, getReduced() + 1), [&](size_t back) {
    return map.isFunctionOfDim(map.getNumDims() - back);
  });
}

DenseSet<Value> tdk::RowsOp::findPointValues() {
  DenseSet<Value> found;
  for (BlockArgument element : getBody()->getArguments())
    if (variesAlongRow(element.getArgNumber()))
      found.insert(element);
  auto findUse = [&](Operation *nested) {
    auto index = dyn_cast<IndexOp>(nested);
    bool varies = index ? !LoopOp(*this).isParallel(index.getLoop())
                        : llvm::any_of(nested->getOperands(), [&](Value used) {
                            return found.contains(used);
                          });
    return WalkResult(failure(varies));
  };
  for (Operation &op : *getBody())
    if (!isa<TotalOp>(op) && op.walk(findUse).wasInterrupted())
      found.insert_range(op.getResults());
  return found;
}

LogicalResult tdk::RowsOp::verifyRegions() {
  LoopOp op = getOperation();
  if (failed(verifyLoops(op, getInputs().size())))
    return failure();
  if (getReloads() && (getInputs().empty() || getOutputs().empty() ||
                       !getOps<TotalOp>().empty() ||
                       getRootBuffer(getInputs().back()) !=
                           getRootBuffer(getOutputs().front())))
    return emitOpError("reloads, and so needs no total, and its first output "
                       "as its last input");
  if (getReduced() > op.getNumLoops())
    return emitOpError() << "cannot reduce " << getReduced() << " of its "
                         << op.getNumLoops() << " loops";
  DenseSet<Value> pointValues = findPointValues();
  SmallVector<AffineMap> maps = op.getMaps();
  for (auto [output, value] : llvm::enumerate(op.getYielded())) {
    size_t operand = getInputs().size() + output;
    bool isPerRow = !variesAlongRow(operand);
    if (!maps[operand].isProjectedPermutation() ||
        maps[operand].getNumResults() + (isPerRow ? getReduced() : 0) !=
            op.getNumLoops())
      return emitOpError(
          "needs outputs with an element for each point, or for each row");
    if (isPerRow && pointValues.contains(value))
      return emitOpError() << "yields a value of each point for output "
                           << output << ", which has one for each row";
  }
  return success();
}

LogicalResult tdk::TotalOp::verify() {
  if (getStart().getParentBlock() == (*this)->getBlock())
    return emitOpError("needs a start from around its tdk.rows");
  return verifyKind(*this, getKind(), getType());
}

LogicalResult tdk::ScanOp::verifyRegions() {
  LoopOp op = getOperation();
  if (failed(verifyLoops(op, getInputs().size() + 1)) ||
      failed(verifyTotals(op, getKind(), getStart())))
    return failure();
  SmallVector<AffineMap> maps = op.getMaps();
  if (getOutputs().empty() ||
      !llvm::all_of(ArrayRef(maps).take_back(getOutputs().size()),
                    std::mem_fn(&AffineMap::isPermutation)))
    return emitOpError("needs outputs with an element for each point");
  if (dependsOn(op.getYielded().front(), getBody()->getArguments().back()))
    return emitOpError("has a term that depends on the running total");
  return success();
}

LogicalResult tdk::ScatterOp::verifyRegions() {
  LoopOp op = getOperation();
  if (failed(verifyLoops(op, getInputs().size())))
    return failure();
  for (int64_t loop : getDistinct())
    if (loop < 0 || loop >= op.getNumLoops())
      return emitOpError() << "has no loop " << loop;
  auto isOtherUpdate = [](memref::AtomicRMWOp update) {
    return WalkResult(
        success(update->use_empty() &&
                update.getKind() != arith::AtomicRMWKind::assign));
  };
  if (op.getWrites().size() != 1 ||
      getBody()->walk(isOtherUpdate).wasInterrupted())
    return emitOpError(
        "needs one store, or one atomic combination whose result is not used");
  return success();
}

LogicalResult tdk::SortOp::verifyRegions() {
  LoopOp op = getOperation();
  if (failed(verifyLoops(op, getInputs().size())) || failed(verifyNoStores(op)))
    return failure();
  Type element = getElementTypeOrSelf(getValues());
  if (!(element.isSignlessInteger() &&
        llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                           element.getIntOrFloatBitWidth())) &&
      !isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(element))
    return emitOpError() << "cannot compare elements of type " << element;
  return success();
}

LogicalResult tdk::CountOp::verifyRegions() {
  LoopOp op = getOperation();
  if (failed(verifyLoops(op, getInputs().size())) || failed(verifyNoStores(op)))
    return failure();
  Value root = getRootBuffer(getFlags());
  auto isOwn = [&](Operation *user) {
    return user == op || isa<CompactOp>(user);
  };
  if (!root.getDefiningOp<memref::AllocOp>() ||
      !llvm::all_of(getAccesses(root), isOwn))
    return emitOpError(
        "needs an allocation for its flags that only tdk.compact reads");
  return success();
}

tdk::CountOp tdk::CompactOp::getCountOp() {
  for (Operation *user : getAccesses(getRootBuffer(getFlags())))
    if (auto count = dyn_cast<CountOp>(user))
      return count;
  return {};
}

LogicalResult tdk::CompactOp::verify() {
  int64_t rank = getFlags().getType().getRank();
  if (rank == 0 || std::ssize(getColumns()) != rank)
    return emitOpError()
           << "needs a column for each of the " << rank
           << " dimensions of its flags, and one at least, but has "
           << getColumns().size();
  return getCountOp() ? success()
                      : emitOpError("needs the flags of a tdk.count");
}

LogicalResult tdk::SizeOp::verify() {
  if (std::ssize(getIndices()) != getCounters().getType().getRank())
    return emitOpError("needs an index for each dimension of its counters");
  return getRootBuffer(getCounters()).getDefiningOp<memref::AllocOp>()
             ? success()
             : emitOpError("needs counters that the function has allocated");
}

LogicalResult tdk::WaitOp::verify() {
  return getSize().getDefiningOp<SizeOp>()
             ? success()
             : emitOpError("needs the result of a tdk.size");
}

Operation *tdk::OversizedOp::getAllocOp() {
  Value buffer = getAllocation();
  // Canonicalization makes constant sizes static, behind a cast.
  while (auto cast = buffer.getDefiningOp<memref::CastOp>())
    buffer = cast.getSource();
  return buffer.getDefiningOp<memref::AllocOp>();
}

LogicalResult tdk::OversizedOp::verify() {
  return getAllocOp() ? success()
                      : emitOpError("needs the result of a memref.alloc");
}
