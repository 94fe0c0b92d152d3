//===- TaskBuilder.cpp - A function that the thread pool runs -------------===//

#include "Codegen/CPU/Builder/TaskBuilder.h"

#include "Codegen/Builder/RuntimeCalls.h"
#include "Codegen/Loops/Payload.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// Each parameter has a slot that fits the widest element.
static constexpr int64_t kSlotBytes = 16;

void CpuHostBuilder::emitChosen(Operation *op,
                                SmallVector<Candidate, 0> candidates) {
  setLoc(op->getLoc());
  std::function<void(ArrayRef<Candidate>)> emitFirst =
      [&](ArrayRef<Candidate> rest) {
        if (rest.size() == 1)
          return rest.front().emit();
        when(test(rest.front().applies()), rest.front().emit,
             [&] { emitFirst(rest.drop_front()); });
      };
  emitFirst(chooseSchedules(op->getLoc(), std::move(candidates)));
}

TaskBuilder::TaskBuilder(CpuHostBuilder &host, StringRef name, bool takesChunk)
    : KernelBuilder(host, /*addressSpace=*/0), target(host.target) {
  SmallVector<Type> parameters = {getType<LLVM::LLVMPointerType>(),
                                  getI64Type(), getI64Type()};
  if (takesChunk)
    parameters.push_back(parameters.front());
  auto type =
      LLVM::LLVMFunctionType::get(getType<LLVM::LLVMVoidType>(), parameters);
  function =
      LLVM::LLVMFuncOp::create(*this, name, type, LLVM::Linkage::Internal);
  host.getSymbolTable().insert(function);
  Block *entry = function.addEntryBlock(*this);
  begin = wrap(entry->getArgument(1));
  end = wrap(entry->getArgument(2));
  if (takesChunk)
    chunk = {*this, entry->getArgument(3)};
  setInsertionPointToStart(entry);
  setInsertionPoint(LLVM::ReturnOp::create(*this, ValueRange()));
}

Ptr TaskBuilder::allocateScratch(int64_t bytes) {
  // A branch that is still being built is in no function yet.
  InsertionGuard guard(*this);
  setInsertionPointToStart(&function.front());
  return {*this, allocateOnStack(*this, bytes, kVectorBytes)};
}

Value TaskBuilder::addParameter(Value hostValue) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&function.front());
  Ptr slot =
      Ptr(*this, function.getArgument(0)) + kSlotBytes * std::ssize(hostValues);
  hostValues.push_back(hostValue);
  return slot.load(hostValue.getType());
}

std::pair<Ptr, Ptr> TaskBuilder::finish() {
  Ptr slots(host, allocateOnStack(host, kSlotBytes * std::ssize(hostValues),
                                  kSlotBytes));
  for (auto [index, value] : llvm::enumerate(hostValues))
    (slots + kSlotBytes * static_cast<int64_t>(index)).store(value);
  auto [known, isNew] =
      static_cast<CpuHostBuilder &>(host).tasks.insert(function);
  if (!isNew)
    host.getSymbolTable().erase(function);
  function = cast<LLVM::LLVMFuncOp>(*known);
  return {{host, LLVM::AddressOfOp::create(host, function)}, slots};
}

void TaskBuilder::run(Expr items, Expr itemBytes) {
  auto [address, slots] = finish();
  Val count = host.get(items);
  if (auto &defer = static_cast<CpuHostBuilder &>(host).defer)
    return defer(address, slots, count, canFail());
  Val grain =
      host.get(divideUp(target.getGrainBytes(), maximum(itemBytes, Expr(1))));
  host.call(Export::ParallelFor, {address, slots, count, grain});
  if (canFail())
    host.call(Export::CheckFaults, {});
}

static void storeLanes(TaskBuilder &task, Ptr first, Val values, Value mask) {
  if (mask)
    LLVM::MaskedStoreOp::create(task, Value(values), Value(first), mask, 1);
  else
    first.store(values, 1);
}

void TaskBuilder::storeConsecutive(Ptr first, Val values, const Buffer &buffer,
                                   Value mask) {
  if (mask || bypassesCache == 0 ||
      values.getLanes() * buffer.elementBytes % kVectorBytes != 0)
    return storeLanes(*this, first, values, mask);
  when(
      test(bypassesCache) & ((first.getAddress() & (kVectorBytes - 1)) < 1),
      [&] { first.store(values, kVectorBytes, /*bypassCache=*/true); },
      [&] { first.store(values, 1); });
}

