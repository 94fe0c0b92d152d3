//===- Task.cpp - A function that the thread pool runs --------------------===//

#include "Conversion/LinalgToCPU/Task.h"

#include "Conversion/RuntimeCalls.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

/// Each parameter has a slot that fits the widest element.
static constexpr int64_t kSlotBytes = 16;
/// Less work than this is not worth waking a thread for.
static constexpr int64_t kGrainBytes = int64_t{128} << 10;

Task::Task(Host &host, SymbolTableCollection &symbols, StringRef name)
    : Kernel(host, /*addressSpace=*/0),
      table(symbols.getSymbolTable(SymbolTable::getNearestSymbolTable(
          host.getInsertionBlock()->getParentOp()))) {
  auto type = LLVM::LLVMFunctionType::get(
      getType<LLVM::LLVMVoidType>(),
      {getType<LLVM::LLVMPointerType>(), getI64Type(), getI64Type()});
  function =
      LLVM::LLVMFuncOp::create(*this, name, type, LLVM::Linkage::Internal);
  table.insert(function);
  Block *entry = function.addEntryBlock(*this);
  begin = wrap(entry->getArgument(1));
  end = wrap(entry->getArgument(2));
  setInsertionPointToStart(entry);
  setInsertionPoint(LLVM::ReturnOp::create(*this, ValueRange()));
}

Ptr Task::allocateScratch(int64_t bytes) {
  return {*this, allocateOnStack(*this, bytes, kVectorBytes)};
}

Value Task::addParameter(Value hostValue) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&function.front());
  Ptr slot =
      Ptr(*this, function.getArgument(0)) + kSlotBytes * std::ssize(hostValues);
  hostValues.push_back(hostValue);
  return slot.load(hostValue.getType());
}

void Task::run(Expr items, Expr itemBytes) {
  Ptr slots(host, allocateOnStack(host, kSlotBytes * std::ssize(hostValues),
                                  kSlotBytes));
  for (auto [index, value] : llvm::enumerate(hostValues))
    (slots + kSlotBytes * static_cast<int64_t>(index)).store(value);
  Value address = LLVM::AddressOfOp::create(host, function);
  Int count = host.get(items);
  Int grain = host.get(divideUp(kGrainBytes, maximum(itemBytes, Expr(1))));
  callRuntime(host, table, "tdrt_parallel_for", {address, slots, count, grain});
}
