//===- Reaper.cpp - The thread that frees idle memory ---------------------===//

#include "Runtime/Memory/Reaper.h"

#include <csignal>
#include <pthread.h>
#include <thread>

using namespace mlir::td::runtime;

Reaper::Reaper() {
  // A child has no such thread.
  pthread_atfork(nullptr, nullptr, [] { get().isAwake = false; });
}

Reaper &Reaper::get() {
  // It is never destroyed, since its thread may outlive everything else.
  static Reaper &reaper = *new Reaper;
  return reaper;
}

void Reaper::add(BlockCache &cache) {
  std::scoped_lock lock(mutex);
  caches.insert(&cache);
}

void Reaper::remove(BlockCache &cache) {
  std::scoped_lock lock(mutex);
  caches.erase(&cache);
}

void Reaper::wake() {
  if (isAwake.load(std::memory_order_relaxed) || isAwake.exchange(true))
    return;
  auto main = [](void *) -> void * {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    get().run();
    return nullptr;
  };
  // If the system grants no thread, the next idle block asks again.
  if (pthread_t thread{}; pthread_create(&thread, nullptr, main, nullptr) == 0)
    pthread_detach(thread);
  else
    isAwake = false;
}

void Reaper::run() {
  bool hasMore = false;
  do {
    std::this_thread::sleep_for(kInterval);
    // A block that falls idle after its cache's visit starts another thread.
    isAwake = hasMore = false;
    std::scoped_lock lock(mutex);
    for (BlockCache *cache : caches)
      hasMore |= cache->releaseStale();
  } while (hasMore && !isAwake.exchange(true));
}
