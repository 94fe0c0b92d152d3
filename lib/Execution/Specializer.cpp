//===- Specializer.cpp - A function that takes any layout -----------------===//

#include "TensorDialect/Execution/Specializer.h"

#include "Execution/Variants.h"
#include "TensorDialect/Execution/Artifacts.h"
#include "TensorDialect/Runtime/Interrupts.h"

#include <thread>

using namespace mlir;
using namespace mlir::td;
using runtime::Guard;
using runtime::Status;

/// Arguments of this size count as one call towards `specializesAfter`.
static constexpr int64_t kBytesPerCall = int64_t{128} << 10;

namespace {
class Specializer final : public runtime::Callable {
public:
  Specializer(std::string text, const SpecializerOptions &options,
              runtime::Device &device)
      : source(std::make_shared<VariantSource>(std::move(text), options)),
        device(device), variants(std::clamp(options.maxVariants, 0, 1024)) {}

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
    for (runtime::Interrupts interrupts; isCompiling() && !interrupts.poll();)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::scoped_lock lock(mutex);
    statistics.cacheHits += source->cacheHits;
    if (pending && pending->isAnswered() && pending->getFunction())
      pending->getFunction()->count(statistics);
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
    return source->compile(guards, [&](const runtime::Artifact &artifact) {
      return loadFunction(artifact, device, function);
    });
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
    if (++counter.calls < source->options.specializesAfter)
      return false;
    counter.calls = 0;
    return true;
  }

  Variant profile(std::span<const TdTensor> values, bool isExact) const {
    Variant variant{declared.guards, nullptr, isExact};
    for (auto [guard, value] : llvm::zip_equal(variant.guards, values)) {
      Guard seen = Guard::profile(value, isExact);
      for (auto [size, narrower] : llvm::zip_equal(guard.sizes, seen.sizes))
        size = size == TD_DYNAMIC ? narrower : size;
      guard.strides = seen.strides;
      guard.order = seen.order;
    }
    return variant;
  }

  /// The caller holds `mutex`.
  void publish(Variant variant) {
    if (numVariants == variants.size())
      return;
    variants[numVariants] = std::move(variant);
    ++numVariants;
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
    publish(std::move(variant));
    return {};
  }

  /// A large call repays a compilation sooner, and even if some sizes change
  /// with each call. Returns the guards for those that do not, once it is time.
  std::optional<std::vector<Guard>> narrow(const Variant &wide,
                                           std::span<const TdTensor> values) {
    int64_t units = 0;
    for (const TdTensor &value : values)
      units += std::ssize(runtime::getSpan(value)) / kBytesPerCall;
    if (units == 0)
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
    if (!knowsMore || profile.units < source->options.specializesAfter)
      return std::nullopt;
    profile.units = 0;
    return profile.guards;
  }

  /// The variant for sizes that this call of `wide` has made worth having.
  std::optional<Variant> findWanted(const Variant &wide,
                                    std::span<const TdTensor> values) {
    if (wide.isStatic || !wide.function || !wantsSizes || !hasRoomForSizes())
      return std::nullopt;
    if (hasBecomeHot(values))
      return profile(values, /*isExact=*/true);
    auto guards = wide.isNarrowed ? std::nullopt : narrow(wide, values);
    if (!guards)
      return std::nullopt;
    bool isStatic = llvm::all_of(*guards, std::mem_fn(&Guard::isStatic));
    return Variant{std::move(*guards), nullptr, isStatic, /*isNarrowed=*/true};
  }

  void compileInBackground(Variant variant) {
    std::scoped_lock lock(mutex);
    if (pending)
      return;
    pending.emplace(source, variant.guards, device);
    awaited = std::move(variant);
    hasPending = true;
  }

  bool isCompiling() const {
    std::scoped_lock lock(mutex);
    return pending && !pending->isOver();
  }

  void adoptPending() {
    std::scoped_lock lock(mutex);
    if (!pending || !pending->isOver())
      return;
    if (pending->isAnswered()) {
      awaited.function = pending->getFunction();
      if (awaited.function)
        publish(std::move(awaited));
      else
        wantsSizes = false;
    }
    pending.reset();
    hasPending = false;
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
    // A new variant would need new graphs.
    if (hasPending && !given.usesGraphs)
      adoptPending();
    const Variant *variant = find(values, place);
    if (auto wanted = variant && !given.usesGraphs && !hasPending
                          ? findWanted(*variant, values)
                          : std::nullopt) {
      // Nobody expects the first call to be fast.
      if (last || hasBeenCalled.exchange(true))
        compileInBackground(std::move(*wanted));
      else if (Status status = add(std::move(*wanted), values, given);
               status.failed())
        return status;
      variant = find(values, place);
    }
    if (variant && variant->function) {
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
    if (!variant && numVariants < variants.size()) {
      if (Status status =
              add(profile(values, /*isExact=*/false), values, given);
          status.failed())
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

  std::shared_ptr<VariantSource> source;
  runtime::Device &device;

  Variant declared, general;
  /// The first `numVariants` never change again.
  std::vector<Variant> variants;
  std::atomic<size_t> numVariants = 0;
  std::atomic<runtime::Function *> last = nullptr;
  std::array<Counter, 64> counters;
  std::map<const Variant *, Profile> profiles;
  /// One at a time is compiled in the background, and becomes `awaited`.
  std::optional<PendingVariant> pending;
  Variant awaited;
  std::atomic<bool> hasPending = false, hasBeenCalled = false,
                    wantsSizes = source->options.specializesAfter > 0;
  /// Held to change the variants, the profiles and `pending`.
  mutable runtime::Mutex mutex;
  runtime::Turn compiler;
};
} // namespace

Status td::createSpecializer(std::string source,
                             const SpecializerOptions &options,
                             runtime::Device &device,
                             std::unique_ptr<runtime::Callable> &callable) {
  SpecializerOptions own = options;
  own.compile.chip = device.getChip();
  own.compile.capability = device.getCapability();
  auto specializer =
      std::make_unique<Specializer>(std::move(source), own, device);
  Status status = specializer->start();
  if (!status.failed())
    callable = std::move(specializer);
  return status;
}
