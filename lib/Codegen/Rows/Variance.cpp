//===- Variance.cpp - A variance in the sweep of its mean -----------------===//
//
// The squares around a mean would wait for that mean. Those around the row's
// first element do not, and give them:
//
//   sum((x - m)^2) = sum(d^2) - sum(d)^2 / n + n * (p + sum(d) / n - m)^2
//
// with p the first element and d = x - p. Since p is one of the elements, the
// subtraction cancels at most log2(n) bits. An f64 has those to spare for a
// result of f32, and no type has them for one of f64.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Rows/RowChain.h"

#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace mlir::td;
using arith::AtomicRMWKind;

/// Every schedule holds a shorter row, and so sweeps it twice at no cost.
static constexpr int64_t kLeastLongRow = 257;

/// The `x - m` of a sum of its squares, where `m` is a multiple of the sum of
/// `x`; or null.
static arith::SubFOp findDeviation(tdk::TotalOp squares,
                                   const DenseSet<Value> &pointValues) {
  auto square = squares.getTerm().getDefiningOp<arith::MulFOp>();
  if (!square || square.getLhs() != square.getRhs() ||
      squares.getKind() != AtomicRMWKind::addf)
    return {};
  auto deviation = square.getLhs().getDefiningOp<arith::SubFOp>();
  Operation *mean = deviation ? deviation.getRhs().getDefiningOp() : nullptr;
  // It may have been found in a wider type.
  if (isa_and_present<arith::TruncFOp>(mean))
    mean = mean->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::DivFOp, arith::MulFOp>(mean) ||
      pointValues.contains(deviation.getRhs()))
    return {};
  auto sum = mean->getOperand(0).getDefiningOp<tdk::TotalOp>();
  if (!sum || sum.getKind() != AtomicRMWKind::addf)
    return {};
  auto widened = sum.getTerm().getDefiningOp<arith::ExtFOp>();
  bool matches = sum.getTerm() == deviation.getLhs() ||
                 (widened && widened.getIn() == deviation.getLhs());
  return matches ? deviation : nullptr;
}

/// Computes `term` of the row's first point.
static Value emitFirstTerm(CodeBuilder &code, tdk::RowsOp op,
                           const Payload &term, ArrayRef<Value> corner) {
  IRMapping values;
  for (Value input : term.getInputs()) {
    if (std::optional<unsigned> loop = getLoopOf(input)) {
      values.map(input, corner[*loop]);
    } else if (auto element = dyn_cast<BlockArgument>(input);
               element && op.variesAlongRow(element.getArgNumber())) {
      SmallVector<Value> indices;
      AffineMap map = LoopOp(op).getMaps()[element.getArgNumber()];
      for (unsigned dim : llvm::seq(map.getNumResults()))
        indices.push_back(corner[map.getDimPosition(dim)]);
      auto load = memref::LoadOp::create(
          code, op->getOperand(element.getArgNumber()), indices);
      load->setAttr(kInBounds, code.getUnitAttr());
      values.map(input, load.getResult());
    }
  }
  for (Operation *nested : term.getOps())
    code.clone(*nested, values);
  return values.lookupOrDefault(term.getResults().front());
}

static void replaceSquares(tdk::RowsOp op, tdk::TotalOp squares,
                           const Payload &term, Value mean, Expr length,
                           HostBuilder &host) {
  Type wide = host.getF64Type(), type = squares.getType();
  Value zero = arith::ConstantOp::create(host, host.getZeroAttr(wide));
  Value count = arith::SIToFPOp::create(host, wide, host.get(length));
  Value hasPoints = host.test(isLess(0, length));
  Value origin = host.toIndex(host.i64(0));

  CodeBuilder code(squares.getLoc());
  code.setInsertionPoint(squares);
  auto widen = [&](Value x) -> Value {
    return type == wide ? x : arith::ExtFOp::create(code, wide, x);
  };
  auto ifAny = [&](function_ref<Value()> compute) -> Value {
    return code.choose(
        code.wrap(hasPoints), [&] { return code.wrap(compute()); },
        [&] { return code.wrap(zero); });
  };
  auto add = [&](Value a, Value b) -> Value {
    return arith::AddFOp::create(code, a, b);
  };
  auto subtract = [&](Value a, Value b) -> Value {
    return arith::SubFOp::create(code, a, b);
  };
  auto multiply = [&](Value a, Value b) -> Value {
    return arith::MulFOp::create(code, a, b);
  };
  auto sum = [&](Value x) -> Value {
    return tdk::TotalOp::create(code, AtomicRMWKind::addf, x, zero);
  };

  SmallVector<Value> corner(LoopOp(op).getNumLoops(), origin);
  for (size_t loop : llvm::seq(corner.size() - op.getReduced()))
    corner[loop] = tdk::IndexOp::create(code, code.getIndexType(), loop);
  Value pivot =
      ifAny([&] { return widen(emitFirstTerm(code, op, term, corner)); });
  Value distance = subtract(widen(term.getResults().front()), pivot);
  Value linear = sum(distance), quadratic = sum(multiply(distance, distance));
  Value result = ifAny([&] {
    Value shift = arith::DivFOp::create(code, linear, count);
    Value error = add(subtract(pivot, widen(mean)), shift);
    return add(arith::MaximumFOp::create(
                   code, subtract(quadratic, multiply(linear, shift)), zero),
               multiply(count, multiply(error, error)));
  });
  result = add(result, widen(squares.getStart()));
  squares.replaceAllUsesWith(
      type == wide ? result : arith::TruncFOp::create(code, type, result));
  squares.erase();
}

void td::findVariancesInOneSweep(tdk::RowsOp op, Expr length,
                                 HostBuilder &host) {
  // An argument that the row is written to loses its first element early.
  auto isUpdated = [](Value x) { return isUpdatedArgument(getRootBuffer(x)); };
  auto isWide = [](Value x) { return getElementTypeOrSelf(x).isF64(); };
  if (length.getConstant().value_or(kMaxInt) < kLeastLongRow ||
      llvm::any_of(op.getInputs(), isUpdated))
    return;
  bool needsAllBits = llvm::any_of(LoopOp(op).getWrites(), isWide);
  OpBuilder::InsertionGuard guard(host);
  host.setInsertionPoint(op);
  for (tdk::TotalOp squares : llvm::to_vector(op.getOps<tdk::TotalOp>())) {
    DenseSet<Value> pointValues = op.findPointValues(), others;
    arith::SubFOp deviation = findDeviation(squares, pointValues);
    if (!deviation ||
        !(squares.getType().isF32() || (isWide(squares) && !needsAllBits)))
      continue;
    for (Operation &nested : *op.getBody())
      for (Value result : nested.getResults())
        if (!pointValues.contains(result))
          others.insert(result);
    Payload term(op.getOperation(), deviation.getLhs(), {}, others);
    replaceSquares(op, squares, term, deviation.getRhs(), length, host);
  }
}
