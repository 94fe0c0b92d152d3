//===- DiskCache.cpp - Artifacts, kept between processes ------------------===//

#include "Execution/DiskCache.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SHA256.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <set>
#include <sys/stat.h>

using namespace mlir;
using namespace mlir::td;
namespace fs = llvm::sys::fs;

/// The file that holds this code changes with every build.
static std::string describeCompiler() {
  Dl_info library{};
  fs::file_status status;
  if (dladdr(reinterpret_cast<void *>(describeCompiler), &library) == 0 ||
      fs::status(library.dli_fname, status))
    (void)fs::status("/proc/self/exe", status);
  std::set<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.second)
      features.insert(feature.first().str());
  return std::to_string(status.getSize()) + " " +
         std::to_string(
             status.getLastModificationTime().time_since_epoch().count()) +
         " " + llvm::sys::getHostCPUName().str() + " " +
         llvm::join(features, ",");
}

CacheEntry::CacheEntry(StringRef folder, ArrayRef<std::string> parts)
    : folder(folder) {
  if (folder.empty())
    return;
  static const std::string compiler = describeCompiler();
  llvm::SHA256 hash;
  hash.update(compiler);
  for (const std::string &part : parts) {
    hash.update(" " + std::to_string(part.size()) + " ");
    hash.update(part);
  }
  key = llvm::toHex(hash.final(), /*LowerCase=*/true);
  // LLVM prunes the files that have this prefix, and no others.
  path = folder.str() + "/llvmcache-" + key;
}

std::optional<runtime::Artifact> CacheEntry::read() const {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false,
                                          /*IsVolatile=*/true);
  StringRef bytes = file ? (*file)->getBuffer() : "";
  runtime::Artifact artifact;
  if (!bytes.consume_front(key) ||
      runtime::Artifact::deserialize(bytes, artifact).failed())
    return std::nullopt;
  // Many file systems do not note a read.
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return artifact;
}

void CacheEntry::write(const runtime::Artifact &artifact,
                       uint64_t maxBytes) const {
  // The entries are code, so the folder is the user's alone.
  if (folder.empty() ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all))
    return;
  int descriptor = -1;
  SmallString<128> temporary;
  if (fs::createUniqueFile(path + "-%%%%%%%%", descriptor, temporary))
    return;
  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  os << key << artifact.serialize();
  os.close();
  if (os.has_error() || fs::rename(temporary, path))
    (void)fs::remove(temporary);
  os.clear_error();

  llvm::CachePruningPolicy policy;
  policy.Interval = policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizePercentageOfAvailableSpace = 0;
  policy.MaxSizeBytes = std::max<uint64_t>(maxBytes, 1);
  llvm::pruneCache(folder, policy);
}
