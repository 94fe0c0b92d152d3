//===- Binding.cpp - The context argument, early exits and entry points ---===//

#include "Conversion/HostToLLVM/HostToLLVM.h"

#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"

using namespace mlir;
using namespace mlir::td;
using LLVM::LLVMFuncOp;

static void addContextParameter(LLVMFuncOp function) {
  auto pointer = LLVM::LLVMPointerType::get(function.getContext());
  LLVM::LLVMFunctionType type = function.getFunctionType();
  SmallVector<Type> parameters = {pointer};
  llvm::append_range(parameters, type.getParams());
  function.setFunctionType(type.clone(parameters, type.getReturnType()));
  function.removeArgAttrsAttr();
  if (!function.isExternal())
    function.front().insertArgument(0U, pointer, function.getLoc());
}

/// Nobody reads the results of a call that has failed.
static Block *createExit(LLVMFuncOp function) {
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  Block *exit = b.createBlock(&function.getBody(), function.getBody().end());
  Type type = function.getFunctionType().getReturnType();
  LLVM::ReturnOp::create(b, isa<LLVM::LLVMVoidType>(type)
                                ? Value()
                                : LLVM::PoisonOp::create(b, type));
  return exit;
}

/// Ends `block`: it leads to `exit` if the call has failed or is interrupted.
static void leaveOnFailure(Block *block, Location loc, Block *exit, Block *rest,
                           HostSymbols &symbols) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(loc, block);
  Value context = block->getParent()->getArgument(0);
  Value status = callRuntime(
      b, symbols.table, Export::HasFailed,
      {context, symbols.getString(b, describeLocation(loc))}, b.getI32Type());
  Value hasFailed =
      LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, status,
                           LLVM::ZeroOp::create(b, b.getI32Type()));
  LLVM::CondBrOp::create(b, hasFailed, exit, rest);
}

/// Each cycle has a branch to a block that is no later in the function.
static SetVector<Block *> findLoopHeads(LLVMFuncOp function) {
  DenseSet<Block *> seen;
  SetVector<Block *> heads;
  for (Block &block : function) {
    seen.insert(&block);
    for (Block *next : block.getSuccessors())
      if (seen.contains(next))
        heads.insert(next);
  }
  return heads;
}

/// A loop that never calls the runtime must still hear of an interrupt.
static void pollInLoop(Block *head, Block *exit, HostSymbols &symbols) {
  constexpr int64_t kTurnsPerPoll = 1 << 12;
  Block *rest = head->splitBlock(head->begin());
  auto b = ImplicitLocOpBuilder::atBlockEnd(rest->front().getLoc(), head);
  auto number = [&](int64_t value) -> Value {
    return LLVM::ConstantOp::create(b, b.getI32Type(), value);
  };
  Value counter = allocateOnStack(b, /*bytes=*/4, /*alignment=*/4);
  b.setInsertionPointAfterValue(counter);
  LLVM::StoreOp::create(b, number(0), counter);

  Block *poll = b.createBlock(rest);
  leaveOnFailure(poll, b.getLoc(), exit, rest, symbols);
  b.setInsertionPointToEnd(head);
  Value turns = LLVM::AddOp::create(
      b, LLVM::LoadOp::create(b, b.getI32Type(), counter), number(1));
  LLVM::StoreOp::create(b, turns, counter);
  Value isDue = LLVM::ICmpOp::create(
      b, LLVM::ICmpPredicate::eq,
      LLVM::AndOp::create(b, turns, number(kTurnsPerPoll - 1)), number(0));
  LLVM::CondBrOp::create(b, isDue, poll, rest);
}

