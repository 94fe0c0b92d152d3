//===- Suppression.cpp - The operands of a suppression --------------------===//

#include "Codegen/Sorts/Suppression.h"

#include "Codegen/Loops/Payload.h"

using namespace mlir;
using namespace mlir::td;

Suppression::Suppression(tdk::SuppressOp op, HostBuilder &host)
    : op(op), element(op.getThreshold().getType()),
      boxes(host.getBuffer(op.getBoxes())),
      starts(host.getBuffer(op.getStarts())),
      kept(host.getBuffer(op.getKept())), count(kept.layout.sizes[0]),
      thresholdBits(toRaw(host, op.getThreshold())) {}

Box Suppression::loadBox(KernelBuilder &kernel, Val number) const {
  return Box::get(kernel, [&](int64_t coordinate) {
    Val raw = kernel.getElement(boxes, {number, kernel.i64(coordinate)})
                  .load(thresholdBits.getType());
    return fromRaw(kernel, raw, element);
  });
}

Val Suppression::loadStart(KernelBuilder &kernel, Val number) const {
  return kernel.getElement(starts, number).load(kernel.getI64Type());
}

Value Suppression::getThreshold(KernelBuilder &kernel) const {
  return fromRaw(kernel, kernel.capture(thresholdBits), element);
}

void Suppression::store(KernelBuilder &kernel, Val number, Val isKept) const {
  kernel.getElement(kept, number).store(isKept.to(8));
}
