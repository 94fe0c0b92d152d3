//===- OpLowering.cpp - From td ops to ops on memrefs ---------------------===//

#include "Conversion/TDToLinalg/OpLowering.h"

#include "Conversion/Batch.h"
#include "Conversion/Marks.h"
#include "Conversion/TDToLinalg/Bridges.h"
#include "Conversion/TDToLinalg/FusedKernels.h"
#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

MemRefType td::getArgumentBufferType(FunctionOpInterface function,
                                     unsigned index) {
  auto type = cast<RankedTensorType>(function.getArgumentTypes()[index]);
  return MemRefType::get(
      type.getShape(), type.getElementType(),
      function.getArgAttrOfType<MemRefLayoutAttrInterface>(
          index, bufferization::BufferizationDialect::kBufferLayoutAttrName));
}

OpLowering::OpLowering(Location loc, bool reportValues)
    : b(
          loc, [this](const Atom &leaf) { return emitLeaf(leaf); },
          reportValues) {}

Value OpLowering::emitLeaf(const Atom &leaf) {
  if (leaf.kind == AtomKind::Size) {
    if (isa<TensorType>(leaf.value.getType()))
      return tensor::DimOp::create(b, leaf.value, leaf.dim);
    return memref::DimOp::create(b, leaf.value, leaf.dim);
  }
  Value buffer = getBuffer(leaf.value);
  if (leaf.kind == AtomKind::Offset &&
      cast<MemRefType>(buffer.getType()).getLayout().isIdentity())
    return b.exprs.emit(0);
  auto metadata = memref::ExtractStridedMetadataOp::create(b, buffer);
  return leaf.kind == AtomKind::Offset ? Value(metadata.getOffset())
                                       : metadata.getStrides()[leaf.dim];
}

/// A tensor that no td op defines gets its buffer where it is defined.
Value OpLowering::getBuffer(Value tensor) {
  if (Value known = buffers.lookup(tensor))
    return known;
  auto tensorType = cast<TensorType>(tensor.getType());
  Type type = bufferization::getMemRefTypeWithStaticIdentityLayout(tensorType);
  RootKind kind = analysis.getInfo(tensor).rootKind;
  if (kind == RootKind::Unknown) {
    type = bufferization::getMemRefTypeWithFullyDynamicLayout(tensorType);
  } else if (kind == RootKind::Argument) {
    auto argument = cast<BlockArgument>(tensor);
    type = getArgumentBufferType(
        cast<FunctionOpInterface>(argument.getOwner()->getParentOp()),
        argument.getArgNumber());
  }
  if (kind != RootKind::Constant)
    bridged.push_back(tensor);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(tensor);
  return buffers[tensor] = bufferization::ToBufferOp::create(
             b, type, tensor, /*read_only=*/true);
}

Value OpLowering::createTensor(Value buffer, const SymbolicLayout &layout,
                               Type type) {
  auto known = cast<MemRefType>(buffer.getType());
  ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
  MemRefType declared = MemRefType::Builder(known).setShape(shape);
  // Where bufferization needs a dense buffer, it takes any stride to match a
  // dynamic one. Only an unknown offset makes it copy.
  if (shape.size() > 1 && ShapedType::isDynamicShape(shape.drop_front()) &&
      !isProved(layout.isRowMajor()))
    declared = MemRefType::Builder(declared).setLayout(
        StridedLayoutAttr::get(b.getContext(), ShapedType::kDynamic,
                               known.getStridesAndOffset().first));
  if (declared != known)
    buffer = memref::CastOp::create(b, declared, buffer);
  return bufferization::ToTensorOp::create(b, type, buffer, /*restrict=*/true,
                                           /*writable=*/false);
}

LogicalResult OpLowering::emitChecks(Operation *op, const Checks &checks) {
  if (const Check *check = checks.findRefuted())
    return op->emitOpError(check->format());
  for (const Check &check : checks.getOpen())
    if (checked.insert({check.holds.getPolynomial(), op->getBlock()}).second)
      b.require(op, check);
  return success();
}

