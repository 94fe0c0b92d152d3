//===- Jit.cpp - From the LLVM dialect to machine code --------------------===//

#include "Execution/Jit.h"

#include "Execution/HostModule.h"
#include "TensorDialect/Execution/Artifacts.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Passes/PassBuilder.h"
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

static void optimize(llvm::Module &module, llvm::TargetMachine &machine,
                     llvm::OptimizationLevel level) {
  // The schedules emit vectors themselves, and the loop vectorizer's time is
  // exponential in the length of a chain of minima or maxima.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = tuning.LoopInterleaving = false;
  tuning.SLPVectorization = true;

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager cycles;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(cycles);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, cycles, modules);
  builder.buildPerModuleDefaultPipeline(level).run(module, modules);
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
  if (host->getTargetTriple().isX86()) {
    // LLVM may move a bf16 as an f32. With these it would narrow that by an
    // instruction that flushes denormals and quiets NaNs.
    host->addFeatures({"-avx512bf16", "-avxneconvert"});
    // LLVM 22 can store the wrong lanes when it merges two 256-bit stores of a
    // shuffle. The schedules' own 512-bit vectors stay whole.
    host->addFeatures({"+prefer-256-bit"});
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
  optimize(module, **machine,
           isHot ? llvm::OptimizationLevel::O3 : llvm::OptimizationLevel::O1);
  finishHostModule(module, **machine);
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
  prepareHostModule(*code, entry);
  llvm::Expected<std::string> object = compile(*code, isHot, cpuLevel);
  if (!object)
    return emitError(module.getLoc(), "cannot compile the host code: ")
           << toString(object.takeError());
  return *object;
}

static llvm::Expected<orc::ExecutorAddr>
link(StringRef object, std::shared_ptr<orc::LLJIT> &owner) {
  runtime::ForkBarrier barrier;
  initializeLLVM();
  auto jit =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();
  owner = {jit->release(), [](orc::LLJIT *unused) {
             runtime::ForkBarrier barrier;
             delete unused;
           }};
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
