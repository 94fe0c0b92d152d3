//===- Artifact.cpp - A compiled function, as bytes -----------------------===//
//
// The format: a magic word, the version, the fields in the order of `visit`,
// and a checksum of all that. A number has 8 bytes, the lowest first. A list or
// a text starts with its length. A later version may only add fields that
// depend on the version that was read.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Runtime/Artifact.h"

#include <bit>
#include <cstring>

using namespace mlir::td;
using namespace mlir::td::runtime;

static constexpr std::string_view kMagic = "TDIALECT";

/// FNV-1a, on words.
static int64_t getChecksum(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t at = 0; at < bytes.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min<size_t>(8, bytes.size() - at));
    hash = std::rotl((hash ^ word) * 0x100000001b3, 29);
  }
  return static_cast<int64_t>(hash);
}

namespace {
struct ArtifactWriter {
  std::string bytes;

  template <std::integral T>
  void number(T &value) {
    int64_t wide = value;
    bytes.append(reinterpret_cast<const char *>(&wide), sizeof(wide));
  }
  void length(size_t &count) { number(count); }
  void text(std::string &value) {
    size_t count = value.size();
    length(count);
    bytes += value;
  }
};

/// After the first error, everything reads as 0.
struct ArtifactReader {
  std::string_view rest;
  bool isValid = true;

  template <std::integral T>
  void number(T &value) {
    int64_t wide = 0;
    isValid &= rest.size() >= sizeof(wide);
    if (isValid) {
      std::memcpy(&wide, rest.data(), sizeof(wide));
      rest.remove_prefix(sizeof(wide));
    }
    value = static_cast<T>(wide);
  }
  void length(size_t &count, size_t itemBytes = 8) {
    number(count);
    isValid &= count <= rest.size() / itemBytes;
    count = isValid ? count : 0;
  }
  void text(std::string &value) {
    size_t count = 0;
    length(count, 1);
    value = rest.substr(0, count);
    rest.remove_prefix(count);
  }
};
} // namespace

template <typename Stream>
static void visit(Stream &stream, Artifact &artifact, int64_t version) {
  auto list = [&](auto &items, auto visitItem) {
    size_t count = items.size();
    stream.length(count);
    items.resize(count);
    std::ranges::for_each(items, visitItem);
  };
  auto number = [&](auto &value) { stream.number(value); };
  auto guard = [&](Guard &item) {
    number(item.dtype.code);
    number(item.dtype.bits);
    number(item.isSignless);
    number(item.isTensor);
    number(item.isDataDependent);
    list(item.sizes, number);
    list(item.strides, number);
    list(item.trueSizes, number);
    bool isDense = item.order.has_value();
    number(isDense);
    if (isDense)
      list(item.order ? *item.order : item.order.emplace(), number);
  };
  list(artifact.arguments, guard);
  list(artifact.results, guard);
  number(artifact.isForGpu);
  number(artifact.cpuLevel);
  list(artifact.kernels, [&](Artifact::Kernels &kernels) {
    stream.text(kernels.name);
    stream.text(kernels.ptx);
    list(kernels.cubins, [&](Artifact::Cubin &cubin) {
      number(cubin.chip);
      stream.text(cubin.image);
    });
  });
  stream.text(artifact.object);
  if (version >= 2)
    for (Guard &argument : artifact.arguments)
      number(argument.isUpdated);
}

std::string Artifact::serialize() const {
  ArtifactWriter writer{std::string(kMagic)};
  int64_t version = TD_ABI_VERSION;
  writer.number(version);
  Artifact copy = *this;
  visit(writer, copy, version);
  int64_t checksum = getChecksum(writer.bytes);
  writer.number(checksum);
  return writer.bytes;
}

static bool isConsistent(const Guard &guard) {
  size_t rank = guard.sizes.size();
  std::vector<int64_t> dims(rank);
  std::iota(dims.begin(), dims.end(), 0);
  return rank <= TD_MAX_RANK && guard.strides.size() == rank &&
         guard.dtype.bits >= 8 &&
         (guard.dtype.code != TD_COMPLEX || guard.dtype.bits >= 16) &&
         guard.dtype.bits <= 128 &&
         (guard.trueSizes.empty() || guard.trueSizes.size() == rank) &&
         (!guard.order || std::ranges::is_permutation(*guard.order, dims));
}

Status Artifact::deserialize(std::string_view bytes, Artifact &artifact) {
  if (!bytes.starts_with(kMagic))
    return Status::error("this is not a compiled TensorDialect function");
  ArtifactReader reader{bytes.substr(kMagic.size())};
  int64_t version = 0, checksum = 0;
  reader.number(version);
  if (Status status = checkAbiVersion(version);
      reader.isValid && status.failed())
    return status;
  visit(reader, artifact, version);
  reader.number(checksum);
  if (!reader.isValid || !reader.rest.empty() ||
      checksum !=
          getChecksum(bytes.substr(0, bytes.size() - sizeof(checksum))) ||
      !std::ranges::all_of(artifact.arguments, isConsistent) ||
      !std::ranges::all_of(artifact.results, isConsistent))
    return Status::error("the compiled function is damaged; compile it again");
  return {};
}

Status runtime::checkAbiVersion(int64_t version) {
  if (version >= 1 && version <= TD_ABI_VERSION)
    return {};
  return Status::error(
      "the function was compiled for version " + std::to_string(version) +
      " of the ABI, and this runtime knows those up to " +
      std::to_string(TD_ABI_VERSION) + "; install a newer runtime");
}

int64_t runtime::getCpuLevel() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("popcnt"))
    return 1;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2"))
    return 2;
  bool isWide = __builtin_cpu_supports("avx512bw") &&
                __builtin_cpu_supports("avx512cd") &&
                __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512vl");
  return isWide ? 4 : 3;
#else
  return 0;
#endif
}
