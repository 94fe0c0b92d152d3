//===- Pipelines.cpp - From td to each target -----------------------------===//

#include "TensorDialect/Pipelines/Pipelines.h"

#include "Pipelines/ForeignDialects.h"
#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "TensorDialect/Kernel/KernelOps.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::td;

void td::buildToBuffersPipeline(OpPassManager &pm) {
  pm.addPass(createConvertTDToLinalgPass(
      {/*reportValues=*/true, /*keepsKernelOps=*/true}));
  pm.addPass(createBufferizePass());
  pm.addPass(createInsertChecksPass());
}

void td::buildKernelRewritesPipeline(OpPassManager &pm, bool isForCpu) {
  pm.addPass(createUpdateInPlacePass({/*onlyScatters=*/true}));
  pm.addPass(createFuseRowsPass({/*unorderedStores=*/!isForCpu}));
  pm.addPass(createUpdateInPlacePass());
  pm.addPass(createJoinSortsPass());
  pm.addPass(createStageOperandsPass());
}

static void addScheduling(OpPassManager &pm, std::unique_ptr<Pass> schedule) {
  pm.addPass(std::move(schedule));
  pm.addPass(createCSEPass());
  pm.addPass(createCanonicalizerPass());
}

/// Expands the ops that LLVM has no counterpart of. A CPU has no `chip`.
static void addExpansions(OpPassManager &pm, const std::string &chip) {
  bool isForCpu = chip.empty();
  pm.addPass(createConvertComplexToStandardPass());
  pm.addPass(createExpandOpsPass());
  pm.addPass(createWidenFloatsPass({chip}));
  if (isForCpu)
    pm.addPass(createExpandMathPass());
  // Few CPUs compute in bf16, and those that convert to it flush denormals.
  arith::ArithExpandOpsPassOptions options;
  options.includeBf16 = isForCpu;
  pm.addPass(arith::createArithExpandOpsPass(options));
  pm.addPass(createLowerControlFlowPass());
}

void td::buildFromTosaPipeline(OpPassManager &pm) {
  pm.addPass(createConvertToTDPass());
  pm.addNestedPass<func::FuncOp>(createTosaToSCFPass());
  tosa::addTosaToLinalgPasses(pm, {}, {}, /*validationOptions=*/std::nullopt);
  pm.addPass(createTosaToArithPass({/*includeApplyRescale=*/true}));
  pm.addPass(createTosaToTensorPass());
  // Upstream's lowering reshapes and transposes too.
  pm.addPass(createConvertToTDPass());
  pm.addPass(createCSEPass());
}

void td::buildToGPUPipeline(OpPassManager &pm) {
  buildToBuffersPipeline(pm);
  buildKernelRewritesPipeline(pm, /*isForCpu=*/false);
  pm.addPass(createPlaceWaitsPass());
  addScheduling(pm, createConvertLinalgToGPUPass());
}

void td::buildToNVVMPipeline(OpPassManager &pm,
                             const NVVMPipelineOptions &options) {
  pm.addPass(createConfigurePass({options.chip, /*schedule=*/""}));
  buildToGPUPipeline(pm);
  addExpansions(pm, options.chip);
  pm.addPass(createLowerKernelsPass());
  pm.addPass(createSerializeKernelsPass({options.chip}));
  pm.addPass(createConvertHostToLLVMPass());
}

void td::buildToCPUPipeline(OpPassManager &pm) {
  buildToBuffersPipeline(pm);
  buildKernelRewritesPipeline(pm, /*isForCpu=*/true);
  addScheduling(pm, createConvertLinalgToCPUPass());
  addExpansions(pm, /*chip=*/"");
  pm.addPass(createConvertHostToLLVMPass());
}

void td::registerPassesAndPipelines() {
  registerTDTransformsPasses();
  registerTDConversionPasses();
  registerPass(createReportPass);
  PassPipelineRegistration<>(
      "td-from-tosa",
      "Raise TOSA's moves to td, and lower its other ops to linalg",
      buildFromTosaPipeline);
  PassPipelineRegistration<>("td-to-gpu",
                             "Lower td to gpu.func kernels and their host code",
                             buildToGPUPipeline);
  PassPipelineRegistration<NVVMPipelineOptions>(
      "td-to-nvvm", "Lower td to a gpu.binary that holds PTX, and host code",
      buildToNVVMPipeline);
  PassPipelineRegistration<>("td-to-cpu",
                             "Lower td to the LLVM dialect for the host",
                             buildToCPUPipeline);
}

void td::registerTDDialect(DialectRegistry &registry) {
  registry.insert<TDDialect, tdk::TDKDialect>();
  registerBufferizableOpInterfaceExternalModels(registry);
}

void td::registerDialects(DialectRegistry &registry) {
  registerTDDialect(registry);
  registerForeignDialects(registry);
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}