/// The buffer for a result that is a view of `source`, or else a copy of its
/// `elements`, in their row-major order.
Value OpLowering::place(Value source, const Placement &placement,
                        const SymbolicLayout &elements) {
  auto copy = [&] {
    Value storage = b.allocate(getElementTypeOrSelf(source), placement.fresh);
    b.copy(source, elements, storage,
           elements.sizes == placement.fresh.sizes
               ? placement.fresh
               : SymbolicLayout::rowMajor(elements.sizes));
    return storage;
  };
  SymbolicLayout layout = placement.getLayout();
  if (placement.shares.isConstant())
    return b.view(isProved(placement.shares) ? source : copy(), layout);

  Value shared = b.view(source, layout);
  auto choice = scf::IfOp::create(b, shared.getType(),
                                  b.exprs.emitCondition(placement.shares),
                                  /*withElseRegion=*/true);
  b.setInsertionPointToStart(choice.thenBlock());
  scf::YieldOp::create(b, shared);
  b.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(b, b.view(copy(), layout));
  b.setInsertionPointAfter(choice);
  return choice.getResult(0);
}

void OpLowering::analyze(ArrayRef<Operation *> ops,
                         ArrayRef<SmallVector<Operation *>> groups) {
  for (Operation *op : ops)
    analysis.visit(op);
  for (ArrayRef<Operation *> group : groups)
    addGroup(group);
  // What is never stored cannot be viewed, and has no offset to hand on.
  SmallVector<Value> copies;
  for (Operation *op : ops)
    if (isa<ContiguousOp>(op) && unstored.contains(op->getOperand(0)))
      copies.push_back(op->getResult(0));
  analysis.assumeCopies(copies);
}

/// Whether the result of `op` may be fresh row-major storage. A contiguous that
/// might be a view may, if it is all that is seen of the group's own storage.
bool OpLowering::canCopy(Operation *op, const DenseSet<Operation *> &group) {
  if (!mayBeView(op) || isRefuted(analysis.getPlacement(op).shares))
    return true;
  TensorInfo info = analysis.getInfo(op->getResult(0));
  return isa<ContiguousOp>(op) && info.rootKind == RootKind::Fresh &&
         group.contains(info.root.getDefiningOp()) &&
         escapes.get(info.root) == escapes.get(op->getResult(0));
}

namespace {
/// What it takes to compute an op wherever a kernel needs it. The fuser keeps
/// within these bounds; in another's group, an op that passes them is stored.
struct Demand {
  int64_t depth = 0, places = 1;

  static Demand get(Operation *op, const DenseMap<Operation *, Demand> &known) {
    Demand demand{0, 0};
    int64_t pointwise = 0;
    for (Operation *user : op->getUsers()) {
      Demand above = known.lookup(user);
      demand.depth = std::max(demand.depth, above.depth + 1);
      if (isPointwise(user))
        pointwise = std::max(pointwise, above.places);
      else
        demand.places += above.places;
    }
    demand.places += pointwise;
    return demand;
  }
  bool isTooHigh() const { return depth > 128 || places > 256; }
};
} // namespace

