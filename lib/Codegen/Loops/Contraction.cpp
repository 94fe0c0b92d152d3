//===- Contraction.cpp - Matrix products and convolutions -----------------===//

#include "Codegen/Loops/Contraction.h"

#include "TensorDialect/Dialect/IR/TDOps.h"

using namespace mlir;
using namespace mlir::td;

/// The one operand in memory that `factor` is computed from.
static std::optional<unsigned> findFactorOperand(LoopOp op, Value factor) {
  Payload body(op, factor, /*withEffects=*/false);
  SmallVector<unsigned> numbers;
  for (Value input : body.getInputs()) {
    auto argument = dyn_cast<BlockArgument>(input);
    if (!argument)
      return std::nullopt;
    if (isa<MemRefType>(op->getOperand(argument.getArgNumber()).getType()))
      numbers.push_back(argument.getArgNumber());
  }
  if (numbers.size() != 1 || !body.isVectorizable())
    return std::nullopt;
  return numbers.front();
}

bool td::isContraction(Operation *op) {
  auto reduce = dyn_cast<tdk::ReduceOp>(op);
  if (!reduce || !llvm::is_contained(
                     {arith::AtomicRMWKind::addf, arith::AtomicRMWKind::addi},
                     reduce.getKind()))
    return false;
  LoopOp loops(op);
  Value term = loops.getYielded().front();
  Operation *product = term.getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(product) ||
      product->getParentOp() != op || !getSumType(term.getType()) ||
      !findEffects(loops).empty())
    return false;
  std::optional<unsigned> a = findFactorOperand(loops, product->getOperand(0)),
                          b = findFactorOperand(loops, product->getOperand(1));
  SmallVector<AffineMap> maps = loops.getMaps();
  auto movesAlone = [&](unsigned moved, unsigned other) {
    return llvm::any_of(llvm::seq(loops.getNumLoops()), [&](unsigned loop) {
      return loops.isParallel(loop) && loops.getStaticExtent(loop) != 1 &&
             maps[moved].isFunctionOfDim(loop) &&
             !maps[other].isFunctionOfDim(loop);
    });
  };
  return a && b && movesAlone(*a, *b) && movesAlone(*b, *a);
}

std::optional<Contraction> Contraction::find(Operation *op, HostBuilder &host) {
  if (!isContraction(op))
    return std::nullopt;
  LoopOp loops(op);
  Value term = loops.getYielded().front();
  Payload whole = Payload::whole(loops);
  ArrayRef<Value> values = whole.getInputs();
  LoopNest nest = LoopNest::get(loops, values, host, /*keepsOrder=*/false);
  auto getSide = [&](unsigned operand) {
    Side side{Payload(loops, term.getDefiningOp()->getOperand(operand),
                      /*withEffects=*/false)};
    for (Value input : side.body.getInputs()) {
      side.inputs.push_back(llvm::find(values, input) - values.begin());
      if (nest.inputs[side.inputs.back()].isMemory)
        side.memory = side.inputs.back();
    }
    return side;
  };
  Contraction product{op, nest, getSide(0), getSide(1)};
  size_t parallel = nest.rank() - nest.numReductions;
  for (size_t loop : llvm::seq(nest.rank())) {
    auto moves = [&](const Side &side) {
      return product.getInput(side).getStrides()[loop] != 0;
    };
    (loop >= parallel          ? product.depth
     : !moves(product.columns) ? product.rows.loops
     : !moves(product.rows)    ? product.columns.loops
                               : product.batch)
        .push_back(loop);
  }
  if (product.rows.loops.empty() || product.columns.loops.empty() ||
      product.depth.empty())
    return std::nullopt;
  if (product.rows.loops.back() > product.columns.loops.back())
    std::swap(product.rows, product.columns);
  product.element = term.getType();
  product.type = product.element.isF16() || product.element.isBF16()
                     ? host.getF32Type()
                     : product.element;
  if (Value first = cast<tdk::ReduceOp>(op).getStart())
    product.start = toRaw(host, first);
  return product;
}

