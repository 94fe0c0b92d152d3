//===- ThreadPool.cpp - Threads that wait for parallel loops --------------===//

#include "Runtime/Cpu/ThreadPool.h"

#include <algorithm>
#include <chrono>
#include <dlfcn.h>
#include <fstream>
#include <sched.h>
#include <thread>
#include <unistd.h>

using namespace mlir::td::runtime;

/// Enough runs that a slow thread holds the others up only briefly.
static constexpr int64_t kRunsPerThread = 16;
/// Loops come in bursts, and waking a sleeping thread takes about this long.
static constexpr std::chrono::microseconds kSpinTime(50);

/// The cores of the affinity mask, or fewer under a container's quota.
static unsigned countUsableCores() {
  cpu_set_t cores;
  int64_t count = sched_getaffinity(0, sizeof(cores), &cores) == 0
                      ? CPU_COUNT(&cores)
                      : std::thread::hardware_concurrency();
  int64_t quota = 0, period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    count = std::min(count, (quota + period - 1) / period);
  return std::max<int64_t>(count, 1);
}

/// Returns the first other value that `word` takes.
static uint32_t awaitChange(const std::atomic<uint32_t> &word, uint32_t old) {
  auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (word == old && std::chrono::steady_clock::now() < deadline) {
  }
  word.wait(old);
  return word;
}

/// Stores that bypass the caches are not ordered with the others.
static void drainStores() {
#ifdef __SSE__
  __builtin_ia32_sfence();
#endif
}

namespace {
/// GCC's interface, which the runtimes of LLVM and Intel have too.
struct OpenMP {
  void (*parallel)(void (*work)(void *), void *data, unsigned threads,
                   unsigned flags);
  int (*getMaxThreads)();
};
} // namespace
static std::atomic<const OpenMP *> sharedThreads = nullptr;

Status mlir::td::runtime::shareThreads(const char *library) {
  void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  void *parallel = handle ? dlsym(handle, "GOMP_parallel") : nullptr;
  void *count = handle ? dlsym(handle, "omp_get_max_threads") : nullptr;
  if (!parallel || !count)
    return Status::error(std::string(library ? library : "the program") +
                         " is not loaded, or has no OpenMP runtime");
  // A loop may be using the last one, so none is freed.
  sharedThreads =
      new OpenMP{reinterpret_cast<decltype(OpenMP::parallel)>(parallel),
                 reinterpret_cast<decltype(OpenMP::getMaxThreads)>(count)};
  return {};
}

ThreadPool::ThreadPool(unsigned threads)
    : size(threads != 0 ? threads : countUsableCores()), process(getpid()) {}

ThreadPool::~ThreadPool() {
  loop = {};
  ++generation;
  generation.notify_all();
  for (pthread_t worker : workers)
    pthread_join(worker, nullptr);
}

/// Makes do with the threads that the system grants.
void ThreadPool::start() {
  auto main = [](void *pool) -> void * {
    static_cast<ThreadPool *>(pool)->serve();
    return nullptr;
  };
  pthread_t worker{};
  while (workers.size() + 1 < size &&
         pthread_create(&worker, nullptr, main, this) == 0)
    workers.push_back(worker);
}

void ThreadPool::serve() {
  for (uint32_t seen = awaitChange(generation, 0); loop.task;
       seen = awaitChange(generation, seen)) {
    work(&loop);
    if (--busyWorkers == 0)
      busyWorkers.notify_one();
  }
}

void ThreadPool::work(void *loop) {
  auto &[task, environment, items, run, next] = *static_cast<Loop *>(loop);
  for (int64_t begin = 0;
       (begin = std::atomic_ref(next).fetch_add(run)) < items;)
    task(environment, begin, std::min(begin + run, items));
  drainStores();
}

int ThreadPool::countThreads() const {
  const OpenMP *shared = sharedThreads;
  return shared ? shared->getMaxThreads() : static_cast<int>(size);
}

void ThreadPool::run(Device::Task task, void *environment, int64_t items,
                     int64_t grain) {
  if (items <= 0)
    return;
  struct T {
    std::chrono::steady_clock::time_point t = std::chrono::steady_clock::now();
    int64_t n;
    ~T() {
      if (getenv("TD_TIMES"))
        fprintf(stderr, "%ld:%.0f ", n,
                std::chrono::duration<double, std::micro>(
                    std::chrono::steady_clock::now() - t)
                    .count());
    }
  } tt;
  tt.n = items; // TEMP
  const OpenMP *shared = sharedThreads;
  int64_t threads = items / 2 < grain ? 1 : countThreads();
  // A caller that finds the workers taken does its loop alone.
  std::unique_lock lock(owner, std::defer_lock);
  // So does a forked process, which has none.
  if (threads == 1 || getpid() != process || (!shared && !lock.try_lock())) {
    task(environment, 0, items);
    return drainStores();
  }
  Loop next{task, environment, items,
            std::max({grain, items / (threads * kRunsPerThread), int64_t{1}})};
  if (shared)
    return shared->parallel(work, &next, /*threads=*/0, /*flags=*/0);
  if (generation == 0)
    start();
  loop = next;
  busyWorkers = workers.size();
  ++generation;
  generation.notify_all();
  work(&loop);
  for (uint32_t busy = busyWorkers; busy != 0;)
    busy = awaitChange(busyWorkers, busy);
}
