//===- tensor-opt.cpp - mlir-opt with the td dialect ----------------------===//

#include "Common/OutputFiles.h"
#include "Common/Process.h"
#include "Common/Tools.h"
#include "TensorDialect/Execution/Source.h"
#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::td;

static constexpr const char *kOptOverview =
    R"(Runs passes on MLIR with the td dialect.

  --convert-to-td            raise what upstream's ops move, gather, scan and sort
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

/// As upstream's, but it screens the input, and keeps the old output on
/// failure.
static LogicalResult runOpt(StringRef input, StringRef output,
                            DialectRegistry &registry) {
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return MlirOptMain(llvm::outs(), llvm::MemoryBuffer::getMemBuffer(""),
                       registry, config);
  if (input == "-" && llvm::sys::Process::StandardInIsUserInput())
    llvm::errs() << "(reading the standard input; end it with Ctrl-D)\n";

  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(input, &error);
  if (!file)
    return reportError(error);
  auto source = screenSource(std::move(file));
  if (!source)
    return reportError(toString(source.takeError()));
  // With several chunks, some are meant to be broken.
  std::string damage =
      config.inputSplitMarker().empty() ? guessDamage(**source) : "";
  OutputFiles files;
  if (failed(files.tryAdd(output, [&](raw_ostream &os) {
        return MlirOptMain(os, std::move(*source), registry, config);
      }))) {
    if (!damage.empty())
      llvm::WithColor::note() << damage << "\n";
    return failure();
  }
  return files.commit();
}

int mlir::td::tensorOptMain(int argc, char **argv) {
  Process process(argc, argv);
  registerAllPasses();
  registerPassesAndPipelines();
  DialectRegistry registry;
  registerDialects(registry);
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, kOptOverview, registry);
  return Process::finish(runOpt(input, output, registry));
}
