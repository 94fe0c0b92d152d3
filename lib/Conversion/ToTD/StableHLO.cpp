//===- StableHLO.cpp - What JAX's lowering to linalg leaves ---------------===//

#include "Conversion/ToTD/Raising.h"

#include "Conversion/ToTD/Foreign.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

static bool isScalarTensor(Type type) {
  return isMovable(type) && cast<ShapedType>(type).getRank() == 0;
}

/// Computes on numbers what a block does on tensors of one element.
static LogicalResult emitOnNumbers(OpBuilder &b, Block &block,
                                   IRMapping &numbers) {
  auto get = [&](Value value) -> Value {
    if (Value known = numbers.lookupOrNull(value))
      return known;
    Attribute constant;
    if (!matchPattern(value, m_Constant(&constant)))
      return {};
    if (auto splat = dyn_cast<SplatElementsAttr>(constant))
      constant = splat.getSplatValue<Attribute>();
    return arith::ConstantOp::materialize(
        b, constant, getElementTypeOrSelf(value), value.getLoc());
  };
  for (Operation &op : block) {
    if (isa<tensor::EmptyOp>(op) || matchPattern(&op, m_Constant()))
      continue;
    auto generic = dyn_cast<linalg::GenericOp>(op);
    for (Value operand : generic ? generic.getInputs() : op.getOperands()) {
      Value number = get(operand);
      if (!number)
        return failure();
      numbers.map(operand, number);
    }
    if (&op == &block.back())
      break;
    if (op.getNumResults() != 1 ||
        (isa<ShapedType>(op.getResult(0).getType()) &&
         !isScalarTensor(op.getResult(0).getType())))
      return failure();
    Value result = op.getResult(0);
    if (generic && generic.getNumLoops() == 0) {
      for (auto [argument, input] :
           llvm::zip(generic.getBody()->getArguments(), generic.getInputs()))
        numbers.map(argument, numbers.lookup(input));
      if (failed(emitOnNumbers(b, *generic.getBody(), numbers)))
        return failure();
      numbers.map(result,
                  numbers.lookup(generic.getBody()->back().getOperand(0)));
    } else if (isa<tensor::ExtractOp, tensor::FromElementsOp>(op) ||
               (isa<UnrealizedConversionCastOp>(op) &&
                op.getNumOperands() == 1 &&
                op.getOperand(0).getType() == result.getType())) {
      numbers.map(result, numbers.lookup(op.getOperand(0)));
    } else if (op.hasTrait<OpTrait::Elementwise>() && isPure(&op)) {
      b.clone(op, numbers)->getResult(0).setType(getElementTypeOrSelf(result));
    } else {
      return failure();
    }
  }
  return success();
}

/// What the region of `op` gives for `arguments`; or null.
static Value emitRegion(OpBuilder &b, Operation *op, ValueRange arguments) {
  Block &block = op->getRegion(0).front();
  if (block.getNumArguments() != arguments.size() ||
      block.back().getNumOperands() != 1)
    return {};
  IRMapping numbers;
  for (auto [argument, number] :
       llvm::zip_equal(block.getArguments(), arguments)) {
    if (argument.getType() != RankedTensorType::get({}, number.getType()))
      return {};
    numbers.map(argument, number);
  }
  return succeeded(emitOnNumbers(b, block, numbers))
             ? numbers.lookup(block.back().getOperand(0))
             : Value();
}

Value td::inspectHloRegion(Operation *op, ValueRange tensors, Block &scratch) {
  for (Value tensor : tensors)
    for (int side = 0; side < 2; ++side)
      scratch.addArgument(getElementTypeOrSelf(tensor), op->getLoc());
  OpBuilder b(op->getContext());
  b.setInsertionPointToEnd(&scratch);
  return emitRegion(b, op, scratch.getArguments());
}

/// Whether `x` does with the even arguments of their block what `y` does with
/// the odd ones.
static bool mirrors(Value x, Value y) {
  llvm::SetVector<std::pair<Value, Value>> pairs;
  pairs.insert({x, y});
  for (size_t next = 0; next < pairs.size(); ++next) {
    std::tie(x, y) = pairs[next];
    auto even = dyn_cast<BlockArgument>(x), odd = dyn_cast<BlockArgument>(y);
    if (even || odd) {
      if (!even || !odd || even.getArgNumber() % 2 != 0 ||
          odd.getArgNumber() != even.getArgNumber() + 1)
        return false;
      continue;
    }
    Operation *a = x.getDefiningOp(), *b = y.getDefiningOp();
    if (!OperationEquivalence::isEquivalentTo(
            a, b, OperationEquivalence::ignoreValueEquivalence, nullptr,
            OperationEquivalence::IgnoreLocations))
      return false;
    for (auto [left, right] :
         llvm::zip_equal(a->getOperands(), b->getOperands()))
      pairs.insert({left, right});
  }
  return true;
}

static void raiseHloSort(Raiser &b, Operation *op) {
  Block scratch;
  Value ordered = inspectHloRegion(op, op->getOperands(), scratch);
  Operation *test = ordered ? ordered.getDefiningOp() : nullptr;
  if (!isa_and_present<arith::CmpFOp, arith::CmpIOp>(test) ||
      failed(verifyCompatibleShapes(op->getOperandTypes())))
    return;
  bool isSwapped = !mirrors(test->getOperand(0), test->getOperand(1));
  if (isSwapped && !mirrors(test->getOperand(1), test->getOperand(0)))
    return;
  Value key = test->getOperand(0), keys;
  if (auto plain = dyn_cast<BlockArgument>(key))
    keys = op->getOperand(plain.getArgNumber() / 2);
  else if (getElementBytes(key.getType()) != 0)
    keys = b.map(
        op->getOperands(), key.getType(),
        [&](OpBuilder &body, ValueRange elements) {
          SmallVector<Value> twice;
          for (Value element : elements)
            twice.append(2, element);
          return emitRegion(body, op, twice).getDefiningOp()->getOperand(0);
        });
  if (keys)
    replaceBySort(b, op, keys, test, isSwapped);
}

/// JAX's pass leaves a reduction of no element, and one over no dimension.
static void raiseHloReduce(Raiser &b, Operation *op) {
  if (op->getNumOperands() != 2 || op->getNumResults() != 1)
    return;
  Value source = op->getOperand(0), init = op->getOperand(1);
  auto type = cast<ShapedType>(op->getResult(0).getType());
  auto dims = findProperty<DenseI64ArrayAttr>(op, "dimensions");
  Block scratch;
  Value next = inspectHloRegion(op, source, scratch);
  if (!dims || !next || next.getType() != type.getElementType() ||
      next.getType() != getElementTypeOrSelf(source) ||
      !type.hasStaticShape() ||
      init.getType() != RankedTensorType::get({}, next.getType()))
    return;
  Exprs sizes = b.getSizes(op->getResult(0));
  if (llvm::is_contained(b.getSizes(source), Expr(0)))
    b.replace(op, Value(CloneOp::create(b, b.expand(init, sizes))));
  else if (dims.empty() && source.getType() == type)
    b.replace(op, b.map({b.expand(init, sizes), source}, next.getType(),
                        [&](OpBuilder &body, ValueRange elements) {
                          return emitRegion(body, op, elements);
                        }));
}

void td::raiseStableHLO(Raiser &b, Operation *op) {
  if (!hasTensorsAndABlock(op))
    return;
  StringRef name = op->getName().stripDialect();
  if (name == "scatter")
    raiseHloScatter(b, op);
  else if (name == "sort")
    raiseHloSort(b, op);
  else if (name == "reduce")
    raiseHloReduce(b, op);
}
