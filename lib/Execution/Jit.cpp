//===- Jit.cpp - From the LLVM dialect to machine code --------------------===//

#include "Execution/Jit.h"

#include "TensorDialect/Runtime/Call.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace mlir::td;
namespace orc = llvm::orc;

static constexpr StringLiteral kEntry = "td.entry";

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
  kept->setName(kEntry);
}

static llvm::Expected<JitCode> compile(orc::ThreadSafeModule source,
                                       bool isHot) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  // A fused multiply-add would round otherwise than the program says.
  host->getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();
  llvm::Module &module = *source.getModuleUnlocked();
  module.setDataLayout((*machine)->createDataLayout());
  module.setTargetTriple((*machine)->getTargetTriple());
  if (llvm::Error error =
          makeOptimizingTransformer(isHot ? 3 : 1, 0, machine->get())(&module))
    return error;

  auto jit = orc::LLJITBuilder().setJITTargetMachineBuilder(*host).create();
  if (!jit)
    return jit.takeError();
  orc::SymbolMap symbols;
  for (const runtime::Export &function : runtime::getExports())
    symbols[(*jit)->mangleAndIntern(function.name)] = {
        orc::ExecutorAddr::fromPtr(function.address),
        llvm::JITSymbolFlags::Exported};
  if (llvm::Error error = llvm::joinErrors(
          (*jit)->getMainJITDylib().define(orc::absoluteSymbols(symbols)),
          (*jit)->addIRModule(std::move(source))))
    return error;

  // The lookup only says that linking failed. The session is told why.
  auto cause = std::make_shared<std::string>();
  (*jit)->getExecutionSession().setErrorReporter(
      [cause](llvm::Error error) { *cause = toString(std::move(error)); });
  auto entry = (*jit)->lookup(kEntry);
  if (!entry) {
    std::string effect = toString(entry.takeError());
    return llvm::createStringError(cause->empty() ? effect : *cause);
  }
  return JitCode{std::move(*jit), *entry};
}

FailureOr<JitCode> td::compileForHost(ModuleOp module, StringRef entry,
                                      bool isHot) {
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(module, *context);
  if (!code)
    return failure();
  hideSymbols(*code, entry);
  llvm::Expected<JitCode> compiled =
      compile({std::move(code), std::move(context)}, isHot);
  if (!compiled)
    return emitError(module.getLoc(), "cannot compile the host code: ")
           << toString(compiled.takeError());
  return std::move(*compiled);
}
