//===- Locks.cpp - Locks that a forked process can still take -------------===//

#include "TensorDialect/Runtime/Locks.h"

#include "TensorDialect/Runtime/Interrupts.h"

#include <pthread.h>
#include <thread>
#include <unistd.h>

using namespace mlir::td::runtime;

/// A fork that waits goes before new barriers, or it might never be reached.
static constexpr pthread_rwlock_t kOpenGate =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_rwlock_t gate = kOpenGate;
static thread_local unsigned barriers = 0;

[[gnu::constructor]] static void watchForks() {
  pthread_atfork(
      [] {
        if (barriers == 0)
          pthread_rwlock_wrlock(&gate);
      },
      [] {
        if (barriers == 0)
          pthread_rwlock_unlock(&gate);
      },
      [] {
        gate = kOpenGate;
        if (barriers != 0)
          pthread_rwlock_rdlock(&gate);
      });
}

void ForkBarrier::raise() {
  if (barriers++ == 0)
    pthread_rwlock_rdlock(&gate);
}

void ForkBarrier::lower() {
  if (--barriers == 0)
    pthread_rwlock_unlock(&gate);
}

static constexpr std::chrono::microseconds kTurnPause{200};

bool Turn::try_lock() {
  uint64_t process = getpid(), own = process << 32 | gettid(), seen = holder;
  if (seen == own) {
    ++depth;
    return true;
  }
  if (seen >> 32 == process || !holder.compare_exchange_strong(seen, own))
    return false;
  depth = 1;
  return true;
}

void Turn::lock() {
  while (!try_lock())
    std::this_thread::sleep_for(kTurnPause);
}

bool Turn::lockInterruptibly() {
  for (Interrupts interrupts; !try_lock();) {
    if (interrupts.poll())
      return false;
    std::this_thread::sleep_for(kTurnPause);
  }
  return true;
}

void Turn::unlock() {
  if (--depth == 0)
    holder = 0;
}
