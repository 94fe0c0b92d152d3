//===- LoopNest.cpp - The access pattern of a loop op ---------------------===//

#include "Codegen/Loops/LoopNest.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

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

Exprs td::getExtents(LoopOp op, HostBuilder &host) {
  SmallVector<std::optional<Expr>> found(op.getNumLoops());
  // Outputs first: their sizes are those that their strides are made of.
  SmallVector<AffineMap> maps = op.getMaps();
  for (size_t number : llvm::reverse(llvm::seq(maps.size()))) {
    Value operand = op->getOperand(number);
    if (!isa<MemRefType>(operand.getType()))
      continue;
    for (auto [index, size] :
         llvm::zip_equal(maps[number].getResults(), host.getSizes(operand)))
      if (auto loop = dyn_cast<AffineDimExpr>(index);
          loop && (!found[loop.getPosition()] || size.isConstant()))
        found[loop.getPosition()] = size;
  }
  Exprs extents;
  for (std::optional<Expr> extent : found)
    extents.push_back(extent.value_or(0));
  return extents;
}

static Operand getOperand(LoopOp op, size_t number, const Exprs &extents,
                          HostBuilder &host) {
  SymbolicLayout layout{extents, Exprs(extents.size(), Expr(0))};
  Value value = op->getOperand(number);
  if (!isa<MemRefType>(value.getType()))
    return {{layout, getElementBytes(value.getType())},
            /*isMemory=*/false,
            toRaw(host, value)};
  Operand operand{host.getBuffer(value)};
  layout.offset = operand.buffer.layout.offset;
  AffineMap map = op.getMaps()[number];
  for (auto [index, stride] :
       llvm::zip_equal(map.getResults(), operand.getStrides()))
    (void)addIndex(index, stride, layout);
  operand.buffer.layout = std::move(layout);
  return operand;
}

static Operand getLoopIndex(unsigned loop, const Exprs &extents) {
  SymbolicLayout layout{extents, Exprs(extents.size(), Expr(0))};
  layout.strides[loop] = 1;
  return {{layout, sizeof(int64_t)}, /*isMemory=*/false};
}

void LoopNest::reorder(ArrayRef<int64_t> loops) {
  extents = SymbolicLayout{extents, extents}.permuted(loops).sizes;
  for (Operand &operand : getOperands())
    operand.buffer.layout = operand.buffer.layout.permuted(loops);
}

void LoopNest::moveInwards(size_t loop) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(extents)));
  std::swap(order[loop], order.back());
  reorder(order);
}

void LoopNest::insertLoop(size_t place, Expr extent) {
  auto distance = static_cast<ptrdiff_t>(place);
  extents.insert(extents.begin() + distance, extent);
  for (Operand &operand : getOperands()) {
    SymbolicLayout &layout = operand.buffer.layout;
    layout.sizes = extents;
    layout.strides.insert(layout.strides.begin() + distance, Expr(0));
  }
}

void LoopNest::split(size_t loop, Expr outer, Expr inner) {
  numReductions += loop + numReductions >= rank() ? 1 : 0;
  extents[loop] = inner;
  insertLoop(loop, outer);
  for (Operand &operand : getOperands())
    operand.buffer.layout.strides[loop] =
        operand.getStrides()[loop + 1] * inner;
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

static LoopNest collect(LoopOp op, ArrayRef<Value> values, HostBuilder &host) {
  LoopNest nest;
  nest.extents = getExtents(op, host);
  for (Value value : values) {
    std::optional<unsigned> loop = getLoopOf(value);
    nest.inputs.push_back(
        loop ? getLoopIndex(*loop, nest.extents)
             : getOperand(op, cast<BlockArgument>(value).getArgNumber(),
                          nest.extents, host));
  }
  return nest;
}

LoopNest LoopNest::getInOrder(LoopOp op, ArrayRef<Value> values,
                              HostBuilder &host) {
  LoopNest nest = collect(op, values, host);
  simplify(nest);
  return nest;
}

LoopNest LoopNest::get(LoopOp op, ArrayRef<Value> values, HostBuilder &host,
                       bool keepsOrder) {
  LoopNest nest = collect(op, values, host);
  for (size_t number : llvm::seq(op.getOutputs().size()))
    nest.outputs.push_back(
        getOperand(op, op.getInputs().size() + number, nest.extents, host));

  // Iterations that write one element must stay in order, whatever their label.
  SmallVector<int64_t> parallel, serial;
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    auto movesAlong = [loop](const Operand &output) {
      return output.getStrides()[loop] != 0;
    };
    bool isParallel =
        op.isParallel(loop) && llvm::all_of(nest.outputs, movesAlong);
    (isParallel ? parallel : serial).push_back(static_cast<int64_t>(loop));
  }
  if (!nest.outputs.empty())
    nest.outputs[0].sortByStride(parallel);
  auto countMoves = [&](const Operand &input) {
    return llvm::count_if(serial, [&](int64_t loop) {
      return input.isMemory && input.getStrides()[loop] != 0;
    });
  };
  if (!keepsOrder && !nest.inputs.empty())
    std::ranges::max_element(nest.inputs, {}, countMoves)->sortByStride(serial);
  nest.numReductions = serial.size();
  nest.reorder(llvm::to_vector(llvm::concat<int64_t>(parallel, serial)));
  simplify(nest);
  if (!keepsOrder)
    nest.moveRepeatOutwards();
  return nest;
}

