//===- CompileFlags.cpp - The flags of the tools that compile -------------===//

#include "Common/CompileFlags.h"

#include "Common/Process.h"
#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Remarks.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/Timing.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::td;

CompileFlags::CompileFlags() {
  // The flags name passes.
  registerAllPasses();
  registerPassesAndPipelines();
  registerAsmPrinterCLOptions();
  registerPassManagerCLOptions();
  registerDefaultTimingManagerCLOptions();
}

FailureOr<CompileOptions> CompileFlags::apply(MLIRContext &context) const {
  if (!remarks.empty()) {
    if (std::string error; !llvm::Regex(remarks).isValid(error))
      return reportError("--remarks-filter is not a regular expression: " +
                         error);
    if (failed(remark::enableOptimizationRemarks(
            context, nullptr,
            std::make_unique<remark::RemarkEmittingPolicyAll>(),
            {remarks, remarks, remarks, remarks, remarks},
            /*printAsEmitRemarks=*/true)))
      return failure();
  }
  CompileOptions options{.optimize = !noOptimize, .schedule = schedule};
  if (bounded || capacity.getNumOccurrences() != 0)
    options.capacity = capacity;
  options.instrument = [](PassManager &pm) {
    applyDefaultTimingPassManagerCLOptions(pm);
    return applyPassManagerCLOptions(pm);
  };
  return options;
}
