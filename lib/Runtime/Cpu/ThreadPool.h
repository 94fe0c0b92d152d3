//===- ThreadPool.h - Threads that wait for parallel loops ------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_CPU_THREADPOOL_H
#define TENSORDIALECT_LIB_RUNTIME_CPU_THREADPOOL_H

#include "TensorDialect/Runtime/Device.h"

#include <atomic>
#include <mutex>
#include <pthread.h>
#include <vector>

namespace mlir::td::runtime {

/// The calling thread works too. The others start with the first loop that is
/// large enough to share.
class ThreadPool {
public:
  /// With 0 threads, one for each core that the process may use.
  explicit ThreadPool(unsigned threads);
  ~ThreadPool();

  unsigned getSize() const { return size; }
  /// Its own, or those that it shares.
  int countThreads() const;
  void run(Device::Task task, void *environment, int64_t items, int64_t grain);

private:
  void start();
  void serve();

  struct Loop {
    Device::Task task = nullptr;
    void *environment = nullptr;
    int64_t items = 0, run = 0;
    alignas(std::atomic_ref<int64_t>::required_alignment) int64_t next = 0;
  };
  static void work(void *loop);

  unsigned size;
  pid_t process;
  std::vector<pthread_t> workers;
  /// Held by the thread whose loop the workers are on.
  std::mutex owner;
  /// Without a task, it tells the workers to stop.
  Loop loop;

  std::atomic<uint32_t> generation = 0, busyWorkers = 0;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_CPU_THREADPOOL_H