void OpLowering::addGroup(ArrayRef<Operation *> ops) {
  // A group that was written or changed by others may hold anything.
  SmallVector<Operation *> fusible;
  for (Operation *op : ops)
    if (findFusionObstacle(op).empty())
      fusible.push_back(op);
  DenseSet<Operation *> inside(fusible.begin(), fusible.end());
  members.insert_range(fusible);

  bool isIndependent = fusible.size() == ops.size();
  // The stored op that an op feeds, if only pointwise ops lie between.
  DenseMap<Operation *, Operation *> roots;
  DenseMap<Operation *, Demand> demands;
  for (Operation *op : llvm::reverse(fusible)) {
    auto computesIt = [&](Operation *user) {
      return inside.contains(user) &&
             (unstored.contains(user->getResult(0)) || canCopy(user, inside));
    };
    Demand demand = Demand::get(op, demands);
    bool isStored = endsGroup(op) || op->use_empty() || demand.isTooHigh() ||
                    isWideConcat(op) ||
                    !llvm::all_of(op->getUsers(), computesIt);
    Operation *root = isStored ? op : roots.lookup(*op->user_begin());
    for (Operation *user : op->getUsers())
      if (!isStored && (!isPointwise(user) || roots.lookup(user) != root))
        root = nullptr;
    if (auto scan = dyn_cast<CumsumOp>(op); scan && !isStored) {
      isStored = !root || !scans.try_emplace(root, scan).second;
      root = nullptr;
    }
    roots[op] = root;
    demands[op] = isStored ? Demand() : demand;
    if (!isStored)
      unstored.insert(op->getResult(0));
    else
      isIndependent &= (isa<CountOp>(op) || !endsGroup(op)) &&
                       llvm::none_of(op->getUsers(), [&](Operation *user) {
                         return inside.contains(user);
                       });
  }
  if (!isIndependent)
    return;
  for (Operation *op : ops) {
    batchEnds[op] = ops.back();
    batchCounts[ops.back()] += isa<CountOp>(op) ? 1 : 0;
  }
}

bool OpLowering::handles(Operation *op) const {
  return isTransparent(op) || isa<IndexingOp, CountOp, MetadataOp>(op) ||
         members.contains(op);
}

void OpLowering::lowerFused(Operation *op) {
  Value result = getTensorResult(op);
  SymbolicLayout layout = SymbolicLayout::rowMajor(analysis.getSizes(result));
  // A GPU adds to a narrow element through the whole word around it.
  Type element = getElementTypeOrSelf(result);
  auto scatter = dyn_cast<ScatterOp>(op);
  bool needsWords = scatter && scatter.getAccumulate() &&
                    !isProved(isMultipleOf(
                        layout.numElements() * getElementBytes(element), 4));
  Value storage = b.allocate(
      element, needsWords ? SymbolicLayout::rowMajor({layout.numElements() + 3})
                          : layout);
  emitFusedResult(fusion, op, scans.lookup_or(op, dyn_cast<CumsumOp>(op)),
                  {storage, layout});
  buffers[result] = b.view(storage, layout);
}

/// The stored results of a group do not depend on each other, nor do the pieces
/// of one. Their linalg ops are put side by side, and marked so that they can
/// share a launch.
LogicalResult OpLowering::lower(Operation *op) {
  Operation *before = op->getPrevNode();
  if (failed(lowerAlone(op)))
    return failure();
  // Counts run first in their batch, and so could not read the indices that a
  // compaction in it writes.
  bool hasCounts =
      isa<CountOp>(op) || batchCounts.lookup(batchEnds.lookup(op)) != 0;
  if (isa<CountOp>(op) || !endsGroup(op))
    for (Operation *added = before ? before->getNextNode()
                                   : &op->getBlock()->front();
         added != op; added = added->getNextNode())
      if (isa<linalg::GenericOp>(added) &&
          !(hasCounts && added->hasAttr(kCompaction)))
        batch.push_back(added);
  if (op == batchEnds.lookup_or(op, op)) {
    formBatch(std::exchange(batch, {}));
    selections.endBatch();
  }
  return success();
}

LogicalResult OpLowering::check(Operation *op) {
  // A kernel's body can hold no view.
  for (Operation *parent = op; (parent = parent->getParentOp());)
    if (computesFreshTensors(parent))
      return success();
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  checkOpaqueView(b, op);
  // Its sizes are known only once it has read them.
  if (isa<tensor::ReshapeOp>(op))
    b.setInsertionPointAfter(op);
  return emitChecks(op, checkUpstreamOp(op, analysis));
}

