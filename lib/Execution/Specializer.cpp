//===- Specializer.cpp - A function that takes any layout -----------------===//

#include "TensorDialect/Execution/Specializer.h"

#include "Dialect/IR/SignatureAttrs.h"
#include "Execution/DiskCache.h"
#include "TensorDialect/Conversion/CudaToolkit.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Execution/Artifacts.h"
#include "TensorDialect/Target/Target.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::td;
using runtime::Guard;
using runtime::Status;

/// Arguments of this size count as one call towards `specializesAfter`.
static constexpr int64_t kBytesPerCall = int64_t{128} << 10;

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

namespace {
class Specializer final : public runtime::Callable {
public:
  Specializer(std::string source, SpecializerOptions given,
              runtime::Device &device)
      : source(std::move(source)), options(std::move(given)), device(device),
        variants(std::clamp(options.maxVariants, 0, 1024)) {
    options.compile.chip = device.getChip();
    options.compile.capability = device.getCapability();
  }

  Status start() {
    Status status = compile({}, declared.function);
    if (status.failed())
      return status;
    declared.guards = ArrayRef(getArguments().data(), getArguments().size());
    for (const Guard &guard : declared.guards)
      general.guards.push_back(guard.withAnyStrides());
    declared.isStatic =
        llvm::all_of(declared.guards, std::mem_fn(&Guard::isStatic));
    return {};
  }

  std::span<const Guard> getArguments() const override {
    return declared.function->getArguments();
  }
  std::span<const Guard> getResults() const override {
    return declared.function->getResults();
  }

  void count(TdStatistics &statistics) const override {
    std::scoped_lock lock(mutex);
    statistics.cacheHits += cacheHits;
    for (const Variant &variant : llvm::concat<const Variant>(
             variants, ArrayRef(declared), ArrayRef(general)))
      if (variant.function)
        variant.function->count(statistics);
  }

  Status call(std::span<const TdTensor> values, TdTensor *results,
              const TdCallOptions &given) override {
    if (values.size() != declared.guards.size())
      return declared.function->call(values, results, given);
    runtime::Function *function =
        given.skipsGuards ? last.load(std::memory_order_acquire) : nullptr;
    if (!function) {
      if (Status status = choose(values, given, function); status.failed())
        return status;
      last.store(function, std::memory_order_release);
    }
    TdCallOptions checked = given;
    checked.skipsGuards = true;
    return function->call(values, results, checked);
  }

private:
  struct Variant {
    std::vector<Guard> guards;
    /// Null if it did not compile. The general variant then reports the error,
    /// or does without what was in the way.
    std::shared_ptr<runtime::Function> function;
    bool isStatic = false;
    /// Whether it knows sizes that another variant leaves open.
    bool isNarrowed = false;
  };
  /// The large calls of one variant.
  struct Profile {
    /// Their sizes, where all agree.
    std::vector<Guard> guards;
    int64_t units = 0;
  };
  struct Counter {
    std::atomic<uint64_t> hash = 0;
    std::atomic<int32_t> calls = 0;
  };

