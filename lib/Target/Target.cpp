//===- Target.cpp - The table of GPUs, and the host's CPU -----------------===//

#include "TensorDialect/Target/Target.h"

#include "TensorDialect/Dialect/IR/TDOps.h"

#include <bit>
#include <numeric>
#include <unistd.h>

using namespace mlir;
using namespace mlir::td;

static constexpr int64_t kKiB = 1024;
/// The threads and the shared memory are those of `cuda::arch_traits`.
static constexpr std::array<GpuTarget, 15> kGpus = {{
    {70, 80, 2048, 96 * kKiB},    // V100
    {72, 8, 2048, 96 * kKiB},     // Jetson AGX Xavier
    {75, 40, 1024, 64 * kKiB},    // T4
    {80, 108, 2048, 164 * kKiB},  // A100
    {86, 84, 1536, 100 * kKiB},   // A40
    {87, 16, 1536, 164 * kKiB},   // Jetson AGX Orin
    {88, 16, 1536, 100 * kKiB},   // multiprocessors as for sm_87
    {89, 142, 1536, 100 * kKiB},  // L40
    {90, 132, 2048, 228 * kKiB},  // H100
    {100, 148, 2048, 228 * kKiB}, // B200
    {103, 148, 2048, 228 * kKiB}, // B300
    {107, 148, 1024, 228 * kKiB}, // multiprocessors as for sm_103
    {110, 20, 1536, 228 * kKiB},  // Jetson AGX Thor
    {120, 170, 1536, 100 * kKiB}, // RTX 5090
    {121, 48, 1536, 100 * kKiB},  // GB10
}};

std::optional<GpuTarget> GpuTarget::lookup(StringRef chip) {
  int64_t capability = 0;
  if (!chip.consume_front("sm_") || chip.consumeInteger(10, capability))
    return std::nullopt;
  for (const GpuTarget &known : llvm::reverse(kGpus))
    if (known.capability <= capability)
      return known;
  return std::nullopt;
}

GpuTarget GpuTarget::getReference() {
  return *std::ranges::find(kGpus, 90, &GpuTarget::capability);
}

int64_t GpuTarget::getFullThreads() const {
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(multiprocessors * threads)));
}

int64_t GpuTarget::getWaveBlocks(int64_t blockSize) const {
  int64_t blocks = 1;
  for (int64_t resident : {2, 3, 4, 6, 8})
    if (resident * blockSize <= threads)
      blocks = std::lcm(blocks, resident);
  return blocks;
}

CpuTarget CpuTarget::getHost() {
  CpuTarget host;
  // A virtual machine reports the caches of the whole processor, which others
  // use too. So the generic sizes are also the largest.
  if (int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0)
    host.nearCacheBytes = std::min(host.nearCacheBytes, bytes);
  if (int64_t bytes = sysconf(_SC_LEVEL3_CACHE_SIZE); bytes > 0)
    host.farCacheBytes = std::min(host.farCacheBytes, bytes / 2);
#ifdef __x86_64__
  host.vectorBytes = __builtin_cpu_supports("avx512f") ? 64
                     : __builtin_cpu_supports("avx")   ? 32
                                                       : 16;
#endif
  return host;
}

using Fields = ArrayRef<std::pair<StringRef, int64_t *>>;

static LogicalResult readFields(ModuleOp module, StringRef attribute,
                                DictionaryAttr given, Fields fields) {
  constexpr int64_t kMost = int64_t{1} << 30;
  for (NamedAttribute entry :
       given ? given.getValue() : ArrayRef<NamedAttribute>()) {
    if (entry.getName() == "name")
      continue;
    const auto *field = llvm::find_if(fields, [&](const auto &known) {
      return known.first == entry.getName();
    });
    if (field == fields.end())
      return emitError(module.getLoc())
             << attribute << " has no field " << entry.getName()
             << "; the fields are name, "
             << llvm::join(llvm::make_first_range(fields), ", ");
    auto number = dyn_cast<IntegerAttr>(entry.getValue());
    if (!number || number.getValue().isZero() || number.getValue().ugt(kMost))
      return emitError(module.getLoc())
             << attribute << ": " << entry.getName()
             << " must be an integer from 1 to 2^30, but is "
             << entry.getValue();
    *field->second = static_cast<int64_t>(number.getValue().getZExtValue());
  }
  return success();
}

static StringRef getTargetName(DictionaryAttr given, StringRef otherwise) {
  Attribute name = given ? given.get("name") : nullptr;
  if (!name)
    return otherwise;
  return isa<StringAttr>(name) ? cast<StringAttr>(name).getValue() : "";
}

FailureOr<GpuTarget> GpuTarget::get(ModuleOp module) {
  auto given = module->getAttrOfType<DictionaryAttr>(TDDialect::kGpu);
  StringRef name = getTargetName(given, "sm_80");
  std::optional<GpuTarget> target = lookup(name);
  if (!target)
    return emitError(module.getLoc())
           << "unknown chip '" << name << "'; expected sm_70 or a later one";
  if (failed(readFields(module, TDDialect::kGpu, given,
                        {{"multiprocessors", &target->multiprocessors},
                         {"threads", &target->threads},
                         {"shared_bytes", &target->sharedBytes}})))
    return failure();
  return *target;
}

FailureOr<CpuTarget> CpuTarget::get(ModuleOp module) {
  auto given = module->getAttrOfType<DictionaryAttr>(TDDialect::kCpu);
  StringRef name = getTargetName(given, "host");
  if (name != "host" && name != "generic")
    return emitError(module.getLoc())
           << "unknown CPU '" << name << "'; expected host or generic";
  CpuTarget target = name == "host" ? getHost() : CpuTarget();
  if (failed(readFields(module, TDDialect::kCpu, given,
                        {{"near_cache_bytes", &target.nearCacheBytes},
                         {"far_cache_bytes", &target.farCacheBytes},
                         {"vector_bytes", &target.vectorBytes}})))
    return failure();
  if (!llvm::is_contained({16, 32, 64}, target.vectorBytes))
    return emitError(module.getLoc())
           << TDDialect::kCpu << ": vector_bytes must be 16, 32 or 64, but is "
           << target.vectorBytes;
  return target;
}
