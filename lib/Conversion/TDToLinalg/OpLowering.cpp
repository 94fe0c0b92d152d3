//===- OpLowering.cpp - From td ops to ops on memrefs ---------------------===//

#include "Conversion/TDToLinalg/OpLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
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
    : reportValues(reportValues),
      b(loc, [this](const Atom &leaf) { return emitLeaf(leaf); }) {}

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
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(tensor);
  return buffers[tensor] = bufferization::ToBufferOp::create(
             b, type, tensor, /*read_only=*/true);
}

Value OpLowering::createTensor(Value buffer, Type type) {
  auto known = cast<MemRefType>(buffer.getType());
  MemRefType declared =
      MemRefType::Builder(known).setShape(cast<ShapedType>(type).getShape());
  if (declared != known)
    buffer = memref::CastOp::create(b, declared, buffer);
  return bufferization::ToTensorOp::create(b, type, buffer, /*restrict=*/true,
                                           /*writable=*/false);
}

LogicalResult OpLowering::emitChecks(Operation *op, const Checks &checks) {
  if (const Check *check = checks.findRefuted())
    return op->emitOpError(check->format());
  for (const Check &check : checks.getOpen()) {
    Value holds = b.exprs.emitCondition(check.holds);
    auto isUnknown = [](Expr value) { return !value.isConstant(); };
    if (reportValues && llvm::any_of(check.values, isUnknown)) {
      Value fails = b.exprs.emitCondition(negate(check.holds));
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(scf::IfOp::create(b, fails).thenBlock());
      for (Expr value : llvm::make_filter_range(check.values, isUnknown))
        func::CallOp::create(b, kReportValue, TypeRange(), b.exprs.emit(value));
    }
    cf::AssertOp::create(b, holds,
                         op->getName().stripDialect().str() + ": " +
                             check.format(reportValues ? "{}" : "?"));
  }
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

void OpLowering::lowerSelection(MoveOp op, const OpShape &shape,
                                const Placement &placement) {
  Value source = b.view(getBuffer(op.getSource()),
                        analysis.getInfo(op.getSource()).layout);
  Type i64 = b.getI64Type();
  Value rows;
  if (auto bounded = dyn_cast<NonzeroStaticOp>(op.getOperation())) {
    rows = b.allocate(i64, placement.fresh);
    b.fill(rows, static_cast<int64_t>(bounded.getFill()));
    buffers[bounded.getCount()] =
        b.writeNonzero(source, rows, b.exprs.emit(shape.sizes.front()));
  } else {
    Expr count = shape.sizes.front();
    if (!count.isConstant()) {
      Value total = memref::LoadOp::create(b, b.countNonzero(source));
      b.exprs.bind(count,
                   arith::IndexCastOp::create(b, b.getIndexType(), total));
    }
    Value columns = b.allocate(i64, placement.fresh.permuted({{1, 0}}));
    rows = b.view(columns, placement.fresh);
    if (!isProved(placement.fresh.isEmpty()))
      b.writeNonzero(source, rows);
  }
  buffers[op.getResult()] = rows;
}

LogicalResult OpLowering::lower(Operation *op) {
  b.setLoc(op->getLoc());
  b.setInsertionPoint(op);
  OpShape shape = analysis.getShape(op);
  if (failed(emitChecks(op, shape.checks)))
    return failure();
  Placement placement = analysis.getPlacement(op);
  if (failed(emitChecks(op, placement.checks)))
    return failure();
  lowered.push_back(op);
  if (isa<NonzeroOp, NonzeroStaticOp>(op)) {
    lowerSelection(cast<MoveOp>(op), shape, placement);
    return success();
  }

  Value source = op->getOperand(0);
  TensorInfo info = analysis.getInfo(source);
  if (isa<TileOp>(op)) {
    // Only an empty dimension gets this far with a negative repeat.
    Exprs repeats = padWithOnes(shape.params, shape.sizes.size());
    for (Expr &repeat : repeats)
      repeat = maximum(repeat, Expr(0));
    info.layout = info.layout.tiled(repeats);
  }
  Value storage = getBuffer(source);
  if (storage.getDefiningOp<bufferization::ToBufferOp>() &&
      !isRefuted(placement.shares))
    viewedRoots.insert(source);
  buffers[op->getResult(0)] = place(storage, placement, info.layout);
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
    placement.checks.require(
        either(placement.shares, fresh.isNested(ranking)),
        "cannot copy sizes {} to strides {}, under which elements overlap",
        fresh.sizes, fresh.strides);
    placement.checks.requireFits({fresh.span()},
                                 getElementBytes(getElementTypeOrSelf(tensor)));
    if (failed(emitChecks(op, placement.checks)))
      return failure();
  }
  use.set(createTensor(place(getBuffer(tensor), placement, source),
                       tensor.getType()));
  return success();
}

/// Bufferization does not see our views of an upstream tensor, and might reuse
/// its buffer while they live. Its other users get it back as read-only.
void OpLowering::protectRoot(Value root) {
  auto bridge = buffers[root].getDefiningOp<bufferization::ToBufferOp>();
  auto mayWrite = [&](OpOperand &use) {
    return use.getOwner() != bridge &&
           !isa<tensor::DimOp, tensor::ExtractOp, func::ReturnOp>(
               use.getOwner());
  };
  if (llvm::none_of(root.getUses(), mayWrite))
    return;
  b.setInsertionPointAfter(bridge);
  // The cast keeps upstream from folding the two bridges away.
  Value buffer =
      memref::CastOp::create(b,
                             bufferization::getMemRefTypeWithFullyDynamicLayout(
                                 cast<TensorType>(root.getType())),
                             bridge);
  root.replaceUsesWithIf(createTensor(buffer, root.getType()), mayWrite);
}

void OpLowering::finish() {
  for (Operation *op : llvm::reverse(lowered)) {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    for (Value result : op->getResults())
      if (!result.use_empty())
        result.replaceAllUsesWith(
            createTensor(buffers[result], result.getType()));
    op->erase();
  }
  for (Value root : viewedRoots)
    protectRoot(root);
}
