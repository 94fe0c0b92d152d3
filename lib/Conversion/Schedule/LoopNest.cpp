//===- LoopNest.cpp - The access pattern of a linalg op -------------------===//

#include "Conversion/Schedule/LoopNest.h"

#include "Conversion/Marks.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using linalg::LinalgOp;

LogicalResult td::addIndex(AffineExpr index, Expr stride,
                           SymbolicLayout &layout) {
  if (auto loop = dyn_cast<AffineDimExpr>(index)) {
    Expr &sum = layout.strides[loop.getPosition()];
    sum = sum + stride;
    return success();
  }
  if (auto constant = dyn_cast<AffineConstantExpr>(index)) {
    layout.offset = layout.offset + stride * constant.getValue();
    return success();
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (index.getKind() == AffineExprKind::Add)
    return success(succeeded(addIndex(binary.getLHS(), stride, layout)) &&
                   succeeded(addIndex(binary.getRHS(), stride, layout)));
  if (index.getKind() == AffineExprKind::Mul)
    if (auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS()))
      return addIndex(binary.getLHS(), stride * factor.getValue(), layout);
  return failure();
}

/// Calls `visit` with each operand size that is the extent of a loop.
static void forEachExtent(LinalgOp op, Host &host,
                          function_ref<void(unsigned, Expr)> visit) {
  // Outputs first: their sizes are those that their strides are made of.
  for (OpOperand &use : llvm::reverse(op->getOpOperands())) {
    if (!isa<MemRefType>(use.get().getType()))
      continue;
    for (auto [index, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&use).getResults(),
                         host.getBuffer(use.get()).layout.sizes))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        visit(loop.getPosition(), size);
  }
}

Exprs td::getExtents(LinalgOp op, Host &host) {
  SmallVector<std::optional<Expr>> found(op.getNumLoops());
  forEachExtent(op, host, [&](unsigned loop, Expr size) {
    if (!found[loop] || size.isConstant())
      found[loop] = size;
  });
  Exprs extents;
  for (std::optional<Expr> extent : found)
    extents.push_back(extent.value_or(0));
  return extents;
}

static Operand getOperand(LinalgOp op, Value inRegion, const Exprs &extents,
                          Host &host) {
  SymbolicLayout layout{extents, Exprs(extents.size(), Expr(0))};
  Operand operand;
  operand.isMemory = false;
  operand.buffer.elementBytes = getElementBytes(inRegion.getType());
  if (auto index = inRegion.getDefiningOp<linalg::IndexOp>()) {
    layout.strides[index.getDim()] = 1;
  } else if (OpOperand *use = &op->getOpOperand(
                 cast<BlockArgument>(inRegion).getArgNumber());
             !isa<MemRefType>(use->get().getType())) {
    operand.scalar = toRaw(host, use->get());
  } else {
    operand = {host.getBuffer(use->get())};
    layout.offset = operand.buffer.layout.offset;
    for (auto [index, stride] : llvm::zip_equal(
             op.getMatchingIndexingMap(use).getResults(), operand.getStrides()))
      (void)addIndex(index, stride, layout);
  }
  operand.buffer.layout = std::move(layout);
  return operand;
}

void LoopNest::reorder(ArrayRef<int64_t> loops) {
  extents = SymbolicLayout{extents, extents}.permuted(loops).sizes;
  for (Operand &operand : getOperands())
    operand.buffer.layout = operand.buffer.layout.permuted(loops);
}

/// Drops the loops of extent 1, and merges neighbours of the same kind.
static void simplify(LoopNest &nest) {
  size_t numParallel = nest.rank() - nest.numReductions;
  SmallVector<int64_t> kept;
  for (size_t loop = 0; loop < nest.rank(); ++loop) {
    if (nest.extents[loop] == 1)
      continue;
    auto continues = [&](const Operand &operand) {
      const Exprs &strides = operand.getStrides();
      return strides[kept.back()] == strides[loop] * nest.extents[loop];
    };
    if (!kept.empty() &&
        std::cmp_less(kept.back(), numParallel) == (loop < numParallel) &&
        llvm::all_of(nest.getOperands(), continues))
      nest.extents[loop] =
          nest.extents[loop] * nest.extents[kept.pop_back_val()];
    kept.push_back(static_cast<int64_t>(loop));
  }
  nest.numReductions = llvm::count_if(kept, [&](int64_t loop) {
    return std::cmp_greater_equal(loop, numParallel);
  });
  nest.reorder(kept);
  if (kept.empty())
    nest.extents = {1};
  for (Operand &operand : nest.getOperands()) {
    operand.buffer.layout.sizes = nest.extents;
    operand.buffer.layout.strides.resize(nest.rank(), operand.isMemory ? 1 : 0);
  }
}

static LoopNest collect(LinalgOp op, ArrayRef<Value> values, Host &host) {
  LoopNest nest;
  nest.extents = getExtents(op, host);
  for (Value value : values)
    nest.inputs.push_back(getOperand(op, value, nest.extents, host));
  return nest;
}

LoopNest LoopNest::getInOrder(LinalgOp op, ArrayRef<Value> values, Host &host) {
  LoopNest nest = collect(op, values, host);
  simplify(nest);
  return nest;
}

