//===- DiskCache.cpp - Artifacts, kept between processes ------------------===//

#include "Execution/Cache/DiskCache.h"

#include "llvm/ADT/ScopeExit.h"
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
#include <unistd.h>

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

/// An entry is machine code: whoever can write it can run anything.
static bool isPrivate(const fs::file_status &status) {
  return status.getUser() == geteuid() &&
         (status.permissions() & (fs::group_write | fs::others_write)) == 0;
}

static bool isPrivate(const std::string &folder) {
  fs::file_status status;
  return !fs::status(folder, status) && isPrivate(status);
}

CacheEntry::CacheEntry(StringRef folder, ArrayRef<std::string> parts)
    : folder(folder) {
  if (folder.empty())
    return;
  runtime::ForkBarrier barrier;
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
  int descriptor = -1;
  if (!isPrivate(folder) || fs::openFileForRead(path, descriptor))
    return std::nullopt;
  llvm::scope_exit closes([&] { close(descriptor); });
  // A folder above may let others swap this one, so the open file counts too.
  fs::file_status status;
  if (fs::status(descriptor, status) || !isPrivate(status))
    return std::nullopt;
  auto file = llvm::MemoryBuffer::getOpenFile(
      descriptor, path, status.getSize(), /*RequiresNullTerminator=*/false,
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
  if (folder.empty() ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all) ||
      !isPrivate(folder))
    return;
  int descriptor = -1;
  SmallString<128> temporary;
  if (fs::createUniqueFile(path + "-%%%%%%%%", descriptor, temporary,
                           fs::OF_None, fs::owner_read | fs::owner_write))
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
