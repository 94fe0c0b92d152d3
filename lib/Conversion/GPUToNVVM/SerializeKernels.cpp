//===- SerializeKernels.cpp - From NVVM to PTX ----------------------------===//

#include "TensorDialect/Conversion/CudaToolkit.h"
#include "TensorDialect/Conversion/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

namespace mlir::td {
#define GEN_PASS_DEF_SERIALIZEKERNELSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

static constexpr StringLiteral kTriple = "nvptx64-nvidia-cuda";
/// Older chips lack the warp-level instructions of the select schedule.
static constexpr unsigned kOldestChip = 70;

/// 90 for `sm_90a`; 0 if there is no number.
static unsigned getVersion(StringRef chip) {
  unsigned version = 0;
  return chip.consume_front("sm_") && !chip.consumeInteger(10, version)
             ? version
             : 0;
}

static bool isSupportedChip(StringRef chip) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTargetMC();
  llvm::Triple triple(kTriple);
  std::string error;
  std::unique_ptr<llvm::MCSubtargetInfo> info(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createMCSubtargetInfo(triple, "", ""));
  return info->isCPUStringValid(chip) && getVersion(chip) >= kOldestChip;
}

/// libdevice, if the kernels call it.
static FailureOr<ArrayAttr> getLibraries(gpu::GPUModuleOp module) {
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    if (!function.isExternal() || !function.getName().starts_with("__nv_"))
      continue;
    llvm::Expected<std::string> path = findLibdevice();
    if (!path)
      return function.emitError("a kernel needs libdevice for ")
             << function.getName() << ", but " << toString(path.takeError());
    return Builder(module).getStrArrayAttr(StringRef(*path));
  }
  return ArrayAttr();
}

/// A call would need a stack in local memory, and a jump table a load.
static void flattenControlFlow(llvm::Module &module) {
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("no-jump-tables", "true");
    if (function.getCallingConv() == llvm::CallingConv::PTX_Kernel)
      continue;
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
}

/// With no features, LLVM picks the oldest PTX version that has the chip.
/// Before 8.1, which chips after sm_90 have anyway, parameters end at 4 KiB.
static StringRef getFeatures(gpu::GPUModuleOp module, StringRef chip) {
  constexpr unsigned kMaxParameters = 4096 / 16;
  bool hasMany = llvm::any_of(
      module.getOps<LLVM::LLVMFuncOp>(), [](LLVM::LLVMFuncOp kernel) {
        return kernel.getNumArguments() > kMaxParameters;
      });
  return hasMany && getVersion(chip) <= 90 ? "+ptx81" : "";
}

namespace {
struct SerializeKernels : td::impl::SerializeKernelsPassBase<SerializeKernels> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  LogicalResult serialize(ModuleOp parent) {
    for (auto module : parent.getOps<gpu::GPUModuleOp>()) {
      FailureOr<ArrayAttr> libraries = getLibraries(module);
      if (failed(libraries))
        return failure();
      module.setTargetsAttr(Builder(module).getArrayAttr(
          NVVM::NVVMTargetAttr::get(&getContext(), /*optLevel=*/3, kTriple,
                                    chip, getFeatures(module, chip),
                                    /*flags=*/nullptr, *libraries)));
    }
    return gpu::transformGpuModulesToBinaries(
        parent, nullptr,
        gpu::TargetOptions({}, {}, {}, {}, gpu::CompilationTarget::Assembly, {},
                           {}, flattenControlFlow));
  }

  void runOnOperation() override {
    if (!isSupportedChip(chip)) {
      emitError(UnknownLoc::get(&getContext()))
          << "unknown chip '" << chip << "'; expected sm_" << kOldestChip
          << " or a later one that LLVM knows, such as sm_80 or sm_90";
      return signalPassFailure();
    }
    if (getOperation()
            .walk(
                [&](ModuleOp module) { return WalkResult(serialize(module)); })
            .wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
