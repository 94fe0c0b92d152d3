//===- Compiler.cpp - Running the pipelines on a module -------------------===//

#include "TensorDialect/Execution/Compiler.h"

#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::td;

static bool hasOpOf(ModuleOp module, StringRef dialect) {
  auto check = [&](Operation *op) {
    return WalkResult(failure(op->getName().getDialectNamespace() == dialect));
  };
  return module.walk(check).wasInterrupted();
}

static LogicalResult addPreparation(PassManager &pm, ModuleOp module,
                                    const CompileOptions &options) {
  // The transform interpreter leaves its script in the module.
  module.walk<WalkOrder::PreOrder>([](Operation *op) {
    if (op->getName().getStringRef() != "transform.named_sequence")
      return WalkResult::advance();
    op->erase();
    return WalkResult::skip();
  });
  if (!options.schedule.empty())
    pm.addPass(createConfigurePass({/*chip=*/"", options.schedule}));
  if (hasOpOf(module, "tosa"))
    buildFromTosaPipeline(pm);
  else if (options.optimize || hasOpOf(module, "tm_tensor") ||
           hasOpOf(module, "stablehlo"))
    pm.addPass(createConvertToTDPass({/*reportValues=*/true}));
  if (options.optimize)
    pm.addPass(createOptimizePass({/*fuse=*/false}));
  if (options.capacity)
    pm.addPass(createBoundPass({*options.capacity}));
  if (options.optimize) {
    std::unique_ptr<Pass> fuse = createFusePass();
    auto refuse = [&](const Twine &why) -> LogicalResult {
      return emitError(UnknownLoc::get(module.getContext()),
                       "cannot read the fusion options: ")
             << why;
    };
    if (failed(fuse->initializeOptions(options.fusion, refuse)))
      return failure();
    pm.addPass(std::move(fuse));
  }
  return success();
}

LogicalResult td::prepare(ModuleOp module, const CompileOptions &options) {
  PassManager pm(module.getContext());
  return failure(failed(addPreparation(pm, module, options)) ||
                 failed(pm.run(module)));
}

LogicalResult td::lowerTo(Stage stage, ModuleOp module,
                          const CompileOptions &options) {
  PassManager pm(module.getContext());
  if (failed(addPreparation(pm, module, options)) ||
      (options.instrument && failed(options.instrument(pm))))
    return failure();
  if (stage == Stage::GPU || options.capability != 0)
    pm.addPass(createConfigurePass(
        {options.capability != 0 ? "sm_" + std::to_string(options.capability)
                                 : options.chip,
         /*schedule=*/""}));
  NVVMPipelineOptions nvvm;
  nvvm.chip = options.chip;
  switch (stage) {
  case Stage::Linalg:
    pm.addPass(createConvertTDToLinalgPass());
    break;
  case Stage::GPU:
    buildToGPUPipeline(pm);
    break;
  case Stage::NVVM:
    buildToNVVMPipeline(pm, nvvm);
    break;
  case Stage::CPU:
    buildToCPUPipeline(pm);
    break;
  }
  return pm.run(module);
}

FailureOr<SmallVector<std::pair<StringRef, StringRef>>>
td::getPtx(ModuleOp module) {
  SmallVector<std::pair<StringRef, StringRef>> found;
  WalkResult result = module.walk([&](gpu::BinaryOp binary) -> WalkResult {
    for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>()) {
      if (object.getFormat() == gpu::CompilationTarget::Assembly) {
        found.emplace_back(binary.getName(),
                           object.getObject().getValue().rtrim('\0'));
        return success();
      }
    }
    return binary.emitOpError("holds no PTX");
  });
  if (result.wasInterrupted())
    return failure();
  return found;
}
