//===- HostModule.cpp - Rewrites of the host's LLVM module ----------------===//

#include "Execution/HostModule.h"

#include "Execution/Jit.h"
#include "TensorDialect/Runtime/Call.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace mlir;
using namespace mlir::td;

/// The function hands its results to `entry` in one structure, on which LLVM's
/// time is cubic. Inlined, each result gets a value of its own.
static void separateResults(llvm::Function &entry) {
  auto isCallee = [](llvm::Instruction &op) {
    return isa<llvm::CallInst>(op) && op.getType()->isStructTy() &&
           cast<llvm::CallInst>(op).getCalledFunction()->hasOneUse();
  };
  auto call = llvm::find_if(llvm::instructions(entry), isCallee);
  if (call == llvm::inst_end(entry))
    return;
  SmallVector<llvm::User *> users(call->users());
  llvm::Function *callee = cast<llvm::CallInst>(*call).getCalledFunction();
  llvm::InlineFunctionInfo info;
  if (!llvm::InlineFunction(cast<llvm::CallInst>(*call), info).isSuccess())
    return;
  callee->eraseFromParent();

  for (llvm::User *user : users) {
    auto *part = dyn_cast<llvm::ExtractValueInst>(user);
    if (!part)
      continue;
    auto find = [&](llvm::Value *whole, llvm::Instruction *place) {
      llvm::Value *found = llvm::FindInsertedValue(whole, part->getIndices());
      return found ? found
                   : llvm::IRBuilder<>(place).CreateExtractValue(
                         whole, part->getIndices());
    };
    llvm::Value *whole = part->getAggregateOperand();
    if (auto *merged = dyn_cast<llvm::PHINode>(whole)) {
      llvm::PHINode *own = llvm::IRBuilder<>(merged).CreatePHI(
          part->getType(), merged->getNumOperands());
      for (auto [value, block] :
           llvm::zip_equal(merged->incoming_values(), merged->blocks()))
        own->addIncoming(find(value, block->getTerminator()), block);
      part->replaceAllUsesWith(own);
    } else {
      part->replaceAllUsesWith(find(whole, part));
    }
    part->eraseFromParent();
    llvm::RecursivelyDeleteTriviallyDeadInstructions(whole);
  }
}

/// LLVM takes minutes on host code with thousands of sizes and checks, which
/// runs once for each call. Tasks never call the runtime.
static void spareLongHostCode(llvm::Module &module) {
  constexpr unsigned kMaxOptimizedInstructions = 5000;
  llvm::DenseSet<llvm::Function *> callers;
  if (llvm::Function *check =
          module.getFunction(runtime::getSymbol(runtime::Export::HasFailed)))
    for (llvm::User *user : check->users())
      if (auto *call = dyn_cast<llvm::CallInst>(user))
        callers.insert(call->getFunction());
  for (llvm::Function *function : callers) {
    if (function->getInstructionCount() <= kMaxOptimizedInstructions)
      continue;
    function->addFnAttr(llvm::Attribute::OptimizeNone);
    function->addFnAttr(llvm::Attribute::NoInline);
  }
}

/// The code finds the runtime through its first argument, and so links to
/// nothing of it.
static void defineRuntimeCalls(llvm::Module &module) {
  for (auto [index, name] : llvm::enumerate(runtime::kExportNames)) {
    llvm::Function *function = module.getFunction(name);
    if (!function || !function->isDeclaration() || function->arg_empty())
      continue;
    llvm::IRBuilder<> b(
        llvm::BasicBlock::Create(module.getContext(), "", function));
    llvm::Value *table = b.CreateLoad(b.getPtrTy(), function->getArg(0));
    llvm::Value *target = b.CreateLoad(
        b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), table, index));
    SmallVector<llvm::Value *> arguments(
        llvm::make_pointer_range(function->args()));
    llvm::Value *result =
        b.CreateCall(function->getFunctionType(), target, arguments);
    b.CreateRet(result->getType()->isVoidTy() ? nullptr : result);
  }
}

