//===- Pipelines.h - From td to each target ---------------------*- C++ -*-===//
//
// Each pipeline takes td, or the output of any earlier stage. None of them
// optimizes: run `createOptimizePass` first for that.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_PIPELINES_PIPELINES_H
#define TENSORDIALECT_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::td {

struct NVVMPipelineOptions : PassPipelineOptions<NVVMPipelineOptions> {
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The GPU to compile for"),
                           llvm::cl::init("sm_80")};
};

/// `--td-to-gpu`: `gpu.func` kernels and their host code.
void buildToGPUPipeline(OpPassManager &pm);
/// `--td-to-nvvm`: a `gpu.binary` that holds PTX, and host code for LLVM.
void buildToNVVMPipeline(OpPassManager &pm, const NVVMPipelineOptions &options);
/// `--td-to-cpu`: the LLVM dialect for the host.
void buildToCPUPipeline(OpPassManager &pm);

/// All of our passes and pipelines, for a tool's command line.
void registerPassesAndPipelines();
/// td and the upstream dialects, with all that the pipelines need of them.
void registerDialects(DialectRegistry &registry);

} // namespace mlir::td

#endif // TENSORDIALECT_PIPELINES_PIPELINES_H
