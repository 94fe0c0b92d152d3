//===- DiskCache.h - Artifacts, kept between processes ----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_CACHE_DISKCACHE_H
#define TENSORDIALECT_LIB_EXECUTION_CACHE_DISKCACHE_H

#include "TensorDialect/Runtime/Artifact.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::td {

/// One entry. Entries appear whole, by a rename, so processes need no lock. A
/// cache that cannot be read or written is only slow.
class CacheEntry {
public:
  /// The key is `parts`, with this build of the compiler and this machine's
  /// CPU. With no `folder`, there is no cache.
  CacheEntry(StringRef folder, ArrayRef<std::string> parts);

  /// Nothing if the entry is missing or damaged.
  std::optional<runtime::Artifact> read() const;
  /// The entries that were used longest ago go, until the rest fit in
  /// `maxBytes`.
  void write(const runtime::Artifact &artifact, uint64_t maxBytes) const;

private:
  std::string folder, key, path;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_EXECUTION_CACHE_DISKCACHE_H