  /// Without `guards`, for the declared layouts.
  Status compile(ArrayRef<Guard> guards,
                 std::shared_ptr<runtime::Function> &function) {
    const CompileOptions &how = options.compile;
    runtime::Artifact wanted{.arguments = guards};
    CpuTarget host = CpuTarget::getHost();
    CacheEntry entry(
        options.cacheFolder,
        {source, options.name, options.entry, how.chip,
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
        found && !loadFunction(*found, device, function).failed()) {
      ++cacheHits;
      return {};
    }
    auto artifact = std::make_shared<runtime::Artifact>();
    Status status = withParsedModule(
        source, options.name,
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
      status = loadFunction(*artifact, device, function);
    if (!status.failed())
      entry.write(*artifact, options.cacheBytes);
    return status;
  }

  /// The most special variant that takes `values`. It needs no lock.
  const Variant *find(std::span<const TdTensor> values, TdDevice place) const {
    size_t count = numVariants.load(std::memory_order_acquire);
    auto findLatest = [&](bool Variant::*kind) -> const Variant * {
      for (size_t index = count; index-- > 0;)
        if ((!kind || variants[index].*kind) &&
            complyWith(values, variants[index].guards, place))
          return &variants[index];
      return nullptr;
    };
    for (bool Variant::*kind : {&Variant::isStatic, &Variant::isNarrowed})
      if (const Variant *found = findLatest(kind))
        return found;
    return complyWith(values, declared.guards, place) ? &declared
                                                      : findLatest(nullptr);
  }

  /// Threads that collide here lose a few calls of their count.
  bool hasBecomeHot(std::span<const TdTensor> values) {
    uint64_t hash = runtime::hashLayouts(values);
    Counter &counter = counters[hash % counters.size()];
    if (counter.hash.exchange(hash, std::memory_order_relaxed) != hash)
      counter.calls = 0;
    if (counter.calls > options.specializesAfter)
      return false;
    return ++counter.calls == options.specializesAfter;
  }

  Status add(std::span<const TdTensor> values, const TdCallOptions &given,
             bool isExact) {
    Variant variant{declared.guards, nullptr, isExact};
    for (auto [guard, value] : llvm::zip_equal(variant.guards, values)) {
      Guard seen = Guard::profile(value, isExact);
      for (auto [size, narrower] : llvm::zip_equal(guard.sizes, seen.sizes))
        size = size == TD_DYNAMIC ? narrower : size;
      guard.strides = seen.strides;
      guard.order = seen.order;
    }
    return add(std::move(variant), values, given);
  }

  /// It fails only if it is interrupted.
  Status add(Variant variant, std::span<const TdTensor> values,
             const TdCallOptions &given) {
    Status status = compile(variant.guards, variant.function);
    if (status.isInterrupted())
      return status;
    if (!status.failed() && !variant.function->takes(values, given))
      variant.function = nullptr;
    std::scoped_lock lock(mutex);
    // An interrupt's handler may have called this function meanwhile.
    if (numVariants < variants.size()) {
      variants[numVariants] = std::move(variant);
      ++numVariants;
    }
    return {};
  }

  /// A large call repays a compilation sooner, and even if some sizes change
  /// with each call. Returns the guards for those that do not, once it is time.
  std::optional<std::vector<Guard>> narrow(const Variant &wide,
                                           std::span<const TdTensor> values) {
    int64_t units = 0;
    for (const TdTensor &value : values)
      units += std::ssize(runtime::getSpan(value)) / kBytesPerCall;
    if (units == 0 || options.specializesAfter <= 0)
      return std::nullopt;
    std::scoped_lock lock(mutex);
    auto [entry, isNew] = profiles.try_emplace(&wide, Profile{wide.guards});
    Profile &profile = entry->second;
    bool knowsMore = false;
    for (auto [guard, open, value] :
         llvm::zip_equal(profile.guards, wide.guards, values)) {
      for (auto [size, any, seen] :
           llvm::zip(guard.sizes, open.sizes, value.sizes))
        size = isNew || size == seen ? seen : any;
      knowsMore |= guard.sizes != open.sizes;
    }
    profile.units += units;
    if (!knowsMore || profile.units < options.specializesAfter)
      return std::nullopt;
    profile.units = 0;
    return profile.guards;
  }

  /// No call waits for another's compilation to get such a variant.
  Status addNarrowed(std::vector<Guard> guards,
                     std::span<const TdTensor> values,
                     const TdCallOptions &given) {
    std::unique_lock lock(compiler, std::try_to_lock);
    if (!lock || !hasRoomForSizes())
      return {};
    bool isStatic = llvm::all_of(guards, std::mem_fn(&Guard::isStatic));
    return add({std::move(guards), nullptr, isStatic, /*isNarrowed=*/true},
               values, given);
  }

  Status compileGeneral() {
    std::shared_ptr<runtime::Function> compiled;
    Status status = compile(general.guards, compiled);
    std::scoped_lock lock(mutex);
    if (!general.function)
      general.function = compiled;
    return status;
  }

  /// Half of the room is kept for layouts.
  bool hasRoomForSizes() const { return 2 * numVariants < variants.size(); }

  Status choose(std::span<const TdTensor> values, const TdCallOptions &given,
                runtime::Function *&function) {
    TdDevice place = given.isOnHost ? TdDevice{TD_CPU, 0} : device.getId();
    const Variant *variant = find(values, place);
    // A new variant would need new graphs.
    bool isOpen =
        variant && !variant->isStatic && hasRoomForSizes() && !given.usesGraphs;
    bool isHot = isOpen && hasBecomeHot(values);
    if (auto guards = isOpen && !isHot && !variant->isNarrowed
                          ? narrow(*variant, values)
                          : std::nullopt) {
      if (Status status = addNarrowed(std::move(*guards), values, given);
          status.failed())
        return status;
      variant = find(values, place);
    }
    if (variant && variant->function && !isHot) {
      function = variant->function.get();
      return {};
    }

    std::string why;
    if (!complyWith(values, general.guards, place, &why))
      return Status::misuse(why);
    if (!compiler.lockInterruptibly())
      return Status::interrupted();
    std::scoped_lock lock(std::adopt_lock, compiler);
    variant = find(values, place);
    if ((!variant || (isHot && !variant->isStatic)) &&
        numVariants < variants.size()) {
      if (Status status = add(values, given, isHot); status.failed())
        return status;
      variant = find(values, place);
    }
    if (variant && variant->function) {
      function = variant->function.get();
      return {};
    }
    if (Status status = general.function ? Status() : compileGeneral();
        status.failed())
      return status;
    // A source that is lowered already keeps its layouts.
    function = general.function.get();
    return function->takes(values, given, &why) ? Status()
                                                : Status::misuse(why);
  }

  const std::string source;
  SpecializerOptions options;
  runtime::Device &device;

  Variant declared, general;
  /// The first `numVariants` never change again.
  std::vector<Variant> variants;
  std::atomic<size_t> numVariants = 0;
  std::atomic<runtime::Function *> last = nullptr;
  std::array<Counter, 64> counters;
  std::map<const Variant *, Profile> profiles;
  /// Held to change the variants and the profiles.
  mutable runtime::Mutex mutex;
  runtime::Turn compiler;
  std::atomic<int64_t> cacheHits = 0;
};
} // namespace

Status td::createSpecializer(std::string source,
                             const SpecializerOptions &options,
                             runtime::Device &device,
                             std::unique_ptr<runtime::Callable> &callable) {
  auto specializer =
      std::make_unique<Specializer>(std::move(source), options, device);
  Status status = specializer->start();
  if (!status.failed())
    callable = std::move(specializer);
  return status;
}
