//===- Gil.h - Leaving Python's lock, and getting it back -------*- C++ -*-===//

#ifndef TENSORDIALECT_PYTHON_NATIVE_GIL_H
#define TENSORDIALECT_PYTHON_NATIVE_GIL_H

#include <nanobind/nanobind.h>

#include <cxxabi.h>

namespace td::python {

/// Sets up the runtime's interrupts, and the end of daemon threads.
void initializeThreads();

[[noreturn]] void sleepForever();

/// Once Python is exiting, it ends a daemon thread that asks for the lock by
/// unwinding its stack, which would run our destructors without the lock. So
/// whatever may ask for it runs in here.
template <typename Function>
decltype(auto) mayTakeGil(Function &&function) {
  try {
    return function();
  } catch (abi::__forced_unwind &) {
    sleepForever();
  }
}

/// Releases the lock. Signal handlers still run during long work, and the
/// exception of one makes that work fail.
class WithoutGil {
public:
  WithoutGil();
  WithoutGil(const WithoutGil &) = delete;
  ~WithoutGil();

private:
  PyThreadState *outer;
};
/// Throws that exception, if there is one.
void rethrowInterrupt();

/// On any thread.
class WithGil {
public:
  WithGil();
  WithGil(const WithGil &) = delete;
  ~WithGil() { PyGILState_Release(state); }

private:
  PyGILState_STATE state;
};

} // namespace td::python

#endif // TENSORDIALECT_PYTHON_NATIVE_GIL_H