Expr Contraction::count(ArrayRef<size_t> loops) const {
  Expr points = 1;
  for (size_t loop : loops)
    points = points * nest.extents[loop];
  return points;
}

Val Contraction::getOffset(KernelBuilder &kernel, const Operand &operand,
                           ArrayRef<size_t> loops, Val index) const {
  if (loops.empty())
    return kernel.i64(0);
  Exprs extents, strides;
  for (size_t loop : loops) {
    extents.push_back(nest.extents[loop]);
    strides.push_back(operand.getStrides()[loop]);
  }
  return kernel.linearize(kernel.delinearize(index, extents), strides,
                          operand.getBytes());
}

Val Contraction::widen(CodeBuilder &code, Val raw) const {
  Value value = fromRaw(code, raw, element);
  if (type != element)
    value =
        arith::ExtFOp::create(code, withElement(value.getType(), type), value);
  return code.wrap(value);
}

Val Contraction::getFactor(KernelBuilder &kernel, const Side &side, Val raw,
                           int64_t lanes) const {
  Vals inputs;
  for (size_t number : side.inputs) {
    Val input = number == side.memory
                    ? raw
                    : nest.inputs[number].load(kernel, kernel.i64(0));
    inputs.push_back(number == side.memory || lanes == 0
                         ? input
                         : kernel.splat(input, lanes));
  }
  return widen(kernel, side.body.emit(kernel, inputs, lanes).front());
}

Val Contraction::getZero(CodeBuilder &code, int64_t lanes) const {
  Value zero = arith::ConstantOp::create(code, code.getZeroAttr(type));
  return lanes == 0 ? code.wrap(zero) : code.splat(zero, lanes);
}

Val Contraction::add(CodeBuilder &code, Val a, Val b) const {
  return type.isInteger() ? a + b
                          : code.wrap(arith::AddFOp::create(code, a, b));
}

Val Contraction::multiplyAdd(CodeBuilder &code, Val a, Val b, Val sum) const {
  if (type.isInteger())
    return a * b + sum;
  constexpr auto kMayFuse = arith::FastMathFlags::contract;
  Value product = arith::MulFOp::create(code, Value(a), Value(b), kMayFuse);
  return code.wrap(arith::AddFOp::create(code, product, Value(sum), kMayFuse));
}

void Contraction::finish(KernelBuilder &kernel, Val offset, Val sum,
                         int64_t lanes) const {
  const Operand &output = getOutput();
  Val before;
  if (start)
    before = lanes == 0 ? kernel.capture(*start)
                        : kernel.splat(kernel.capture(*start), lanes);
  else
    before = lanes == 0
                 ? output.load(kernel, offset)
                 : output.getPointer(kernel, offset)
                       .load(kernel.getLanesType(lanes, output.getBytes()),
                             /*alignment=*/1);
  Value total = add(kernel, widen(kernel, before), sum);
  if (type != element)
    total = arith::TruncFOp::create(
        kernel, withElement(total.getType(), element), total);
  if (lanes == 0)
    output.store(kernel, offset, toRaw(kernel, total));
  else
    output.getPointer(kernel, offset).store(toRaw(kernel, total), 1);
}

Val Contraction::load(CodeBuilder &code, Ptr place, int64_t lanes) const {
  Type raw = lanes == 0 ? Type(code.getIntegerType(8 * getBytes()))
                        : code.getLanesType(lanes, getBytes());
  auto alignment =
      std::min<unsigned>(std::max<int64_t>(lanes, 1) * getBytes(), 16);
  return code.wrap(fromRaw(code, place.load(raw, alignment), type));
}

void Contraction::store(CodeBuilder &code, Ptr place, Val value) const {
  place.store(toRaw(code, value), getBytes());
}
