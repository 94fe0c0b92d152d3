//===- Compiler.cpp - Compiling from C ------------------------------------===//

#include "TensorDialect/CAPI/Compiler.h"

#include "CAPI/Support.h"
#include "Execution/Cache/DiskCache.h"
#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Execution/Artifacts.h"
#include "TensorDialect/Execution/Simulator.h"
#include "TensorDialect/Execution/Specializer.h"
#include "TensorDialect/Pipelines/Pipelines.h"
#include "mlir/IR/Remarks.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using namespace mlir::td;
using runtime::Status;

Status runtime::loadSimulator(CudaDriver &driver) {
  driver = createSimulatedDriver();
  return {};
}

TdCompileOptions tdCompileOptionsDefault() {
  SpecializerOptions defaults;
  return {.cacheBytes = defaults.cacheBytes,
          .capacity = -1,
          .maxVariants = defaults.maxVariants,
          .specializesAfter = defaults.specializesAfter,
          .optimizes = true};
}

static SpecializerOptions readOptions(const TdCompileOptions *options) {
  TdCompileOptions given = options ? *options : tdCompileOptionsDefault();
  SpecializerOptions how{given.name ? given.name : SpecializerOptions().name,
                         given.entry ? given.entry : "",
                         given.cacheFolder ? given.cacheFolder : "",
                         given.cacheBytes,
                         given.maxVariants,
                         given.specializesAfter,
                         {given.optimizes}};
  if (given.isBounded)
    how.compile.capacity = given.capacity;
  how.compile.fusion = given.fusion ? given.fusion : "";
  how.compile.schedule = given.schedule ? given.schedule : "";
  return how;
}

TdError *tdCompile(const char *source, size_t size, TdDevice id,
                   const TdCompileOptions *options, TdFunction **function) {
  runtime::Device *device = nullptr;
  std::unique_ptr<runtime::Callable> callable;
  Status status = runtime::getDevice(id, device);
  if (!status.failed())
    status = createSpecializer({source, size}, readOptions(options), *device,
                               callable);
  *function = callable ? new TdFunction{std::move(callable)} : nullptr;
  return runtime::toError(status);
}

namespace {
struct Explanation {
  TdCosts costs = {};
  std::vector<std::pair<std::string, std::string>> choices;
};

struct ChoiceRecorder final : remark::detail::MLIRRemarkStreamerBase {
  explicit ChoiceRecorder(Explanation &explanation)
      : explanation(explanation) {}

  void streamOptimizationRemark(const remark::detail::Remark &note) override {
    auto &[chosen, lost] = explanation.choices.emplace_back();
    for (const auto &argument : note.getArgs())
      (argument.key == "Chosen" ? chosen : lost) = argument.val;
  }

  Explanation &explanation;
};
} // namespace

TdError *tdReportCosts(const char *source, size_t size,
                       const TdCompileOptions *options, TdCosts *costs) {
  return tdReportSchedules(
      source, size, options, costs, [](void *, const char *, const char *) {},
      nullptr);
}

/// `lower` gets the prepared module, and its entry.
static TdError *
reportSchedules(StringRef source, const TdCompileOptions *options,
                TdCosts &costs,
                void (*write)(void *, const char *, const char *), void *user,
                LogicalResult (*lower)(ModuleOp, StringRef, TdCosts &)) {
  SpecializerOptions how = readOptions(options);
  auto counted = std::make_shared<Explanation>();
  auto count = [how, counted, lower](ModuleOp module) -> LogicalResult {
    if (failed(remark::enableOptimizationRemarks(
            *module.getContext(), std::make_unique<ChoiceRecorder>(*counted),
            std::make_unique<remark::RemarkEmittingPolicyAll>(),
            {.passed = "td-schedule"})))
      return failure();
    std::string entry = how.entry.empty() ? getDefaultEntry(module) : how.entry;
    return failure(failed(prepare(module, how.compile)) ||
                   failed(lower(module, entry, counted->costs)));
  };
  Status status = withParsedModule(source.str(), how.name, count);
  if (status.failed())
    return runtime::toError(status);
  costs = counted->costs;
  for (const auto &[chosen, lost] : counted->choices)
    write(user, chosen.c_str(), lost.c_str());
  return nullptr;
}

