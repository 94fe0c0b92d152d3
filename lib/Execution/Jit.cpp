//===- Jit.cpp - From the LLVM dialect to machine code --------------------===//

#include "Execution/Jit.h"

#include "TensorDialect/Execution/Artifacts.h"
#include "TensorDialect/Runtime/Call.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace mlir::td;
namespace orc = llvm::orc;

static void initializeLLVM() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
}

/// LLVM takes minutes on host code with thousands of sizes and checks, which
/// runs once for each call. Tasks never call the runtime.
static void spareLongHostCode(llvm::Module &module) {
  constexpr unsigned kMaxOptimizedInstructions = 5000;
  llvm::DenseSet<llvm::Function *> callers;
  if (llvm::Function *check = module.getFunction(runtime::kExportNames.front()))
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

static llvm::Expected<std::string> compile(llvm::Module &module, bool isHot,
                                           std::optional<int64_t> cpuLevel) {
  initializeLLVM();
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  if (cpuLevel) {
    host->setFeatures("");
    host->setCPU(*cpuLevel == 0   ? "generic"
                 : *cpuLevel == 1 ? "x86-64"
                                  : "x86-64-v" + std::to_string(*cpuLevel));
  }
  host->setRelocationModel(llvm::Reloc::PIC_)
      .setCodeModel(llvm::CodeModel::Small);
  // A fused multiply-add would round otherwise than the program says.
  host->getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();
  module.setDataLayout((*machine)->createDataLayout());
  module.setTargetTriple((*machine)->getTargetTriple());
  if (llvm::Error error =
          makeOptimizingTransformer(isHot ? 3 : 1, 0, machine->get())(&module))
    return error;
  // After the optimizer, which sees no use of it.
  defineNarrowing(module);
  auto object = orc::SimpleCompiler(**machine)(module);
  if (!object)
    return object.takeError();
  return (*object)->getBuffer().str();
}

FailureOr<std::string> td::compileForHost(ModuleOp module, StringRef entry,
                                          bool isHot,
                                          std::optional<int64_t> cpuLevel) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code = translateModuleToLLVMIR(module, context);
  if (!code)
    return failure();
  spareLongHostCode(*code);
  defineRuntimeCalls(*code);
  hideSymbols(*code, entry);
  llvm::Expected<std::string> object = compile(*code, isHot, cpuLevel);
  if (!object)
    return emitError(module.getLoc(), "cannot compile the host code: ")
           << toString(object.takeError());
  return *object;
}

static llvm::Expected<orc::ExecutorAddr>
link(StringRef object, std::shared_ptr<orc::LLJIT> &owner) {
  initializeLLVM();
  auto jit =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();
  owner = std::move(*jit);
  // A process such as Python need not have these among its global symbols.
  for (const char *name : {"libm.so.6", "libgcc_s.so.1"}) {
    if (auto library =
            orc::DynamicLibrarySearchGenerator::Load(name, /*GlobalPrefix=*/0))
      owner->getMainJITDylib().addGenerator(std::move(*library));
    else
      llvm::consumeError(library.takeError());
  }
  if (llvm::Error error =
          owner->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)))
    return error;

  // The lookup only says that linking failed. The session is told why.
  auto cause = std::make_shared<std::string>();
  owner->getExecutionSession().setErrorReporter(
      [cause](llvm::Error error) { *cause = toString(std::move(error)); });
  auto entry = owner->lookup(kEntrySymbol);
  if (entry || cause->empty())
    return entry;
  llvm::consumeError(entry.takeError());
  return llvm::createStringError(*cause);
}

runtime::Status td::loadFunction(const runtime::Artifact &artifact,
                                 runtime::Device &device,
                                 std::shared_ptr<runtime::Function> &function) {
  std::shared_ptr<orc::LLJIT> owner;
  llvm::Expected<orc::ExecutorAddr> entry = link(artifact.object, owner);
  if (!entry)
    return runtime::Status::error("cannot compile the host code: " +
                                  toString(entry.takeError()));
  return runtime::Function::load(artifact,
                                 entry->toPtr<runtime::Function::Entry>(),
                                 owner, device, function);
}
