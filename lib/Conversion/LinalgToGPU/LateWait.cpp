//===- LateWait.cpp - Waiting for a small count after its writes ----------===//

#include "Conversion/LinalgToGPU/LateWait.h"

#include "Conversion/LinalgToGPU/DeviceValues.h"
#include "Conversion/Marks.h"

#include "TensorDialect/Support/Recursion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Whether `size` grows with the count, so that a larger one leaves room.
/// The answer is no for arithmetic that is too deep to follow every path of.
static bool grows(Value size, const DeviceValues &onDevice, Host &host,
                  unsigned levels = 12) {
  Operation *op = size.getDefiningOp();
  if (!onDevice.contains(size) || isa<memref::LoadOp>(op))
    return true;
  auto isFit = [&](Value operand) {
    if (isa<arith::MulIOp>(op) && !onDevice.contains(operand))
      return getLeast(host.import(operand)).value_or(-1) >= 0;
    return levels != 0 && grows(operand, onDevice, host, levels - 1);
  };
  bool isSquare = isa<arith::MulIOp>(op) &&
                  onDevice.contains(op->getOperand(0)) &&
                  onDevice.contains(op->getOperand(1));
  return isa<arith::IndexCastOp, arith::AddIOp, arith::MulIOp>(op) &&
         !isSquare && llvm::all_of(op->getOperands(), isFit);
}

std::optional<LateWait> LateWait::find(Host &host, gpu::LaunchFuncOp count,
                                       const Writer &writer) {
  if (count->getBlock() != host.getInsertionBlock())
    return std::nullopt;
  LateWait wait;
  wait.count = count;
  DeviceValues onDevice;
  for (Operation &op : llvm::make_range(std::next(count->getIterator()),
                                        host.getInsertionPoint())) {
    // These have been replaced already, or come after the writes.
    if (isa<linalg::LinalgOp>(op))
      continue;
    if (auto load = dyn_cast<memref::LoadOp>(op)) {
      if (wait.load || getRootBuffer(load.getMemref()) !=
                           getRootBuffer(writer.count->getCounter()))
        return std::nullopt;
      onDevice.addCount(wait.load = load);
      continue;
    }
    if (!isReport(&op) &&
        !isa<memref::AllocOp, memref::DeallocOp, cf::AssertOp>(op) &&
        !(isMemoryEffectFree(&op) && op.getNumRegions() == 0))
      return std::nullopt;
    if (!onDevice.isUsedBy(&op))
      continue;
    if (isa<memref::DimOp, memref::ExtractStridedMetadataOp>(op))
      return std::nullopt;
    onDevice.addResultsOf(&op);
    if (auto check = dyn_cast<cf::AssertOp>(op))
      wait.checks.push_back(check.getArg());
  }

  auto addOutput = [&](const Buffer &buffer) {
    if (Value root = buffer.base.getAtom()->value; onDevice.contains(root))
      wait.outputs.insert(root.getDefiningOp());
  };
  for (const auto &[dim, column] : writer.columns)
    addOutput(column.buffer);
  for (const Writer::Consumer &consumer : writer.consumers)
    for (const Operand &output : consumer.nest.outputs)
      addOutput(output.buffer);
  for (Operation *output : wait.outputs)
    if (!isa<memref::AllocOp>(output) ||
        !llvm::all_of(output->getOperands(),
                      [&](Value size) { return grows(size, onDevice, host); }))
      return std::nullopt;
  return wait;
}

/// `value`, computed before `builder`'s position from what `replaced` gives.
static Value recompute(OpBuilder &builder, Value value, IRMapping &replaced) {
  Operation *op = value.getDefiningOp();
  if (!replaced.contains(value) &&
      isa_and_present<arith::IndexCastOp, arith::AddIOp, arith::MulIOp>(op)) {
    for (Value operand : op->getOperands())
      recurse([&] { return recompute(builder, operand, replaced); });
    builder.clone(*op, replaced);
  }
  return replaced.lookupOrDefault(value);
}

void LateWait::apply(Host &host, gpu::LaunchFuncOp write, Operation *counted,
                     const Segments &segments) {
  Operation *start = count->getPrevNode(), *end = &*host.getInsertionPoint();
  // The sizes of the mask may be computed anywhere before, so again here.
  Host early(load ? load.getOperation() : count.getOperation(), host.symbols);
  Expr total = segments.total;
  Int isSmall = early.test(segments.isSmall);
  auto wait = [&] { return early.wrap(early.clone(*load)->getResult(0)); };
  Int rows = early.choose(
      isSmall, [&] { return early.get(total); },
      [&] {
        early.clone(*count);
        return load ? wait() : early.i64(0);
      });
  if (isProved(segments.isSmall)) {
    Operation *kernel =
        host.symbols.lookupNearestSymbolFrom(count, count.getKernel());
    host.symbols.getSymbolTable(kernel->getParentOp()).erase(kernel);
  }
  count.erase();

  DeviceValues onDevice;
  if (load)
    onDevice.addCount(load);
  for (Operation *output : outputs) {
    Host builder(output, host.symbols);
    if (output->hasAttr(kResult))
      builder.call(Export::SetProvisional, Value(builder.wrap(isSmall).to(64)));
    IRMapping replaced;
    replaced.map(load.getResult(), Value(rows));
    for (OpOperand &size : output->getOpOperands())
      size.set(recompute(builder, size.get(), replaced));
  }
  SmallVector<Operation *> later;
  for (Operation *op = start->getNextNode(); op != write;
       op = op->getNextNode()) {
    if (isa<linalg::LinalgOp>(op) ||
        !(isa<memref::DeallocOp>(op) || onDevice.isUsedBy(op)))
      continue;
    onDevice.addResultsOf(op);
    later.push_back(op);
  }
  KernelEditor(write, onDevice, host.symbols, counted).replaceParameters();

  if (load) {
    early.setInsertionPoint(end);
    load.replaceAllUsesWith(
        Value(early.choose(isSmall, wait, [&] { return rows; })));
    load.erase();
  }
  for (Operation *op : later)
    op->moveBefore(end);
}