LoopNest LoopNest::get(LinalgOp op, ArrayRef<Value> values, Host &host,
                       bool keepsOrder) {
  LoopNest nest = collect(op, values, host);
  for (Value value :
       op.getBlock()->getArguments().take_back(op.getNumDpsInits()))
    nest.outputs.push_back(getOperand(op, value, nest.extents, host));

  // Iterations that write one element must stay in order, whatever their label.
  SmallVector<int64_t> parallel, serial;
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    auto movesAlong = [loop](const Operand &output) {
      return output.getStrides()[loop] != 0;
    };
    bool isParallel = kind == utils::IteratorType::parallel &&
                      llvm::all_of(nest.outputs, movesAlong);
    (isParallel ? parallel : serial).push_back(static_cast<int64_t>(loop));
  }
  if (!nest.outputs.empty())
    nest.outputs[0].sortByStride(parallel);
  if (!keepsOrder && !nest.inputs.empty())
    nest.inputs[0].sortByStride(serial);
  nest.numReductions = serial.size();
  nest.reorder(llvm::to_vector(llvm::concat<int64_t>(parallel, serial)));
  simplify(nest);
  return nest;
}

int64_t LoopNest::getMaxBytes() const {
  int64_t bytes = 1;
  for (const Operand &operand : getOperands())
    if (operand.isMemory && operand.getInnerStride() != 0)
      bytes = std::max(bytes, operand.getBytes());
  return bytes;
}

SmallVector<LaneKind> LoopNest::getInnerSteps() const {
  return llvm::map_to_vector(inputs, [](const Operand &input) {
    if (input.getInnerStride() == 0)
      return LaneKind::Uniform;
    return !input.isMemory && input.getInnerStride() == 1
               ? LaneKind::Consecutive
               : LaneKind::Varying;
  });
}

bool LoopNest::isRepeat(size_t loop) const {
  return llvm::all_of(inputs, [&](const Operand &input) {
    return input.getStrides()[loop] == 0;
  });
}

Ints LoopNest::load(Kernel &kernel, ArrayRef<Int> coordinates) const {
  Ints values;
  for (const Operand &input : inputs)
    values.push_back(input.load(kernel, input.getOffset(kernel, coordinates)));
  return values;
}

void LoopNest::emitPoint(Kernel &kernel, const Body &body,
                         ArrayRef<Int> coordinates) const {
  for (auto [output, value] :
       llvm::zip_equal(outputs, body.emit(kernel, load(kernel, coordinates))))
    output.store(kernel, output.getOffset(kernel, coordinates), value);
}

void LoopNest::emitReduction(Kernel &kernel, const Body &body,
                             Int index) const {
  Ints coordinates = kernel.delinearize(index, getParallelExtents());
  std::function<void()> nestLoops = [&] {
    if (coordinates.size() == rank())
      return emitPoint(kernel, body, coordinates);
    kernel.loop(kernel.i64(0), kernel.get(extents[coordinates.size()]), 1,
                [&](Int coordinate) {
                  coordinates.push_back(coordinate);
                  nestLoops();
                });
  };
  nestLoops();
}

static LogicalResult verifyOperands(LinalgOp op) {
  for (OpOperand &use : op->getOpOperands()) {
    Type type = use.get().getType();
    auto memref = dyn_cast<MemRefType>(type);
    if ((memref && !memref.isStrided()) || (!memref && isa<ShapedType>(type)) ||
        getElementBytes(getElementTypeOrSelf(type)) == 0)
      return op->emitOpError("cannot be compiled for an operand of type ")
             << type;
    SymbolicLayout ignored{{}, Exprs(op.getNumLoops(), Expr(0))};
    for (AffineExpr index : op.getMatchingIndexingMap(&use).getResults())
      if (failed(addIndex(index, 1, ignored)))
        return op->emitOpError("cannot be compiled: an indexing map divides, "
                               "or takes a remainder");
  }
  return success();
}

/// Whether `nested` has one of the effects that only the lowering asks for.
static bool isOurEffect(Operation *nested, LinalgOp op) {
  if (auto call = dyn_cast<func::CallOp>(nested))
    return call.getCallee() == kReportValue && call.getNumOperands() == 1 &&
           call.getOperand(0).getType().isIndex() && call.getNumResults() == 0;
  auto add = dyn_cast<memref::AtomicRMWOp>(nested);
  if (!add)
    return isa<cf::AssertOp>(nested) && nested->hasAttr(kContinues);
  return op->hasAttr(kUnordered) && add->use_empty() &&
         llvm::is_contained(
             {arith::AtomicRMWKind::addf, arith::AtomicRMWKind::addi},
             add.getKind());
}

/// A kernel can compute, branch, loop, and access the host's buffers.
static LogicalResult verifyRegion(LinalgOp op) {
  WalkResult result = op.getBlock()->walk([&](Operation *nested) {
    bool isAccess =
        isa<memref::LoadOp, memref::StoreOp>(nested) || isOurEffect(nested, op);
    auto isSupported = [&](Value operand) {
      bool isCaptured =
          !op->isAncestor(operand.getParentBlock()->getParentOp());
      if (auto memref = dyn_cast<MemRefType>(operand.getType()))
        return isAccess && isCaptured && memref.isStrided() &&
               getElementBytes(memref.getElementType()) != 0;
      return !isCaptured || getElementBytes(operand.getType()) != 0;
    };
    if (llvm::all_of(nested->getOperands(), isSupported) &&
        (isAccess || nested->getNumRegions() != 0 ||
         isMemoryEffectFree(nested)))
      return WalkResult::advance();
    nested->emitOpError("cannot be compiled inside a kernel");
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

LogicalResult td::prepareForScheduling(LinalgOp op, Host &host) {
  if (failed(verifyOperands(op)) || failed(verifyRegion(op)))
    return failure();
  Exprs extents = getExtents(op, host);
  Expr agree = 1;
  forEachExtent(op, host, [&](unsigned loop, Expr size) {
    agree = both(agree, isEqual(size, extents[loop]));
  });
  if (!isProved(agree))
    cf::AssertOp::create(host, Value(host.test(agree)),
                         "the operands of this op differ in size");
  return success();
}
