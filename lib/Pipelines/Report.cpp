//===- Report.cpp - Counting a function's kernels, waits and bytes --------===//

#include "TensorDialect/Pipelines/Pipelines.h"

#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/Passes.h"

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

static void countBytes(linalg::LinalgOp op, CostReport &report) {
  // A compaction whose own count goes unused reads the bitmap of an earlier
  // one.
  auto isLocal = llvm::IsaPred<linalg::LinalgOp, memref::DeallocOp>;
  if (op->walk([](memref::StoreOp) {
          return WalkResult::interrupt();
        }).wasInterrupted() &&
      llvm::all_of(op->getOperands().back().getUsers(), isLocal))
    return;
  llvm::SetVector<Value> buffers(op->operand_begin(), op->operand_end());
  op->walk([&](memref::LoadOp load) { buffers.insert(load.getMemref()); });
  for (Value buffer : buffers)
    addBytes(buffer, report);
}

FailureOr<std::vector<CostReport>> td::reportCosts(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager toBuffers(module.getContext()), toKernels(module.getContext());
  toBuffers.addPass(createConvertTDToLinalgPass());
  toBuffers.addPass(createBufferizePass());
  toBuffers.addPass(createCSEPass());
  buildToGPUPipeline(toKernels);

  if (failed(toBuffers.run(*copy)))
    return failure();
  std::vector<CostReport> reports;
  for (auto function : copy->getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    CostReport &report =
        reports.emplace_back(CostReport{function.getName().str()});
    function.walk([&](linalg::LinalgOp op) { countBytes(op, report); });
  }

  if (failed(toKernels.run(*copy)))
    return failure();
  SymbolTable symbols(*copy);
  for (CostReport &report : reports) {
    symbols.lookup(report.function)->walk([&](Operation *op) {
      auto transfer = dyn_cast<gpu::MemcpyOp>(op);
      report.kernels += isa<gpu::LaunchFuncOp>(op) ? 1 : 0;
      report.hostWaits +=
          transfer && transfer.getDst().getDefiningOp<memref::AllocaOp>() ? 1
                                                                          : 0;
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
          << (report.hasDynamicSizes ? " and those of dynamic sizes" : "");
    markAllAnalysesPreserved();
  }
};
} // namespace

std::unique_ptr<Pass> td::createReportPass() {
  return std::make_unique<Report>();
}
