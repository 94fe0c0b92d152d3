//===- Variants.cpp - Compiling a source for given guards -----------------===//

#include "Execution/Variants.h"

#include "Dialect/IR/SignatureAttrs.h"
#include "Execution/Cache/DiskCache.h"
#include "Execution/Isolation.h"
#include "TensorDialect/Conversion/CudaToolkit.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Execution/Artifacts.h"
#include "TensorDialect/Target/Target.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FormatVariadic.h"

#include <unistd.h>

using namespace mlir;
using namespace mlir::td;
using runtime::Guard;
using runtime::Status;

/// Gives the arguments of `function` the sizes and the layouts of `guards`.
static void declare(func::FuncOp function, ArrayRef<Guard> guards) {
  function.getContext()->loadDialect<TDDialect>();
  SignatureAttrs attrs(function);
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  for (auto [argument, guard] :
       llvm::zip_equal(function.getArguments(), guards)) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    // Code that is lowered already relies on the layout that it was given.
    if (!type ||
        attrs.arguments[argument.getArgNumber()].get(
            bufferization::BufferizationDialect::kBufferLayoutAttrName))
      continue;
    attrs.arguments[argument.getArgNumber()].set(
        TDDialect::kLayout,
        LayoutAttr::get(b.getContext(), guard.order.has_value(),
                        guard.order.value_or(guard.strides)));
    SmallVector<int64_t> sizes(ArrayRef(guard.sizes));
    llvm::replace(sizes, runtime::kAtLeastTwo, ShapedType::kDynamic);
    if (type.clone(sizes) == type)
      continue;
    BlockArgument(argument).setType(type.clone(sizes));
    auto cast = tensor::CastOp::create(b, type, argument);
    BlockArgument(argument).replaceAllUsesExcept(cast, cast);
  }
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     function.getResultTypes()));
  // They were true of the declared layouts.
  for (NamedAttrList &result : attrs.results)
    for (StringRef name : {TDDialect::kAliases, TDDialect::kMayAlias})
      result.erase(name);
}

Status VariantSource::compile(ArrayRef<Guard> guards, Loader load) {
  const CompileOptions &how = options.compile;
  runtime::Artifact wanted{.arguments = guards};
  CpuTarget host = CpuTarget::getHost();
  CacheEntry entry(
      options.cacheFolder,
      {text, options.name, options.entry, how.chip,
       how.optimize ? "optimize" : "", how.fusion, how.schedule,
       how.chip.empty()
           ? llvm::formatv("{0} {1}", host.nearCacheBytes, host.farCacheBytes)
                 .str()
           : std::to_string(how.capability),
       how.capacity ? std::to_string(*how.capacity) : "", wanted.serialize(),
       how.chip.empty()
           ? ""
           : llvm::expectedToOptional(findLibdevice()).value_or("")});
  if (std::optional<runtime::Artifact> found = entry.read();
      found && !load(*found).failed()) {
    ++cacheHits;
    return {};
  }
  auto artifact = std::make_shared<runtime::Artifact>();
  Status status = withParsedModule(
      text, options.name,
      [artifact, how, guards = guards.vec(),
       chosen = options.entry](ModuleOp module) -> LogicalResult {
        std::string name = chosen.empty() ? getDefaultEntry(module) : chosen;
        if (auto root = module.lookupSymbol<func::FuncOp>(name);
            root && !guards.empty())
          declare(root, guards);
        std::optional<CompiledFunction> compiled;
        if (succeeded(verify(module)))
          compiled = compileFunction(module, name, how);
        if (compiled)
          *artifact = std::move(compiled->artifact);
        return success(compiled.has_value());
      });
  if (!status.failed())
    status = load(*artifact);
  if (!status.failed())
    entry.write(*artifact, options.cacheBytes);
  return status;
}

struct PendingVariant::State {
  /// Held while the device is used.
  runtime::Mutex mutex;
  /// Null once nobody wants the variant.
  std::atomic<runtime::Device *> device;
  std::shared_ptr<runtime::Function> function;
  std::atomic<bool> isAnswered = false;
  pid_t process = getpid();
};

PendingVariant::PendingVariant(std::shared_ptr<VariantSource> source,
                               std::vector<Guard> guards,
                               runtime::Device &device)
    : state(std::make_shared<State>()) {
  state->device = &device;
  auto work = [state = state, source = std::move(source),
               guards = std::move(guards)] {
    auto load = [&](const runtime::Artifact &artifact) {
      std::scoped_lock lock(state->mutex);
      return state->device
                 ? loadFunction(artifact, *state->device, state->function)
                 : Status();
    };
    if (state->device)
      (void)source->compile(guards, load);
    state->isAnswered = true;
  };
  if (!runInBackground(std::move(work)))
    state->process = 0;
}

PendingVariant::~PendingVariant() {
  std::scoped_lock lock(state->mutex);
  state->device = nullptr;
  state->function = nullptr;
}

bool PendingVariant::isOver() const {
  return isAnswered() || state->process != getpid();
}

bool PendingVariant::isAnswered() const { return state->isAnswered; }

std::shared_ptr<runtime::Function> PendingVariant::getFunction() const {
  return state->function;
}
