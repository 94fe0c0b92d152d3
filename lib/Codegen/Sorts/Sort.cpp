//===- Sort.cpp - A sort, with what it computes at both ends --------------===//

#include "Codegen/Sorts/Sort.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;

/// Each has code of its own in every schedule.
static constexpr size_t kMaxConsumers = 4;

static Computation getSortSource(tdk::SortOp op, HostBuilder &host) {
  Payload body = Payload::whole(op.getOperation());
  LoopNest nest =
      LoopNest::getInOrder(op.getOperation(), body.getInputs(), host);
  body.setSteps(nest.getInnerSteps(), host);
  return {nest, body, op};
}

Sort::Sort(tdk::SortOp op, SmallVectorImpl<Operation *> &maps,
           HostBuilder &host)
    : op(op), key{getElementTypeOrSelf(op.getValues()), op.getDescending()},
      source(getSortSource(op, host)), values{host.getBuffer(op.getValues())},
      order{host.getBuffer(op.getOrder())}, rows(values.buffer.layout.sizes[0]),
      length(host.import(op.getLength())), skip(host.import(op.getSkip())),
      take(values.buffer.layout.sizes[1]) {
  llvm::erase_if(maps, [&](Operation *map) { return absorb(map, host); });
  auto isElsewhere = [&](Operation *user) {
    return user != op && llvm::none_of(consumers, [&](const Computation &map) {
             return map.op == user;
           });
  };
  auto isStored = [&](Value buffer) {
    Value root = getRootBuffer(buffer);
    return !root.getDefiningOp<memref::AllocOp>() ||
           llvm::any_of(getAccesses(root), isElsewhere);
  };
  values.isStored = isStored(op.getValues());
  order.isStored = isStored(op.getOrder());
}

bool Sort::absorb(Operation *op, HostBuilder &host) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || generic.getNumDpsInits() == 0 ||
      consumers.size() == kMaxConsumers)
    return false;
  Payload body = Payload::whole(op);
  LoopNest nest = LoopNest::get(op, body.getInputs(), host);
  Value ownValues = getRootBuffer(this->op.getValues()),
        ownOrder = getRootBuffer(this->op.getOrder());
  auto isResult = [&](Value buffer) {
    return llvm::is_contained({ownValues, ownOrder}, getRootBuffer(buffer));
  };
  bool readsValues = false, readsOrder = false;
  for (const Operand &input : nest.inputs) {
    if (!isValues(input) && !isOrder(input))
      continue;
    if (input.buffer.layout.offset != 0 ||
        !isProved(input.buffer.layout.isRowMajor()))
      return false;
    (isValues(input) ? readsValues : readsOrder) = true;
  }
  // What else it reads must be complete, and the sort may read its own inputs
  // again after the first result.
  SmallVector<Value> busy;
  for (Operation *member : tdk::getMembers(tdk::getLaunch(op)))
    if (member != this->op && member != op && LoopOp(member))
      busy.append(LoopOp(member).getWrites());
  auto meet = [](ArrayRef<Value> some, ArrayRef<Value> others) {
    return llvm::any_of(some, [&](Value a) {
      return llvm::any_of(others, [&](Value b) {
        return !areApart(getRootBuffer(a), getRootBuffer(b));
      });
    });
  };
  if (!(readsValues || readsOrder) || nest.numReductions != 0 ||
      nest.getCount() != rows * take || body.storesOrAdds() ||
      llvm::any_of(body.getLoadedBuffers(), isResult) ||
      llvm::any_of(LoopOp(op).getWrites(), isResult) ||
      meet(LoopOp(op).getReads(), busy) ||
      meet(LoopOp(op).getWrites(), LoopOp(this->op).getReads()))
    return false;
  values.isConsumed |= readsValues;
  order.isConsumed |= readsOrder;
  body.setSteps(nest.getInnerSteps(), host);
  consumers.push_back({nest, body, op});
  return true;
}

Val Sort::load(KernelBuilder &kernel, Val row, Val position) const {
  const LoopNest &nest = source.nest;
  Vals at = nest.extents == Exprs{rows, length}
                ? Vals{row, position}
                : kernel.delinearize(row * kernel.get(length) + position,
                                     nest.extents);
  return source.body.emit(kernel, nest.load(kernel, at))[0];
}

Val Sort::getValue(KernelBuilder &kernel, Val sorted, Val row,
                   Val position) const {
  if (!key.hasSharedKeys() || !values.isNeeded())
    return key.decode(sorted);
  return kernel.choose(
      key.isShared(sorted), [&] { return load(kernel, row, position); },
      [&] { return key.decode(sorted); });
}

void Sort::store(KernelBuilder &kernel, Val place, Val value,
                 Val position) const {
  if (values.isStored)
    (kernel.getPointer(values.buffer) + place * getBytes()).store(value);
  if (order.isStored)
    (kernel.getPointer(order.buffer) + place * 8).store(position);
  for (const Computation &map : consumers) {
    Vals at = kernel.delinearize(place, map.nest.extents), inputs;
    for (const Operand &input : map.nest.inputs)
      inputs.push_back(isValues(input) ? value
                       : isOrder(input)
                           ? position
                           : input.load(kernel, input.getOffset(kernel, at)));
    for (auto [output, raw] :
         llvm::zip_equal(map.nest.outputs, map.body.emit(kernel, inputs)))
      output.store(kernel, output.getOffset(kernel, at), raw);
  }
}
