//===- Suppressions.cpp - A suppression as a call, and back ---------------===//
//
// No op of linalg reads what its earlier points have written. So a marked
// function of loops does the work.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Linalg/Calls.h"

#include "Codegen/Builder/Box.h"
#include "Codegen/Builder/HostBuilder.h"
#include "Codegen/Linalg/Marks.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

/// The function's arguments are the op's operands.
static void emitSuppressionLoops(CodeBuilder &b, ValueRange arguments) {
  Value boxes = arguments[0], starts = arguments[1], threshold = arguments[2],
        kept = arguments[3];
  auto load = [&](Value list, Val number) {
    return b.wrap(memref::LoadOp::create(b, list, b.toIndex(number)));
  };
  auto loadBox = [&](Val number) {
    return Box::get(b, [&](int64_t coordinate) -> Value {
      SmallVector<Value> at = {b.toIndex(number), b.toIndex(b.i64(coordinate))};
      return memref::LoadOp::create(b, boxes, at);
    });
  };
  Val count = b.fromIndex(memref::DimOp::create(b, kept, 0));
  b.loop(b.i64(0), count, 1, [&](Val number) {
    Box box = loadBox(number);
    Vals isKept =
        b.loop(load(starts, number), number, 1, b.constant(b.getI1Type(), 1),
               [&](Val rival, Vals before) -> Vals {
                 Val hits = loadBox(rival).overlaps(b, box, threshold);
                 return {before[0] & (hits & load(kept, rival)).equals(0)};
               });
    memref::StoreOp::create(b, isKept[0], kept, b.toIndex(number));
  });
}

void td::callSuppression(tdk::SuppressOp op, SymbolTableCollection &symbols) {
  HostBuilder host(op, symbols);
  auto function = func::FuncOp::create(
      op.getLoc(), "suppress", host.getFunctionType(op->getOperandTypes(), {}));
  function.setPrivate();
  function->setAttr(marks::kSuppression, host.getUnitAttr());
  CodeBuilder b(op.getLoc());
  b.setInsertionPointToStart(function.addEntryBlock());
  emitSuppressionLoops(b, function.getArguments());
  func::ReturnOp::create(b);
  host.getSymbolTable().insert(function);
  func::CallOp::create(host, function, op->getOperands());
}

bool td::recognizeSuppression(func::CallOp call, func::FuncOp callee) {
  if (!callee->hasAttr(marks::kSuppression) || call.getNumOperands() != 4 ||
      call.getNumResults() != 0)
    return false;
  auto holds = [&](unsigned operand, int64_t rank, Type element) {
    auto type = dyn_cast<MemRefType>(call.getOperand(operand).getType());
    return type && type.getRank() == rank && type.getElementType() == element;
  };
  OpBuilder b(call);
  Type element = call.getOperand(2).getType();
  if (!isa<Float32Type, Float64Type>(element) || !holds(0, 2, element) ||
      !holds(1, 1, b.getI64Type()) || !holds(3, 1, b.getI1Type()))
    return false;
  tdk::SuppressOp::create(b, call.getLoc(), TypeRange(), call.getOperands());
  return true;
}
