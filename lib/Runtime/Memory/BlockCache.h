//===- BlockCache.h - Freed memory, kept for reuse --------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_MEMORY_BLOCKCACHE_H
#define TENSORDIALECT_LIB_RUNTIME_MEMORY_BLOCKCACHE_H

#include "TensorDialect/Runtime/Device.h"

#include <functional>
#include <map>

namespace mlir::td::runtime {

/// Fresh pages cost more than the copy into them, and a GPU's allocator waits
/// for the device, so both kinds of memory are reused. A call may need
/// different blocks at different times, so the cache holds up to twice what was
/// once in use together, until the `Reaper` finds it idle for long.
class BlockCache {
public:
  /// Null if there is no memory.
  using Acquire = std::function<void *(uint64_t bytes)>;
  using Release = std::function<void(void *, uint64_t bytes)>;

  /// A cache that is not enabled passes each request on as it is.
  BlockCache(Acquire acquire, Release release, bool isEnabled = true);
  ~BlockCache();

  /// False under `TD_BLOCK_CACHE=0`.
  static bool isWanted();

  Status allocate(uint64_t bytes, Storage &storage);
  /// Releases the blocks that have been idle longest until they hold at most
  /// `bytes`.
  void trim(uint64_t bytes);
  /// Releases the blocks that were idle at the last call too. Returns whether
  /// others are left.
  bool releaseStale();

private:
  void *take(uint64_t size);
  void giveBack(void *block, uint64_t size);

  Acquire acquire;
  Release release;
  bool isEnabled;
  ForkSafe<std::recursive_mutex> mutex;
  /// By size, and by when they were given back.
  std::map<std::pair<uint64_t, uint64_t>, void *> idle;
  uint64_t clock = 0, clockAtLastVisit = 0;
  uint64_t idleBytes = 0, usedBytes = 0, peakBytes = 0;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_MEMORY_BLOCKCACHE_H
