//===- Accumulation.cpp - Reductions and scans, in any order --------------===//

#include "Codegen/Patterns/Accumulation.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

static Combiner getCombiner(LoopOp op, Combiner::Form form) {
  Type element = op.getYielded().front().getType();
  if (auto scan = dyn_cast<tdk::ScanOp>(*op))
    return {scan.getKind(), element, Combiner::Form::Element};
  return {cast<tdk::ReduceOp>(*op).getKind(), element, form};
}

/// A scan's output decides; or else the inputs that are not broadcast; or else
/// the loads of the term.
static bool findDirection(const LoopNest &nest, LoopOp op, HostBuilder &host) {
  if (nest.numReductions == nest.rank())
    return false;
  size_t last = nest.rank() - nest.numReductions - 1, inner = nest.rank() - 1;
  ArrayRef<Operand> deciding = nest.inputs;
  if (nest.outputs.size() > 1)
    deciding = ArrayRef(nest.outputs).slice(1, 1);
  auto isContiguous = [&](size_t loop, size_t other) {
    return llvm::any_of(deciding, [&](const Operand &operand) {
      return operand.isMemory && operand.getStrides()[loop] == 1 &&
             operand.getStrides()[other] != 0;
    });
  };
  if (llvm::any_of(deciding,
                   [&](const Operand &x) { return nest.slidesAlong(x, last); }))
    return true;
  if (isContiguous(last, inner) || isContiguous(inner, last))
    return nest.numReductions == 0 || !isContiguous(inner, last);
  auto hasVectors = [&](size_t loop) {
    Payload body = Payload::whole(op);
    LoopNest moved = nest;
    moved.moveInwards(loop);
    body.setSteps(moved.getInnerSteps(), host);
    return body.isVectorizableInRow();
  };
  return isa<tdk::ReduceOp>(*op) && !hasVectors(inner) && hasVectors(last);
}

Accumulation::Accumulation(LoopOp op, HostBuilder &host, Form form)
    : Combiner(getCombiner(op, form)), op(op),
      term(op, op.getYielded().front(),
           /*withEffects=*/isa<tdk::ReduceOp>(*op)),
      whole(Payload::whole(op)), inputs(whole.getInputs()) {
  Value first;
  if (auto scan = dyn_cast<tdk::ScanOp>(*op)) {
    first = scan.getStart();
    llvm::erase(inputs, op.getBlock().getArguments().back());
  } else {
    first = cast<tdk::ReduceOp>(*op).getStart();
  }
  nest = LoopNest::get(op, inputs, host, /*keepsOrder=*/isa<tdk::ScanOp>(*op));
  isAcross = findDirection(nest, op, host);
  if (first)
    start = toRaw(host, first);
  Value root = getRootBuffer(op.getOutputs().front());
  isTotalRead =
      !root.getDefiningOp<memref::AllocOp>() || getAccesses(root).size() > 1;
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

Payload Accumulation::getRestBody() const {
  return {
      op, whole.getResults().drop_front(), findEffects(op), {getTermValue()}};
}

const Operand *Accumulation::findInput(Value value) const {
  const Value *found = llvm::find(inputs, value);
  return found == inputs.end() ? nullptr : &nest.inputs[found - inputs.begin()];
}

Val Accumulation::getTerm(KernelBuilder &kernel, ArrayRef<Val> rawInputs,
                          int64_t lanes) const {
  return fromElement(kernel,
                     term.emit(kernel, pick(term, rawInputs), lanes)[0]);
}

Val Accumulation::getStart(KernelBuilder &kernel, Vals coordinates) const {
  coordinates.resize(nest.rank(), kernel.i64(0));
  const Operand &totals = nest.outputs[0];
  Val raw = start ? kernel.capture(*start)
                  : totals.load(kernel, totals.getOffset(kernel, coordinates));
  return fromElement(kernel, raw);
}

void Accumulation::storeTotal(KernelBuilder &kernel, Vals coordinates,
                              Val total) const {
  if (!isTotalRead)
    return;
  coordinates.resize(nest.rank(), kernel.i64(0));
  const Operand &totals = nest.outputs[0];
  totals.store(kernel, totals.getOffset(kernel, coordinates),
               toElement(kernel, total));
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
