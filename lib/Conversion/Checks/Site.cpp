//===- Site.cpp - The place of an op that needs a check -------------------===//

#include "Conversion/Checks/Site.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;

Site::Site(Operation *op, SymbolTableCollection &symbols)
    : op(op), kernel(LoopOp::getAround(op)),
      host(tdk::getLaunch(kernel ? &*kernel : op), symbols),
      here(op->getLoc()) {
  host.setLoc(op->getLoc());
  here.setInsertionPoint(op);
}

void Site::require(Val holds, StringRef message, ArrayRef<Value> values,
                   int32_t code) {
  if (!matchPattern(Value(holds), m_One()))
    tdk::CheckOp::create(here, Value(holds), message, values, code,
                         /*continues=*/kernel != nullptr);
}

void Site::requireOnHost(Expr holds, StringRef message, ArrayRef<Expr> values,
                         int32_t code) {
  if (isProved(holds))
    return;
  SmallVector<Value> numbers;
  for (Expr value : values)
    numbers.push_back(host.toIndex(host.get(value)));
  tdk::CheckOp::create(host, Value(host.test(holds)), message, numbers, code);
}
