//===- Site.cpp - The place of an op that needs a check -------------------===//

#include "Conversion/Checks/Site.h"

#include "Conversion/Batch.h"
#include "Conversion/Marks.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

Site::Site(Operation *op, SymbolTableCollection &symbols)
    : op(op), kernel(op->getParentOfType<linalg::LinalgOp>()),
      host(getBatch(kernel ? kernel : op).front(), symbols),
      here(op->getLoc()) {
  host.setLoc(op->getLoc());
  here.setInsertionPoint(op);
}

static void reportValues(Code &code, SymbolTable &table,
                         ArrayRef<Value> values) {
  if (!values.empty() && !table.lookup(kReportValue)) {
    auto function =
        func::FuncOp::create(code.getLoc(), kReportValue,
                             code.getFunctionType(code.getIndexType(), {}));
    function.setPrivate();
    table.insert(function, table.getOp()->getRegion(0).front().begin());
  }
  for (Value value : values)
    func::CallOp::create(code, kReportValue, TypeRange(), value);
}

static void stopUnless(Code &code, SymbolTable &table, Int holds,
                       StringRef message, ArrayRef<Value> values) {
  if (!values.empty())
    code.when(holds.equals(0), [&] { reportValues(code, table, values); });
  cf::AssertOp::create(code, Value(holds), message);
}

void Site::require(Int holds, StringRef message, ArrayRef<Value> values) {
  if (matchPattern(Value(holds), m_One()))
    return;
  if (!kernel)
    return stopUnless(here, host.getSymbolTable(), holds, message, values);
  here.when(holds.equals(0), [&] {
    reportValues(here, host.getSymbolTable(), values);
    cf::AssertOp::create(here, Value(holds.like(0)), message)
        ->setAttr(kContinues, here.getUnitAttr());
  });
}

void Site::requireOnHost(Expr holds, StringRef message, ArrayRef<Expr> values) {
  if (isProved(holds))
    return;
  SmallVector<Value> numbers;
  for (Expr value : values)
    numbers.push_back(host.toIndex(host.get(value)));
  stopUnless(host, host.getSymbolTable(), host.test(holds), message, numbers);
}
