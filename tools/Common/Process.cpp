//===- Process.cpp - How a tool starts and ends ---------------------------===//

#include "Common/Process.h"
#include "Common/Version.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <csignal>
#include <pthread.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::td;

LogicalResult td::reportError(const Twine &message) {
  llvm::WithColor::error() << message << "\n";
  return failure();
}

/// It allocates nothing, and removes the files that are half written.
[[noreturn]] static void giveUp(StringRef message) {
  for (StringRef part : {StringRef("error: "), message, StringRef("\n")})
    if (write(STDERR_FILENO, part.data(), part.size()) < 0)
      break;
  llvm::sys::RunInterruptHandlers();
  _exit(1);
}

/// MLIR's parsers and passes crash on some malformed input. A fault in the
/// stack, or just below it, means that it could not grow.
static void catchCrashes() {
  constexpr size_t kLargestFrame = size_t{1} << 20;
  static uintptr_t lowest, highest;
  pthread_attr_t thread;
  void *start = nullptr;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &thread) != 0)
    return;
  pthread_attr_getstack(&thread, &start, &size);
  pthread_attr_destroy(&thread);
  lowest = reinterpret_cast<uintptr_t>(start) - kLargestFrame;
  highest = reinterpret_cast<uintptr_t>(start) + size;

  struct sigaction action = {};
  // LLVM has set up the other stack.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  action.sa_sigaction = [](int signal, siginfo_t *fault, void *) {
    auto address = reinterpret_cast<uintptr_t>(fault->si_addr);
    if (signal == SIGSEGV && lowest <= address && address < highest)
      giveUp(
          "out of stack: the input is nested too deeply, or memory is short");
    if (getenv("TD_STACK_TRACE"))
      llvm::sys::PrintStackTrace(llvm::errs());
    giveUp("the compiler crashed on this input, which may be malformed; set "
           "TD_STACK_TRACE=1 to see where");
  };
  for (int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP})
    sigaction(signal, &action, nullptr);
}

Process::Process(int &argc, char **&argv) : llvm(argc, argv) {
  std::signal(SIGXFSZ, SIG_IGN);
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { giveUp("out of memory"); });
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { giveUp(reason); });
  catchCrashes();
  // `--help` exits by itself, and the library destroys no statics.
  on_exit([](int, void *) { llvm::outs().flush(); }, nullptr);
  setVersionPrinter();
}

void Process::dropForeignOptions() {
  SmallVector<llvm::cl::Option *> foreign;
  for (const auto &[name, option] : llvm::cl::getRegisteredOptions())
    if (!llvm::is_contained({"h", "help", "version"}, name))
      foreign.push_back(option);
  for (llvm::cl::Option *option : foreign)
    option->removeArgument();
}

LogicalResult td::flushStandardOutput() {
  llvm::outs().flush();
  std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  return error ? reportError("cannot write the standard output: " +
                             error.message())
               : success();
}

int Process::finish(LogicalResult result) {
  return succeeded(flushStandardOutput()) && succeeded(result) ? 0 : 1;
}
