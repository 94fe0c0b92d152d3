//===- Update.cpp - A scatter, apart from its one access ------------------===//

#include "Codegen/Patterns/Update.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;
using arith::AtomicRMWKind;

std::optional<Update> Update::find(LoopOp scatter, HostBuilder &host) {
  Operation *access = nullptr;
  scatter->walk([&](Operation *nested) {
    if (isa<memref::StoreOp, memref::AtomicRMWOp>(nested))
      access = nested;
  });
  Value buffer = getAccessedBuffer(access);
  Type element = getElementTypeOrSelf(buffer);
  SmallVector<Value> wanted = access->getOperands().drop_front(2);
  wanted.push_back(access->getOperand(0));
  Operation *top = scatter.getBlock().findAncestorOpInBlock(*access);
  if (top != access) {
    auto branch = dyn_cast<scf::IfOp>(top);
    if (!branch || branch.elseBlock() ||
        &branch.thenBlock()->front() != access ||
        access->getNextNode() != branch.thenYield())
      return std::nullopt;
    wanted.push_back(branch.getCondition());
  }
  if (!element.isIntOrFloat())
    return std::nullopt;
  SmallVector<Operation *> checks = findEffects(scatter);
  llvm::erase(checks, top);
  Payload body(scatter, wanted, checks, {});
  auto atomic = dyn_cast<memref::AtomicRMWOp>(access);
  return Update{
      access,
      host.getBuffer(buffer),
      element,
      atomic ? atomic.getKind() : AtomicRMWKind::assign,
      {LoopNest::get(scatter, body.getInputs(), host), body, scatter}};
}

Update::Step Update::evaluate(KernelBuilder &kernel,
                              ArrayRef<Val> coordinates) const {
  Vals found = parts.body.emit(kernel, parts.nest.load(kernel, coordinates));
  size_t rank = target.layout.rank();
  return {kernel.linearize(ArrayRef(found).take_front(rank),
                           target.layout.strides, target.elementBytes),
          found[rank],
          found.size() > rank + 1 ? found.back().differs(0) : kernel.test(1)};
}

Val Update::getIdentity(CodeBuilder &code) const {
  // Adding a positive zero would change a negative one.
  if (kind == AtomicRMWKind::addf)
    return toRaw(code, arith::ConstantOp::create(
                           code, code.getFloatAttr(element, -0.0)));
  return toRaw(code,
               arith::getIdentityValue(kind, element, code, code.getLoc()));
}

Val Update::combine(CodeBuilder &code, Val a, Val b) const {
  Value first = fromRaw(code, a, element), second = fromRaw(code, b, element);
  return toRaw(code,
               arith::getReductionOp(kind, code, code.getLoc(), first, second));
}

void Update::accumulate(KernelBuilder &kernel, Ptr place, Val raw) const {
  kernel.accumulate(kind, place, fromRaw(kernel, raw, element), /*mask=*/{});
}

bool Update::isExact() const {
  return combines() && kind != AtomicRMWKind::addf &&
         kind != AtomicRMWKind::mulf;
}