TdError *tdReportSchedules(const char *source, size_t size,
                           const TdCompileOptions *options, TdCosts *costs,
                           void (*write)(void *, const char *, const char *),
                           void *user) {
  auto lower = [](ModuleOp module, StringRef entry,
                  TdCosts &counted) -> LogicalResult {
    FailureOr<std::vector<CostReport>> reports = reportCosts(module);
    if (failed(reports))
      return failure();
    auto found = std::ranges::find(*reports, entry, &CostReport::function);
    if (found == reports->end())
      return emitError(module.getLoc(), "there is no function @") << entry;
    counted = {.kernels = found->kernels, .hostWaits = found->hostWaits};
    return success();
  };
  return reportSchedules({source, size}, options, *costs, write, user, lower);
}

TdError *tdReportCpuSchedules(const char *source, size_t size,
                              const TdCompileOptions *options,
                              void (*write)(void *, const char *, const char *),
                              void *user) {
  auto lower = [](ModuleOp module, StringRef, TdCosts &) {
    PassManager pm(module.getContext());
    buildToBuffersPipeline(pm);
    buildKernelRewritesPipeline(pm, /*isForCpu=*/true);
    pm.addPass(createConvertLinalgToCPUPass());
    return pm.run(module);
  };
  TdCosts none{};
  return reportSchedules({source, size}, options, none, write, user, lower);
}

void tdCacheStore(const char *folder, uint64_t cacheBytes, const char *key,
                  const char *text) {
  runtime::Artifact entry;
  entry.object = text;
  CacheEntry(folder, {key}).write(entry, cacheBytes);
}

void tdCacheFind(const char *folder, const char *key,
                 void (*write)(void *, const char *), void *user) {
  if (std::optional<runtime::Artifact> entry = CacheEntry(folder, {key}).read())
    write(user, entry->object.c_str());
}

static TdError *runPasses(StringRef source, const char *name,
                          const char *pipeline, const OpPrintingFlags &flags,
                          void (*write)(void *, const char *, size_t),
                          void *user) {
  auto text = std::make_shared<std::string>();
  auto run = [text, flags, pipeline = std::string(pipeline)](
                 ModuleOp module) -> LogicalResult {
    static std::once_flag once;
    std::call_once(once, [] {
      registerAllPasses();
      registerPassesAndPipelines();
    });
    PassManager pm(module.getContext(), ModuleOp::getOperationName(),
                   OpPassManager::Nesting::Implicit);
    llvm::raw_string_ostream os(*text);
    if (failed(parsePassPipeline(pipeline, pm, os)))
      return emitError(UnknownLoc::get(module.getContext()),
                       "cannot read the pipeline '")
             << pipeline << "': " << *text;
    if (failed(pm.run(module)))
      return failure();
    module.print(os, flags);
    return success();
  };
  Status status = withParsedModule(
      source.str(), name ? name : SpecializerOptions().name, run);
  if (!status.failed())
    write(user, text->data(), text->size());
  return runtime::toError(status);
}

TdError *tdRunPasses(const char *source, size_t size, const char *name,
                     const char *pipeline,
                     void (*write)(void *, const char *, size_t), void *user) {
  return runPasses({source, size}, name, pipeline, OpPrintingFlags(), write,
                   user);
}

TdError *tdRunPassesGeneric(const char *source, size_t size, const char *name,
                            const char *pipeline,
                            void (*write)(void *, const char *, size_t),
                            void *user) {
  return runPasses({source, size}, name, pipeline,
                   OpPrintingFlags().printGenericOpForm(), write, user);
}