/// The schedules give each place to one thread.
void TaskBuilder::accumulate(arith::AtomicRMWKind kind, Ptr place, Value value,
                             Value mask) {
  Type element = getElementTypeOrSelf(value);
  Value old = fromRaw(
      *this, place.loadMasked(toRaw(*this, value).getType(), 1, mask), element);
  Value sum = arith::getReductionOp(kind, *this, getLoc(), old, value);
  storeLanes(*this, place, toRaw(*this, sum), mask);
}

Vals TaskBuilder::mapLanes(ArrayRef<Val> vectors, int64_t lanes,
                           function_ref<Vals(Vals)> body) {
  using List = std::pair<Ptr, int64_t>;
  auto allocate = [&](Val like) -> List {
    return {allocateScratch(lanes * like.getBits() / 8), like.getBits() / 8};
  };
  SmallVector<List> inputs, outputs;
  for (Val all : vectors)
    inputs.emplace_back(allocate(all)).first.store(all, 1);
  loop(i64(0), i64(lanes), 1, [&](Val index) {
    Vals scalars;
    for (auto [list, bytes] : inputs)
      scalars.push_back(
          (list + index * bytes).load(getIntegerType(8 * bytes), 1));
    for (Val result : body(scalars)) {
      auto [list, bytes] = outputs.emplace_back(allocate(result));
      (list + index * bytes).store(result, 1);
    }
  });
  return llvm::map_to_vector(outputs, [&](List list) {
    return list.first.load(getLanesType(lanes, list.second), 1);
  });
}

bool TaskBuilder::hasShortStride(const Operand &input) {
  constexpr int64_t kMaxShuffledStride = 8;
  int64_t stride = input.getInnerStride().getConstant().value_or(0);
  return input.isMemory && stride >= 2 && stride <= kMaxShuffledStride;
}

Val TaskBuilder::loadStrided(const Operand &input, Val offset, int64_t lanes) {
  if (lanes % 2 != 0 || !hasShortStride(input))
    return choose(
        test(input.isConsecutive()),
        [&] { return input.loadLanes(*this, offset, lanes, 1); },
        [&] { return input.gather(*this, offset, lanes); });
  // The second load ends with the last element, and overlaps the first.
  int64_t stride = input.getInnerStride().getStatic();
  int64_t half = lanes * stride / 2, second = half - (stride - 1);
  Type type = getLanesType(half, input.getBytes());
  Ptr first = input.getPointer(*this, offset);
  SmallVector<int64_t> picks;
  for (int64_t place = 0; place < 2 * half; place += stride)
    picks.push_back(place < half ? place : place - second + half);
  return shuffle(first.load(type, 1),
                 (first + second * input.getBytes()).load(type, 1), picks);
}

void TaskBuilder::storeStrided(const Operand &output, Val offset, Val values) {
  when(
      test(isEqual(output.getInnerStride(), 1)),
      [&] { output.getPointer(*this, offset).store(values, 1); },
      [&] {
        for (int64_t index : llvm::seq(values.getLanes()))
          output.store(*this, output.advance(*this, offset, i64(index)),
                       lane(values, index));
      });
}

Val TaskBuilder::firstLanes(int64_t lanes, Val count) {
  return iota(lanes).to(8) < splat(count.min(lanes).to(8), lanes);
}

void TaskBuilder::callRoutine(int64_t offset, ArrayRef<Value> arguments) {
  if (!routines)
    routines = host.wrap(host.call(Export::Routines, {}, getI64Type()));
  SmallVector<Value> operands = {
      toPointer((toPointer(capture(*routines)) + offset).load(getI64Type()))};
  operands.append(arguments.begin(), arguments.end());
  auto type = LLVM::LLVMFunctionType::get(
      getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(ValueRange(arguments).getTypes()));
  LLVM::CallOp::create(*this, type, operands);
}

Vals TaskBuilder::forEachRun(ArrayRef<Expr> extents, Val first, Val last,
                             Vals carried,
                             function_ref<Vals(Vals, Val, Val, Vals)> body) {
  carried.push_back(first);
  carried = loopWhile(
      carried, [&](Vals state) { return state.back() < last; },
      [&](Vals state) {
        Val position = state.pop_back_val();
        Vals at = delinearize(position, extents);
        Val next = (position + get(extents.back()) - at.back()).min(last);
        state = body(at, position, next, state);
        state.push_back(next);
        return state;
      });
  carried.pop_back();
  return carried;
}
