//===- Locks.h - Locks that a forked process can still take -----*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_LOCKS_H
#define TENSORDIALECT_RUNTIME_LOCKS_H

#include <atomic>
#include <mutex>

namespace mlir::td::runtime {

/// While one lives, `fork` in another thread waits. They nest. The thread that
/// forks may hold Python's lock, so none may live across a user's callback.
struct ForkBarrier {
  ForkBarrier() { raise(); }
  ForkBarrier(const ForkBarrier &) = delete;
  ~ForkBarrier() { lower(); }

  static void raise();
  static void lower();
};

/// No child inherits it locked, nor what it guards half changed.
template <typename Base>
class ForkSafe {
public:
  void lock() {
    ForkBarrier::raise();
    base.lock();
  }
  void unlock() {
    base.unlock();
    ForkBarrier::lower();
  }

private:
  Base base;
};
using Mutex = ForkSafe<std::mutex>;

/// For taking turns at long work. It is recursive, does not hold up a fork, and
/// is free in the child, so it guards no data by itself.
class Turn {
public:
  void lock();
  bool try_lock(); // NOLINT(readability-identifier-naming): the standard's.
  void unlock();
  /// False if the wait was interrupted.
  bool lockInterruptibly();

private:
  /// 0, or the holder's process and thread.
  std::atomic<uint64_t> holder = 0;
  unsigned depth = 0;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_LOCKS_H
