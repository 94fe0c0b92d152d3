//===- Accumulation.cpp - Reductions and scans, in any order --------------===//

#include "Codegen/Patterns/Accumulation.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using arith::AtomicRMWKind;

Accumulation::Accumulation(LoopOp op, HostBuilder &host)
    : op(op), term(op, op.getYielded().front(),
                   /*withEffects=*/isa<tdk::ReduceOp>(*op)),
      whole(Payload::whole(op)), inputs(whole.getInputs()),
      element(op.getYielded().front().getType()), sumType(element) {
  Value first;
  if (auto scan = dyn_cast<tdk::ScanOp>(*op)) {
    kind = scan.getKind();
    first = scan.getStart();
    llvm::erase(inputs, op.getBlock().getArguments().back());
  } else {
    auto reduce = cast<tdk::ReduceOp>(*op);
    kind = reduce.getKind();
    first = reduce.getStart();
    // With more digits than the terms have, their order hardly ever shows.
    if (kind == AtomicRMWKind::addf && getSumType(element))
      sumType = getSumType(element);
  }
  nest = LoopNest::get(op, inputs, host, /*keepsOrder=*/isa<tdk::ScanOp>(*op));
  if (first)
    start = toRaw(host, first);
  Value root = getRootBuffer(op.getOutputs().front());
  isTotalRead =
      !root.getDefiningOp<memref::AllocOp>() || getAccesses(root).size() > 1;
}

bool Accumulation::isAcrossRows() const {
  if (nest.numReductions == nest.rank())
    return false;
  size_t last = nest.rank() - nest.numReductions - 1;
  auto isContiguous = [&](size_t loop) {
    return llvm::any_of(nest.inputs, [&](const Operand &input) {
      return input.isMemory && input.getStrides()[loop] == 1;
    });
  };
  return isContiguous(last) &&
         (nest.numReductions == 0 || !isContiguous(nest.rank() - 1));
}

int64_t Accumulation::getTotalBytes() const { return getElementBytes(sumType); }

Val Accumulation::widen(CodeBuilder &code, Value value) const {
  if (element == sumType)
    return code.wrap(value);
  auto vector = dyn_cast<VectorType>(value.getType());
  return code.wrap(arith::ExtFOp::create(
      code, vector ? vector.clone(sumType) : sumType, value));
}

Val Accumulation::getIdentity(CodeBuilder &code, int64_t lanes) const {
  // Only the negative zero leaves both zeros as they are.
  TypedAttr identity =
      kind == AtomicRMWKind::addf
          ? code.getFloatAttr(sumType, -0.0)
          : arith::getIdentityValueAttr(kind, sumType, code, code.getLoc());
  Value scalar = arith::ConstantOp::create(code, identity);
  return lanes == 0 ? code.wrap(scalar) : code.splat(scalar, lanes);
}

Vals Accumulation::pick(const Payload &body, ArrayRef<Val> rawInputs,
                        Val total) const {
  Vals picked;
  for (Value input : body.getInputs()) {
    size_t index = llvm::find(inputs, input) - inputs.begin();
    picked.push_back(index < inputs.size() ? rawInputs[index] : total);
  }
  return picked;
}

Val Accumulation::getTerm(KernelBuilder &kernel, ArrayRef<Val> rawInputs,
                          int64_t lanes) const {
  return widen(kernel,
               fromRaw(kernel,
                       term.emit(kernel, pick(term, rawInputs), lanes)[0],
                       element));
}

Val Accumulation::combine(CodeBuilder &code, Val a, Val b) const {
  return code.wrap(arith::getReductionOp(kind, code, code.getLoc(), a, b));
}

Val Accumulation::load(CodeBuilder &code, Ptr place, bool isVolatile) const {
  Type raw = code.getIntegerType(8 * getTotalBytes());
  return code.wrap(fromRaw(
      code, isVolatile ? place.loadVolatile(raw) : place.load(raw), sumType));
}

void Accumulation::store(CodeBuilder &code, Ptr place, Val total) const {
  place.store(toRaw(code, total));
}

Val Accumulation::getStart(KernelBuilder &kernel, Vals coordinates) const {
  coordinates.resize(nest.rank(), kernel.i64(0));
  const Operand &totals = nest.outputs[0];
  Val raw = start ? kernel.capture(*start)
                  : totals.load(kernel, totals.getOffset(kernel, coordinates));
  return widen(kernel, fromRaw(kernel, raw, element));
}

void Accumulation::storeTotal(KernelBuilder &kernel, Vals coordinates,
                              Val total) const {
  if (!isTotalRead)
    return;
  coordinates.resize(nest.rank(), kernel.i64(0));
  Value rounded = element == sumType
                      ? Value(total)
                      : arith::TruncFOp::create(kernel, element, Value(total));
  const Operand &totals = nest.outputs[0];
  totals.store(kernel, totals.getOffset(kernel, coordinates),
               toRaw(kernel, rounded));
}

Vals Accumulation::finish(KernelBuilder &kernel, ArrayRef<Val> rawInputs,
                          Val before, int64_t lanes) const {
  Vals raw =
      whole.emit(kernel, pick(whole, rawInputs, toRaw(kernel, before)), lanes);
  raw.erase(raw.begin());
  return raw;
}

Val Accumulation::step(KernelBuilder &kernel, ArrayRef<Val> coordinates,
                       Val before, bool finishes) const {
  Vals values = nest.load(kernel, coordinates);
  Val after = combine(kernel, before, getTerm(kernel, values));
  if (finishes && isScan())
    for (auto [output, value] : llvm::zip_equal(llvm::drop_begin(nest.outputs),
                                                finish(kernel, values, before)))
      output.store(kernel, output.getOffset(kernel, coordinates), value);
  return after;
}