LogicalResult OpLowering::lowerAlone(Operation *op) {
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  if (isa<MetadataOp>(op)) {
    Checks checks;
    Exprs found = cast<MetadataOp>(op).replay(
        analysis.getInfo(op->getOperand(0)).layout, checks);
    for (auto [result, number] : llvm::zip_equal(op->getResults(), found))
      numbers[result] = b.exprs.emit(number);
    lowered.push_back(op);
    return emitChecks(op, checks);
  }
  auto isUnstored = [&](Value tensor) { return unstored.contains(tensor); };
  if (!isTransparent(op)) {
    if (failed(emitChecks(op, checkFusedOp(op, analysis))))
      return failure();
    lowered.push_back(op);
    auto count = dyn_cast<CountOp>(op);
    if (count)
      selections.count(count, batchCounts.lookup_or(batchEnds.lookup(op), 1));
    if (count ? !llvm::all_of(count.getFlags().getUses(), isSelectedBy)
              : !isUnstored(op->getResult(0)))
      lowerFused(op);
    return success();
  }

  OpShape shape = analysis.getShape(op);
  if (failed(emitChecks(op, shape.checks)))
    return failure();
  Placement placement = analysis.getPlacement(op);
  if (failed(emitChecks(op, placement.checks)))
    return failure();
  lowered.push_back(op);
  if (isUnstored(op->getResult(0)))
    return success();
  if (auto nonzero = dyn_cast<NonzeroOp>(op)) {
    buffers[nonzero] = selections.lower(nonzero);
    return success();
  }
  if (auto nonzero = dyn_cast<NonzeroStaticOp>(op)) {
    auto [rows, count] = selections.lower(nonzero);
    buffers[nonzero.getResult()] = rows;
    buffers[nonzero.getCount()] = count;
    return success();
  }

  Value source = op->getOperand(0);
  if (isUnstored(source)) {
    lowerFused(op);
    return success();
  }
  TensorInfo info = analysis.getInfo(source);
  if (isa<TileOp>(op)) {
    // Only an empty dimension gets this far with a negative repeat.
    Exprs repeats = padWithOnes(shape.params, shape.sizes.size());
    for (Expr &repeat : repeats)
      repeat = maximum(repeat, Expr(0));
    info.layout = info.layout.tiled(repeats);
  }
  buffers[op->getResult(0)] = place(getBuffer(source), placement, info.layout);
  return success();
}

LogicalResult OpLowering::conform(OpOperand &use, LayoutAttr layout) {
  Operation *op = use.getOwner();
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  Value tensor = use.get();
  SymbolicLayout source = analysis.getInfo(tensor).layout;
  Placement placement = Placement::conform(source, layout);
  if (!layout.getIsOrder() && !isProved(placement.shares)) {
    // Open strides are laid out around the given ones, so they come last.
    std::vector<int64_t> ranking;
    for (int64_t stride : layout.getValues())
      ranking.push_back(ShapedType::isStatic(stride)
                            ? stride
                            : kMaxInt - std::ssize(ranking));
    const SymbolicLayout &fresh = placement.fresh;
    // layout.C6
    placement.checks.require(
        either(placement.shares, fresh.isNested(ranking)),
        "cannot copy sizes {} to strides {}, under which elements overlap",
        fresh.sizes, fresh.strides);
    // layout.C5
    placement.checks.requireFits({fresh.span()},
                                 getElementBytes(getElementTypeOrSelf(tensor)));
    if (failed(emitChecks(op, placement.checks)))
      return failure();
  }
  use.set(createTensor(place(getBuffer(tensor), placement, source),
                       placement.getLayout(), tensor.getType()));
  return success();
}

void OpLowering::finish() {
  for (Operation *op : llvm::reverse(lowered)) {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    if (auto count = dyn_cast<CountOp>(op))
      count.getCount().replaceAllUsesWith(selections.getCount(count));
    for (Value result : op->getResults())
      if (!result.use_empty())
        result.replaceAllUsesWith(
            numbers.contains(result)
                ? numbers[result]
                : createTensor(buffers[result], analysis.getInfo(result).layout,
                               result.getType()));
    op->erase();
  }
  freezeTensors(bridged);
}
