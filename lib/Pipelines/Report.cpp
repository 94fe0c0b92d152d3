//===- Report.cpp - Counting a function's kernels, waits and bytes --------===//

#include "TensorDialect/Pipelines/Pipelines.h"

#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Kernel/Buffers.h"
#include "TensorDialect/Kernel/LoopOp.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;

/// An element that a broadcast repeats counts once.
static void addBytes(Value buffer, CostReport &report) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type || !type.isStrided())
    return;
  int64_t bytes = getElementBytes(type.getElementType());
  for (auto [size, stride] :
       llvm::zip_equal(type.getShape(), type.getStridesAndOffset().first)) {
    if (stride != 0 && ShapedType::isDynamic(size)) {
      report.hasDynamicSizes = true;
      return;
    }
    bytes = saturatingProduct(bytes, stride == 0 ? 1 : size);
  }
  report.bytes += std::min(bytes, kMaxInt - report.bytes);
}

static void countBytes(LoopOp op, CostReport &report) {
  llvm::SetVector<Value> buffers;
  buffers.insert_range(op.getInputs());
  // Flags are kept as bits.
  if (auto count = dyn_cast<tdk::CountOp>(*op))
    buffers.insert(count.getCounter());
  else
    buffers.insert_range(op.getOutputs());
  op->walk([&](Operation *nested) {
    if (Value accessed = getAccessedBuffer(nested))
      buffers.insert(accessed);
  });
  for (Value buffer : buffers)
    addBytes(buffer, report);
}

/// How many of the ops in `region` that `counts` can run in one call. The
/// branches on one condition are taken together.
static int64_t countOnLongestPath(Region &region,
                                  function_ref<bool(Operation *)> counts) {
  int64_t total = 0;
  DenseMap<Value, std::array<int64_t, 2>> byCondition;
  for (Operation &op : region.getOps()) {
    total += counts(&op) ? 1 : 0;
    auto branch = dyn_cast<scf::IfOp>(op);
    for (Region &nested : op.getRegions())
      (branch ? byCondition[branch.getCondition()][nested.getRegionNumber()]
              : total) += countOnLongestPath(nested, counts);
  }
  for (const auto &sides : llvm::make_second_range(byCondition))
    total += std::max(sides[0], sides[1]);
  return total;
}

FailureOr<std::vector<CostReport>> td::reportCosts(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager toBuffers(module.getContext()), toKernels(module.getContext());
  buildToBuffersPipeline(toBuffers);
  buildKernelRewritesPipeline(toBuffers, /*isForCpu=*/false);
  buildToGPUPipeline(toKernels);

  if (failed(toBuffers.run(*copy)))
    return failure();
  std::vector<CostReport> reports;
  for (auto function : copy->getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    CostReport &report =
        reports.emplace_back(CostReport{function.getName().str()});
    function.walk([&](Operation *op) {
      if (LoopOp(op))
        countBytes(op, report);
    });
  }

  if (failed(toKernels.run(*copy)))
    return failure();
  SymbolTable symbols(*copy);
  for (CostReport &report : reports) {
    Region &body = symbols.lookup(report.function)->getRegion(0);
    report.kernels = countOnLongestPath(body, llvm::IsaPred<gpu::LaunchFuncOp>);
    report.hostWaits = countOnLongestPath(body, [](Operation *op) {
      auto transfer = dyn_cast<gpu::MemcpyOp>(op);
      return transfer && transfer.getDst().getDefiningOp<memref::AllocaOp>();
    });
  }
  return reports;
}

namespace {
struct Report : PassWrapper<Report, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Report)

  StringRef getArgument() const override { return "td-report"; }
  StringRef getDescription() const override {
    return "Report each function's GPU kernels, host waits and bytes moved";
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager pm(ModuleOp::getOperationName());
    buildToGPUPipeline(pm);
    pm.getDependentDialects(registry);
  }

  void runOnOperation() override {
    FailureOr<std::vector<CostReport>> reports = reportCosts(getOperation());
    if (failed(reports))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (const CostReport &report : *reports)
      emitRemark(symbols.lookup(report.function)->getLoc())
          << "@" << report.function << ": kernels " << report.kernels
          << ", host waits " << report.hostWaits << ", bytes " << report.bytes
          << (report.hasDynamicSizes ? " (not counting tensors of dynamic size)"
                                     : "");
    markAllAnalysesPreserved();
  }
};
} // namespace

std::unique_ptr<Pass> td::createReportPass() {
  return std::make_unique<Report>();
}
