//===- Pipelines.h - From td to each target ---------------------*- C++ -*-===//
//
// Each pipeline takes td, or the output of any earlier stage. None of them
// optimizes: run `createOptimizePass` first for that.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_PIPELINES_PIPELINES_H
#define TENSORDIALECT_PIPELINES_PIPELINES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::td {

struct NVVMPipelineOptions : PassPipelineOptions<NVVMPipelineOptions> {
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The GPU to compile for"),
                           llvm::cl::init("sm_80")};
};

/// `--td-from-tosa`: td for what only moves data, and upstream's lowering to
/// linalg for the rest.
void buildFromTosaPipeline(OpPassManager &pm);
/// How each target's pipeline starts: linalg and tdk on buffers, with their
/// checks.
void buildToBuffersPipeline(OpPassManager &pm);
/// What follows that, and only saves time and memory.
void buildKernelRewritesPipeline(OpPassManager &pm, bool isForCpu);
/// `--td-to-gpu`: `gpu.func` kernels and their host code.
void buildToGPUPipeline(OpPassManager &pm);
/// `--td-to-nvvm`: a `gpu.binary` that holds PTX, and host code for LLVM.
void buildToNVVMPipeline(OpPassManager &pm, const NVVMPipelineOptions &options);
/// `--td-to-cpu`: the LLVM dialect for the host.
void buildToCPUPipeline(OpPassManager &pm);

/// What one function costs on a GPU, not counting the functions that it calls.
/// A loop counts once, and a branch as its costlier side.
struct CostReport {
  std::string function;
  int64_t kernels = 0, hostWaits = 0;
  /// Read and written by its kernels, where sizes are static; scratch and the
  /// rows of a selection are left out.
  int64_t bytes = 0;
  bool hasDynamicSizes = false;
};

/// Lowers a copy of `module`, as it is, and counts.
FailureOr<std::vector<CostReport>> reportCosts(ModuleOp module);
/// `--td-report`: the same, as a remark on each function.
std::unique_ptr<Pass> createReportPass();

/// All of our passes and pipelines, for a tool's command line.
void registerPassesAndPipelines();
/// td and its external models, for a registry that has the upstream dialects.
void registerTDDialect(DialectRegistry &registry);
/// td and the upstream dialects, with all that the pipelines need of them.
void registerDialects(DialectRegistry &registry);

} // namespace mlir::td

#endif // TENSORDIALECT_PIPELINES_PIPELINES_H