void LoopNest::moveRepeatOutwards() {
  auto isFixed = [](const Operand &x) { return x.getInnerStride() == 0; };
  if (numReductions > 1 && llvm::all_of(getOperands(), isFixed))
    moveInwards(rank() - 2);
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

bool LoopNest::slidesAlong(const Operand &operand, size_t loop) const {
  constexpr int64_t kShortWindow = 16, kLongestStep = 4;
  int64_t step = operand.getStrides()[loop].getConstant().value_or(0);
  return operand.isMemory && operand.getInnerStride() == 1 && step > 0 &&
         step <= kLongestStep && isProved(isLess(step, extents.back())) &&
         isProved(isLess(extents.back(), kShortWindow)) &&
         !isProved(isLess(extents[loop], extents.back()));
}

bool LoopNest::isRepeat(size_t loop) const {
  return llvm::all_of(inputs, [&](const Operand &input) {
    return input.getStrides()[loop] == 0;
  });
}

Vals LoopNest::load(KernelBuilder &kernel, ArrayRef<Val> coordinates) const {
  Vals values;
  for (const Operand &input : inputs)
    values.push_back(input.load(kernel, input.getOffset(kernel, coordinates)));
  return values;
}

void LoopNest::emitPoint(KernelBuilder &kernel, const Payload &body,
                         ArrayRef<Val> coordinates) const {
  for (auto [output, value] :
       llvm::zip_equal(outputs, body.emit(kernel, load(kernel, coordinates))))
    output.store(kernel, output.getOffset(kernel, coordinates), value);
}

void LoopNest::emitReduction(KernelBuilder &kernel, const Payload &body,
                             Val index) const {
  Vals coordinates = kernel.delinearize(index, getParallelExtents());
  std::function<void()> nestLoops = [&] {
    if (coordinates.size() == rank())
      return emitPoint(kernel, body, coordinates);
    kernel.loop(kernel.i64(0), kernel.get(extents[coordinates.size()]), 1,
                [&](Val coordinate) {
                  coordinates.push_back(coordinate);
                  nestLoops();
                });
  };
  nestLoops();
}

static LogicalResult verifyOperands(LoopOp op) {
  for (auto [map, type] : llvm::zip(op.getMaps(), op->getOperandTypes())) {
    auto memref = dyn_cast<MemRefType>(type);
    if ((memref && !memref.isStrided()) || (!memref && isa<ShapedType>(type)) ||
        getElementBytes(getElementTypeOrSelf(type)) == 0)
      return op->emitOpError("cannot be compiled for an operand of type ")
             << type;
    SymbolicLayout ignored{{}, Exprs(op.getNumLoops(), Expr(0))};
    for (AffineExpr index : map.getResults())
      if (failed(addIndex(index, 1, ignored)))
        return op->emitOpError("cannot be compiled: an indexing map divides, "
                               "or takes a remainder; --convert-to-td removes "
                               "those from an op on tensors, "
                               "in the map of a result only if the divisor "
                               "divides the loop's size");
  }
  return success();
}

/// A kernel can compute, branch, loop, and access the host's buffers.
static LogicalResult verifyRegion(LoopOp op) {
  WalkResult result = op.getBlock().walk([&](Operation *nested) {
    bool isAccess =
        isa<memref::LoadOp, memref::StoreOp, tdk::CheckOp>(nested) ||
        (isa<memref::AtomicRMWOp>(nested) &&
         isa<tdk::ScatterOp, tdk::RowsOp>(*op));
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

LogicalResult td::verifyKernelOps(Operation *root) {
  WalkResult result = root->walk<WalkOrder::PreOrder>([](Operation *op) {
    if (isa<tdk::CompactOp, tdk::SuppressOp>(op))
      for (Type type : op->getOperandTypes())
        if (isa<MemRefType>(type) && !cast<MemRefType>(type).isStrided())
          return WalkResult(
              op->emitOpError("cannot be compiled for an operand of type ")
              << type);
    if (!LoopOp(op))
      return WalkResult::advance();
    return failed(verifyOperands(op)) || failed(verifyRegion(op))
               ? WalkResult::interrupt()
               : WalkResult::skip();
  });
  return failure(result.wasInterrupted());
}
