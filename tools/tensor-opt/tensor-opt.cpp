//===- tensor-opt.cpp - mlir-opt with the td dialect ----------------------===//

#include "Common/Tools.h"
#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

static constexpr const char *kOverview =
    R"(Runs passes on MLIR with the td dialect.

  --convert-to-td            raise the upstream ops that only move data
  --td-from-tosa             the same, and lower the other TOSA ops to linalg
  --canonicalize             remove dead ops and locally needless copies
  --td-resolve-aliasing      decide `auto` reshapes, and mark aliasing results
  --td-eliminate-contiguous  remove copies across chains of views
  --td-fuse                  group the ops that can share a kernel
  --td-optimize              the four above, to a fixed point
  --td-print-layout          report each tensor's strides and storage
  --td-report                report each function's kernels, waits and bytes
  --convert-td-to-linalg     lower to upstream dialects
  --td-to-gpu                lower to gpu.func kernels and host code
  --td-to-nvvm="chip=sm_90"  lower to PTX and host code
  --td-to-cpu                lower to the LLVM dialect

Example: tensor-opt f.mlir --td-optimize --td-to-gpu
Every option and pass of mlir-opt works too.

)";

int mlir::td::tensorOptMain(int argc, char **argv) {
  mlir::registerAllPasses();
  mlir::td::registerPassesAndPipelines();
  mlir::DialectRegistry registry;
  mlir::td::registerDialects(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, kOverview, registry));
}
