//===- Gil.cpp - Leaving Python's lock, and getting it back ---------------===//

#include "Gil.h"

#include "TensorDialect/CAPI/Runtime.h"

#include <exception>
#include <unistd.h>
#include <utility>

namespace td::python {

namespace nb = nanobind;

/// Set within a `WithoutGil`.
static thread_local PyThreadState *released = nullptr;
static thread_local nb::python_error *interrupt = nullptr;

void sleepForever() {
  while (true)
    pause();
}

WithoutGil::WithoutGil()
    : outer(std::exchange(released, PyEval_SaveThread())) {}

WithoutGil::~WithoutGil() {
  mayTakeGil([&] { PyEval_RestoreThread(std::exchange(released, outer)); });
}

WithGil::WithGil() {
  // Once Python has ended, there is no interpreter to give the thread a state.
  if (Py_IsInitialized() == 0 && gettid() != getpid() &&
      !PyGILState_GetThisThreadState())
    sleepForever();
  state = mayTakeGil(PyGILState_Ensure);
}

static bool runSignalHandlers() {
  // A C program in this process may use the runtime too.
  if (!released)
    return false;
  WithGil lock;
  if (mayTakeGil(PyErr_CheckSignals) != 0)
    delete std::exchange(interrupt, new nb::python_error());
  return interrupt != nullptr;
}

void rethrowInterrupt() {
  if (!interrupt)
    return;
  interrupt->restore();
  delete std::exchange(interrupt, nullptr);
  throw nb::python_error();
}

void initializeThreads() {
  tdSetInterruptHook(runSignalHandlers);
  // The same unwinding ends in `std::terminate` where it meets a destructor of
  // PyTorch's that takes the lock, as its ops between our regions have.
  static std::terminate_handler previous = std::set_terminate([] {
    if (Py_IsInitialized() == 0 && gettid() != getpid() &&
        !std::current_exception())
      sleepForever();
    previous();
  });
}

} // namespace td::python
