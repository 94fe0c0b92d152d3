//===- Reaper.h - The thread that frees idle memory -------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_MEMORY_REAPER_H
#define TENSORDIALECT_LIB_RUNTIME_MEMORY_REAPER_H

#include "Runtime/Memory/BlockCache.h"

#include <chrono>
#include <set>

namespace mlir::td::runtime {

/// It visits every cache at intervals, and runs only while one has idle blocks.
class Reaper {
public:
  /// A block is freed after one to two of these.
  static constexpr std::chrono::seconds kInterval{4};

  static Reaper &get();

  void add(BlockCache &cache);
  void remove(BlockCache &cache);
  void wake();

private:
  Reaper();
  void run();

  Mutex mutex;
  std::set<BlockCache *> caches;
  std::atomic<bool> isAwake = false;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_MEMORY_REAPER_H
