//===- Accumulation.cpp - Reductions and scans, in any order --------------===//

#include "Conversion/Schedule/Accumulation.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using linalg::LinalgOp;

static Operation *getCombiner(LinalgOp op) {
  return op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
}

static Value getTermOf(LinalgOp op) {
  Operation *combiner = getCombiner(op);
  return combiner->getOperand(
      combiner->getOperand(0) == op.getRegionOutputArgs()[0] ? 1 : 0);
}

bool Accumulation::matches(LinalgOp op) {
  if (op.getNumDpsInits() == 0 || op.getNumReductionLoops() == 0)
    return false;
  Operation *combiner = getCombiner(op);
  Value total = op.getRegionOutputArgs()[0];
  if (!isa_and_present<arith::AddIOp, arith::AddFOp, arith::MulIOp,
                       arith::AndIOp, arith::OrIOp, arith::XOrIOp,
                       arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
                       arith::MinUIOp, arith::MaximumFOp, arith::MinimumFOp,
                       arith::MaxNumFOp, arith::MinNumFOp>(combiner) ||
      !llvm::is_contained(combiner->getOperands(), total) ||
      total.getType().isIndex())
    return false;
  Body whole = Body::whole(op);
  Body term(op, getTermOf(op), /*withEffects=*/op.getNumDpsInits() == 1);
  if (whole.storesOrAdds() || llvm::is_contained(term.getInputs(), total))
    return false;

  // The totals have the parallel loops, and a scan's other outputs, all.
  AffineMap totals = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    if (totals.isFunctionOfDim(loop) != (kind == utils::IteratorType::parallel))
      return false;
  for (int64_t index : llvm::seq<int64_t>(1, op.getNumDpsInits()))
    if (!op.getMatchingIndexingMap(op.getDpsInitOperand(index))
             .isPermutation() ||
        !op.getRegionOutputArgs()[index].use_empty())
      return false;
  // A short reduction keeps its order, as it does when it is fused.
  if (op.getNumDpsInits() == 1)
    return totals.isProjectedPermutation() && isLongReduction(op);
  // The parts of a scan all need its start, while the last one stores its
  // total.
  return totals.isProjectedPermutation() && findFill(op);
}

Operation *Accumulation::findFill(LinalgOp op) {
  Value root = getRootBuffer(op.getDpsInits().front());
  if (!root.getDefiningOp<memref::AllocOp>())
    return nullptr;
  Operation *last = nullptr;
  for (Operation *user : getAccesses(root)) {
    user = op->getBlock()->findAncestorOpInBlock(*user);
    if (user && user->isBeforeInBlock(op) &&
        (!last || last->isBeforeInBlock(user)))
      last = user;
  }
  auto fill = dyn_cast_or_null<linalg::FillOp>(last);
  if (!fill || fill.value().getType() != getElementTypeOrSelf(root))
    return nullptr;
  SymbolTableCollection symbols;
  Host host(op, symbols);
  Expr count = host.getBuffer(root).layout.numElements();
  auto coversAll = [&](Value view) {
    SymbolicLayout layout = host.getBuffer(view).layout;
    return layout.numElements() == count && isProved(layout.isRowMajor());
  };
  return coversAll(fill.output()) && coversAll(op.getDpsInits().front())
             ? last
             : nullptr;
}

Accumulation::Accumulation(LinalgOp op, Host &host)
    : combiner(getCombiner(op)),
      term(op, getTermOf(op), /*withEffects=*/op.getNumDpsInits() == 1),
      whole(Body::whole(op)), inputs(whole.getInputs()),
      element(combiner->getResult(0).getType()), sumType(element) {
  llvm::erase(inputs, op.getRegionOutputArgs()[0]);
  nest =
      LoopNest::get(op, inputs, host, /*keepsOrder=*/op.getNumDpsInits() > 1);
  // With more digits than the terms have, their order hardly ever shows.
  if (!isScan() && isa<arith::AddFOp>(combiner) && getSumType(element))
    sumType = getSumType(element);
  if (auto fill = cast_or_null<linalg::FillOp>(findFill(op))) {
    start = toRaw(host, fill.value());
    isTotalRead = getAccesses(getRootBuffer(fill.output())).size() > 2;
  }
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

Int Accumulation::widen(Code &code, Value value) const {
  if (element == sumType)
    return code.wrap(value);
  auto vector = dyn_cast<VectorType>(value.getType());
  return code.wrap(arith::ExtFOp::create(
      code, vector ? vector.clone(sumType) : sumType, value));
}

Int Accumulation::getIdentity(Code &code, int64_t lanes) const {
  TypedAttr identity = *arith::getNeutralElement(combiner);
  if (auto number = dyn_cast<FloatAttr>(identity))
    // Only the negative zero leaves both zeros as they are.
    identity = code.getFloatAttr(sumType, isa<arith::AddFOp>(combiner)
                                              ? -0.0
                                              : number.getValueAsDouble());
  Value scalar = arith::ConstantOp::create(code, identity);
  return lanes == 0 ? code.wrap(scalar) : code.splat(scalar, lanes);
}

Ints Accumulation::pick(const Body &body, ArrayRef<Int> rawInputs,
                        Int total) const {
  Ints picked;
  for (Value input : body.getInputs()) {
    size_t index = llvm::find(inputs, input) - inputs.begin();
    picked.push_back(index < inputs.size() ? rawInputs[index] : total);
  }
  return picked;
}

Int Accumulation::getTerm(Kernel &kernel, ArrayRef<Int> rawInputs,
                          int64_t lanes) const {
  return widen(kernel,
               fromRaw(kernel,
                       term.emit(kernel, pick(term, rawInputs), lanes)[0],
                       element));
}

Int Accumulation::combine(Code &code, Int a, Int b) const {
  return code.wrap(code.create(code.getLoc(),
                               combiner->getName().getIdentifier(),
                               {Value(a), Value(b)}, a.getType())
                       ->getResult(0));
}

Int Accumulation::load(Code &code, Ptr place, bool isVolatile) const {
  Type raw = code.getIntegerType(8 * getTotalBytes());
  return code.wrap(fromRaw(
      code, isVolatile ? place.loadVolatile(raw) : place.load(raw), sumType));
}

void Accumulation::store(Code &code, Ptr place, Int total) const {
  place.store(toRaw(code, total));
}

Int Accumulation::getStart(Kernel &kernel, Ints coordinates) const {
  coordinates.resize(nest.rank(), kernel.i64(0));
  const Operand &totals = nest.outputs[0];
  Int raw = start ? kernel.capture(*start)
                  : totals.load(kernel, totals.getOffset(kernel, coordinates));
  return widen(kernel, fromRaw(kernel, raw, element));
}

void Accumulation::storeTotal(Kernel &kernel, Ints coordinates,
                              Int total) const {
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

Ints Accumulation::finish(Kernel &kernel, ArrayRef<Int> rawInputs, Int before,
                          int64_t lanes) const {
  Ints raw =
      whole.emit(kernel, pick(whole, rawInputs, toRaw(kernel, before)), lanes);
  raw.erase(raw.begin());
  return raw;
}

Int Accumulation::step(Kernel &kernel, ArrayRef<Int> coordinates, Int before,
                       bool finishes) const {
  Ints values = nest.load(kernel, coordinates);
  Int after = combine(kernel, before, getTerm(kernel, values));
  if (finishes && isScan())
    for (auto [output, value] : llvm::zip_equal(llvm::drop_begin(nest.outputs),
                                                finish(kernel, values, before)))
      output.store(kernel, output.getOffset(kernel, coordinates), value);
  return after;
}