static void bindCalls(LLVMFuncOp function, const DenseSet<Operation *> &bound,
                      HostSymbols &symbols) {
  SmallVector<LLVM::CallOp> calls;
  function.walk([&](LLVM::CallOp call) {
    if (call.getCallee() &&
        bound.contains(symbols.table.lookup(*call.getCallee())))
      calls.push_back(call);
  });
  Block *exit = nullptr;
  auto getExit = [&] { return exit ? exit : exit = createExit(function); };
  for (Block *head : findLoopHeads(function))
    pollInLoop(head, getExit(), symbols);
  // From the last, so that each split moves few ops.
  for (LLVM::CallOp call : llvm::reverse(calls)) {
    call.getCalleeOperandsMutable().slice(0, 0).assign(function.getArgument(0));
    if (!runtime::mayFail(*call.getCallee()))
      continue;
    Block *block = call->getBlock();
    leaveOnFailure(block, call.getLoc(), getExit(),
                   block->splitBlock(call->getNextNode()), symbols);
  }
}

static void addEntryPoint(const HostFunction &source, HostSymbols &symbols,
                          const LLVMTypeConverter &converter) {
  auto callee = symbols.table.lookup<LLVMFuncOp>(source.name);
  ImplicitLocOpBuilder b(callee.getLoc(), callee.getContext());
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  auto entry = LLVMFuncOp::create(
      b, "td_entry_" + source.name.str(),
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  {pointer, pointer, pointer}));
  symbols.table.insert(entry);
  entry->setAttr(abi::kName, source.name);
  entry->setAttr(abi::kType, TypeAttr::get(source.type));
  entry->setAttr(abi::kOrders, source.orders);
  entry->setAttr(abi::kTrueSizes, source.trueSizes);
  entry->setAttr(abi::kDataDependent, source.isDataDependent);
  if (llvm::is_contained(source.isUpdated.asArrayRef(), true))
    entry->setAttr(kUpdated, source.isUpdated);
  b.setInsertionPointToStart(entry.addEntryBlock(b));
  auto getSlot = [&](unsigned list, size_t index) -> Value {
    return LLVM::LoadOp::create(
        b, pointer,
        LLVM::GEPOp::create(b, pointer, pointer, entry.getArgument(list),
                            LLVM::GEPArg(static_cast<int32_t>(index))));
  };

  SmallVector<Value> arguments = {entry.getArgument(0)};
  for (auto [index, type] : llvm::enumerate(source.type.getInputs())) {
    Value value =
        LLVM::LoadOp::create(b, converter.convertType(type), getSlot(1, index));
    if (auto memref = dyn_cast<MemRefType>(type))
      MemRefDescriptor::unpack(b, b.getLoc(), value, memref, arguments);
    else if (isa<UnrankedMemRefType>(type))
      UnrankedMemRefDescriptor::unpack(b, b.getLoc(), value, arguments);
    else
      arguments.push_back(value);
  }
  auto call = LLVM::CallOp::create(b, callee, arguments);
  for (unsigned index : llvm::seq(source.type.getNumResults())) {
    Value value = call.getResult();
    if (source.type.getNumResults() > 1)
      value = LLVM::ExtractValueOp::create(b, value, index);
    LLVM::StoreOp::create(b, value, getSlot(2, index));
  }
  LLVM::ReturnOp::create(b, ValueRange());
}

void td::bindToRuntime(ArrayRef<HostFunction> functions, HostSymbols &symbols,
                       const LLVMTypeConverter &converter) {
  DenseSet<Operation *> bound;
  for (auto function :
       cast<ModuleOp>(symbols.table.getOp()).getOps<LLVMFuncOp>())
    if (function.isExternal() &&
        llvm::is_contained(runtime::kExportNames,
                           std::string_view(function.getName())))
      bound.insert(function);
  for (const HostFunction &function : functions)
    bound.insert(symbols.table.lookup(function.name));
  for (Operation *function : bound)
    addContextParameter(cast<LLVMFuncOp>(function));

  for (const HostFunction &function : functions) {
    bindCalls(symbols.table.lookup<LLVMFuncOp>(function.name), bound, symbols);
    if (function.isPublic)
      addEntryPoint(function, symbols, converter);
  }
}