/// The user's names must not stand in for `memcpy` and its like, which LLVM
/// calls by name.
static void hideSymbols(llvm::Module &module, StringRef entry) {
  llvm::Function *kept = module.getFunction(entry);
  for (llvm::GlobalValue &value : module.global_values()) {
    if (value.isDeclaration() || &value == kept)
      continue;
    value.setName("td.local." + value.getName().str());
    value.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  kept->setName(kEntrySymbol);
  kept->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

/// LLVM may move a bf16 as an f32, and then calls a function to narrow it
/// again, which only the newest system libraries have. It rounds to the nearest
/// even value, and keeps the bits of a NaN that was only widened.
static void defineNarrowing(llvm::Module &module) {
  llvm::IRBuilder<> b(module.getContext());
  auto *function = llvm::Function::Create(
      llvm::FunctionType::get(b.getBFloatTy(), b.getFloatTy(),
                              /*isVarArg=*/false),
      llvm::GlobalValue::InternalLinkage, "__truncsfbf2", module);
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", function));
  llvm::Value *bits = b.CreateBitCast(function->getArg(0), b.getInt32Ty());
  llvm::Value *isOdd = b.CreateAnd(b.CreateLShr(bits, 16), 1);
  llvm::Value *rounded =
      b.CreateAdd(b.CreateAdd(bits, isOdd), b.getInt32(0x7fff));
  llvm::Value *quiet = b.CreateSelect(b.CreateIsNull(b.CreateAnd(bits, 0xffff)),
                                      bits, b.CreateOr(bits, 0x400000));
  llvm::Value *isNan =
      b.CreateFCmpUNO(function->getArg(0), function->getArg(0));
  llvm::Value *half = b.CreateLShr(b.CreateSelect(isNan, quiet, rounded), 16);
  b.CreateRet(
      b.CreateBitCast(b.CreateTrunc(half, b.getInt16Ty()), b.getBFloatTy()));
}

/// Where the machine cannot mask an access, LLVM branches on each lane, which
/// is slow to compile and to run. The schedules mask only one run of lanes, so
/// that is copied through the stack.
static void replaceMaskedAccesses(llvm::Function &function,
                                  const llvm::TargetTransformInfo &target) {
  constexpr unsigned kFewLanes = 4;
  const llvm::Align kLine(64);
  llvm::DenseMap<llvm::Type *, llvm::AllocaInst *> rooms;
  for (llvm::Instruction &op :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *access = dyn_cast<llvm::IntrinsicInst>(&op);
    bool loads =
        access && access->getIntrinsicID() == llvm::Intrinsic::masked_load;
    if (!loads &&
        !(access && access->getIntrinsicID() == llvm::Intrinsic::masked_store))
      continue;
    llvm::Value *values = access->getArgOperand(loads ? 2 : 0);
    llvm::Value *place = access->getArgOperand(loads ? 0 : 1);
    auto *type = cast<llvm::FixedVectorType>(values->getType());
    if (type->getNumElements() <= kFewLanes || type->getNumElements() > 64 ||
        (loads ? target.isLegalMaskedLoad(type, llvm::Align(1), 0)
               : target.isLegalMaskedStore(type, llvm::Align(1), 0)))
      continue;
    llvm::AllocaInst *&room = rooms[type];
    if (!room) {
      room = llvm::IRBuilder<>(&function.front().front()).CreateAlloca(type);
      room->setAlignment(kLine);
    }

    llvm::IRBuilder<> b(access);
    llvm::Value *mask = b.CreateBitCast(access->getArgOperand(loads ? 1 : 2),
                                        b.getIntNTy(type->getNumElements()));
    mask = b.CreateZExt(mask, b.getInt64Ty());
    llvm::Value *bytes = b.getInt64(type->getScalarSizeInBits() / 8);
    llvm::Value *skipped = b.CreateMul(
        b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, mask, b.getFalse()),
        bytes);
    llvm::Value *length = b.CreateMul(
        b.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, mask), bytes);
    llvm::Value *outer = b.CreatePtrAdd(place, skipped),
                *inner = b.CreatePtrAdd(room, skipped);
    b.CreateAlignedStore(values, room, kLine);
    b.CreateMemCpy(loads ? inner : outer, llvm::Align(1), loads ? outer : inner,
                   llvm::Align(1), length);
    if (loads)
      access->replaceAllUsesWith(b.CreateAlignedLoad(type, room, kLine));
    access->eraseFromParent();
  }
}

/// LLVM turns `pow(8, x)` into `exp2(3 * x)`, whose product is rounded. Its
/// rewrites for a constant exponent are exact.
static void keepPowers(llvm::Module &module) {
  for (llvm::Function &function : module)
    if (function.getIntrinsicID() == llvm::Intrinsic::pow)
      for (llvm::User *user : function.users())
        if (!isa<llvm::Constant>(user->getOperand(1)))
          cast<llvm::CallInst>(user)->addFnAttr(llvm::Attribute::NoBuiltin);
}

void td::prepareHostModule(llvm::Module &module, StringRef entry) {
  keepPowers(module);
  separateResults(*module.getFunction(entry));
  spareLongHostCode(module);
  defineRuntimeCalls(module);
  hideSymbols(module, entry);
}

void td::finishHostModule(llvm::Module &module,
                          const llvm::TargetMachine &machine) {
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      replaceMaskedAccesses(function, machine.getTargetTransformInfo(function));
  defineNarrowing(module);
}
