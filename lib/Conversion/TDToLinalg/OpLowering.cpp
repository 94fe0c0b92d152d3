//===- OpLowering.cpp - From td ops to ops on memrefs ---------------------===//

#include "Conversion/TDToLinalg/OpLowering.h"

#include "Conversion/TDToLinalg/Bridges.h"
#include "Conversion/TDToLinalg/Families/Families.h"
#include "Conversion/TDToLinalg/Fusion/FusedKernels.h"
#include "TensorDialect/Dialect/Analysis/FusionPlan.h"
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

OpLowering::OpLowering(Location loc)
    : b(loc, [this](const Atom &leaf) { return emitLeaf(leaf); }) {
  addMoveRules(rules);
  addIndexingRules(rules);
  addSelectionRules(rules);
  addSortingRules(rules);
  addRaggedRules(rules);
  addTensorRules(rules);
  addComputingRules(rules);
}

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

void OpLowering::addGroup(ArrayRef<Operation *> ops) {
  FusionPlan plan(ops, analysis, escapes);
  members.insert_range(plan.members);
  unstored.insert_range(plan.unstored);
  scans.insert_range(plan.scans);
  if (!plan.isIndependent)
    return;
  for (Operation *op : ops) {
    groupEnds[op] = ops.back();
    groupCounts[ops.back()] += isa<CountingOp>(op) ? 1 : 0;
  }
}

bool OpLowering::handles(Operation *op) const {
  return isTransparent(op) || isa<IndexingOp, CountingOp, MetadataOp>(op) ||
         members.contains(op);
}

void OpLowering::lowerFused(Operation *op) {
  Value result = getTensorResult(op);
  SymbolicLayout layout = SymbolicLayout::rowMajor(analysis.getSizes(result));
  Operation *scan =
      scans.lookup_or(op, getFusionKind(op) == FusionKind::Scan ? op : nullptr);
  Value storage = rules.get(scan ? scan : op).store(fusion, op, scan, layout);
  buffers[result] = b.view(storage, layout);
}

/// The stored results of a group do not depend on each other, nor do the pieces
/// of one. So their kernels can share a launch.
LogicalResult OpLowering::lower(Operation *op) {
  if (auto *prepare = rules.get(op).prepare) {
    // Its kernels may need the columns of a compaction in the group.
    endLaunchGroup();
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    if (failed(emitChecks(op, rules.check(op, analysis))))
      return failure();
    fusion.tables[op] = prepare(fusion, op);
  }
  Operation *before = op->getPrevNode();
  if (failed(lowerAlone(op)))
    return failure();
  // Counts run first in their launch, and so could not read the indices that a
  // compaction in it writes.
  bool hasCounts =
      isa<CountingOp>(op) || groupCounts.lookup(groupEnds.lookup(op)) != 0;
  for (Operation *added = before ? before->getNextNode()
                                 : &op->getBlock()->front();
       added != op; added = added->getNextNode()) {
    if (!tdk::isKernelOp(added))
      continue;
    if ((isa<CountingOp>(op) || !endsGroup(op)) &&
        !(hasCounts && isa<tdk::CompactOp>(added)))
      launchGroup.push_back(added);
  }
  if (op == groupEnds.lookup_or(op, op)) {
    endLaunchGroup();
    selections.endGroup();
  }
  return success();
}

void OpLowering::endLaunchGroup() {
  if (launchGroup.size() > 1)
    tdk::createGroup(launchGroup);
  launchGroup.clear();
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
  return emitChecks(op, checkUpstreamOp(op, analysis, rules));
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
    if (failed(emitChecks(op, rules.check(op, analysis))))
      return failure();
    lowered.push_back(op);
    if (auto counting = dyn_cast<CountingOp>(op))
      selections.count(counting,
                       groupCounts.lookup_or(groupEnds.lookup(op), 1));
    auto count = dyn_cast<CountOp>(op);
    if (auto sort = dyn_cast<SortOp>(op)) {
      auto [values, order] = storeSort(fusion, sort);
      buffers[sort.getValues()] = values;
      buffers[sort.getOrder()] = order;
    } else if (count ? !llvm::all_of(count.getFlags().getUses(), isSelectedBy)
                     : !isa<TotalOp>(op) && !isUnstored(op->getResult(0))) {
      lowerFused(op);
    }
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
    if (auto count = dyn_cast<CountingOp>(op))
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
