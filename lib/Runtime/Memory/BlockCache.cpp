//===- BlockCache.cpp - Freed memory, kept for reuse ----------------------===//

#include "Runtime/Memory/BlockCache.h"

#include "Runtime/Memory/Reaper.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

using namespace mlir::td::runtime;

/// Sizes are rounded up by at most a sixteenth, so that results whose size
/// varies a little from call to call share blocks.
static uint64_t getSizeClass(uint64_t bytes) {
  uint64_t unit = std::max<uint64_t>(std::bit_floor(bytes) / 16, 256);
  return std::max((bytes + unit - 1) / unit * unit, unit);
}

/// Less is not worth a thread.
static constexpr uint64_t kNegligibleBytes = uint64_t{1} << 20;

BlockCache::BlockCache(Acquire acquire, Release release, bool isEnabled)
    : acquire(std::move(acquire)), release(std::move(release)),
      isEnabled(isEnabled) {
  Reaper::get().add(*this);
}

BlockCache::~BlockCache() {
  Reaper::get().remove(*this);
  trim(0);
}

bool BlockCache::isWanted() {
  const char *setting = std::getenv("TD_BLOCK_CACHE");
  return !setting || std::string_view(setting) != "0";
}

void BlockCache::trim(uint64_t bytes) {
  std::scoped_lock lock(mutex);
  while (idleBytes > bytes) {
    auto oldest = idle.extract(std::ranges::min_element(
        idle, {}, [](const auto &entry) { return entry.first.second; }));
    idleBytes -= oldest.key().first;
    release(oldest.mapped(), oldest.key().first);
  }
}

bool BlockCache::releaseStale() {
  std::vector<std::pair<void *, uint64_t>> stale;
  std::unique_lock lock(mutex);
  std::erase_if(idle, [&](const auto &entry) {
    auto [size, since] = entry.first;
    if (since > clockAtLastVisit)
      return false;
    stale.emplace_back(entry.second, size);
    idleBytes -= size;
    return true;
  });
  clockAtLastVisit = clock;
  bool hasMore = !idle.empty();
  // A GPU's allocator waits for the device.
  lock.unlock();
  for (auto [block, size] : stale)
    release(block, size);
  return hasMore;
}

void *BlockCache::take(uint64_t size) {
  std::scoped_lock lock(mutex);
  void *block = nullptr;
  // The latest of that size is the likeliest to be in a cache.
  auto after = idle.lower_bound({size + 1, 0});
  if (after != idle.begin() && std::prev(after)->first.first == size) {
    block = idle.extract(std::prev(after)).mapped();
    idleBytes -= size;
  } else if (block = acquire(size); !block) {
    trim(0);
    block = acquire(size);
  }
  if (block) {
    usedBytes += size;
    peakBytes = std::max(peakBytes, usedBytes);
  }
  return block;
}

void BlockCache::giveBack(void *block, uint64_t size) {
  std::scoped_lock lock(mutex);
  usedBytes -= size;
  if (!isEnabled)
    return release(block, size);
  trim(2 * peakBytes - usedBytes - size);
  idle.emplace(std::pair(size, ++clock), block);
  idleBytes += size;
  if (idleBytes >= kNegligibleBytes)
    Reaper::get().wake();
}

Status BlockCache::allocate(uint64_t bytes, Storage &storage) {
  if (bytes >> 63 != 0)
    return Status::error("cannot allocate a buffer whose size is negative, or "
                         "overflows");
  uint64_t size =
      isEnabled ? getSizeClass(bytes) : std::max<uint64_t>(bytes, 1);
  void *block = take(size);
  if (!block)
    return Status::error("out of memory: cannot allocate " +
                         std::to_string(bytes) + " bytes");
  storage =
      Storage(block, [this, size](void *freed) { giveBack(freed, size); });
  return {};
}
