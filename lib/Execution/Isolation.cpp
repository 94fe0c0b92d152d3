//===- Isolation.cpp - Work that cannot take its caller down --------------===//
//
// MLIR's parsers and passes trust their input, and some crash on what they do
// not expect. LLVM's CrashRecoveryContext would keep the process's handlers for
// good, and cannot recover from an overflow of the stack.
//
//===----------------------------------------------------------------------===//

#include "Execution/Isolation.h"

#include "TensorDialect/Runtime/Interrupts.h"
#include "TensorDialect/Runtime/Locks.h"
#include "llvm/Support/ErrorHandling.h"

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <deque>
#include <future>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

using namespace mlir::td;
using runtime::Status;

static constexpr size_t kWorkStackBytes = size_t{64} << 20,
                        kStackGuardBytes = size_t{1} << 20,
                        kHandlerStackBytes = size_t{128} << 10;
/// The lowest priority. With a higher one, it takes a busy core from a call for
/// two time slices in a row.
static constexpr int kBackgroundNiceness = 19;
static constexpr std::array kCrashes = {SIGSEGV, SIGBUS,  SIGILL,
                                        SIGFPE,  SIGABRT, SIGTRAP};

namespace {
struct Job {
  IsolatedWork work;
  std::atomic<bool> isAbandoned = false;
  std::promise<Status> outcome = {};

  sigjmp_buf escape = {};
  /// The handlers may not allocate.
  std::array<char, 512> cause = {};
  const char *stackTop = nullptr;
};

/// The process's handlers are ours only while a job runs.
class CrashHandlers {
public:
  explicit CrashHandlers(Job &job);
  ~CrashHandlers();

private:
  [[noreturn]] static void escape(Job &job, const char *cause);
  static void onSignal(int signal, siginfo_t *info, void *);
  static void onFatalError(void *, const char *reason, bool);

  std::unique_ptr<std::array<char, kHandlerStackBytes>> stack{
      new std::array<char, kHandlerStackBytes>};
  stack_t otherStack = {};

  static inline std::mutex mutex;
  static inline unsigned jobs = 0;
  static inline std::array<struct sigaction, NSIG> previous;
  /// A `thread_local` of a loaded library may allocate on its first use.
  static inline const pthread_key_t current = [] {
    pthread_key_t key{};
    pthread_key_create(&key, nullptr);
    return key;
  }();
};
} // namespace

void CrashHandlers::escape(Job &job, const char *cause) {
  strncpy(job.cause.data(), cause, job.cause.size() - 1);
  siglongjmp(job.escape, 1); // NOLINT(*-avoid-setjmp-longjmp): from a handler.
}

void CrashHandlers::onSignal(int signal, siginfo_t *info, void *) {
  auto *job = static_cast<Job *>(pthread_getspecific(current));
  bool wasSent = info->si_code <= 0;
  if (!job || (wasSent && info->si_pid != getpid())) {
    // A faulting instruction runs again, and then meets the other handler.
    sigaction(signal, &previous[signal], nullptr);
    if (wasSent)
      raise(signal);
    return;
  }
  auto depth = reinterpret_cast<uintptr_t>(job->stackTop) -
               reinterpret_cast<uintptr_t>(info->si_addr);
  bool isOverflow =
      signal == SIGSEGV && depth < kWorkStackBytes + kStackGuardBytes;
  escape(*job, isOverflow
                   ? "it ran out of stack; the input is nested too deeply"
                   : sigdescr_np(signal));
}

void CrashHandlers::onFatalError(void *, const char *reason, bool) {
  if (auto *job = static_cast<Job *>(pthread_getspecific(current)))
    escape(*job, reason);
  fprintf(stderr, "LLVM ERROR: %s\n", reason);
  abort();
}

CrashHandlers::CrashHandlers(Job &job) {
  stack_t own = {.ss_sp = stack->data(), .ss_size = stack->size()};
  sigaltstack(&own, &otherStack);
  std::scoped_lock lock(mutex);
  if (jobs++ == 0) {
    struct sigaction action = {};
    action.sa_sigaction = onSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int signal : kCrashes)
      sigaction(signal, &action, &previous[signal]);
    llvm::install_fatal_error_handler(onFatalError);
    llvm::install_bad_alloc_error_handler([](void *, const char *, bool) {
      onFatalError({}, "out of memory", {});
    });
  }
  pthread_setspecific(current, &job);
}

CrashHandlers::~CrashHandlers() {
  pthread_setspecific(current, nullptr);
  sigaltstack(&otherStack, nullptr);
  std::scoped_lock lock(mutex);
  if (--jobs != 0)
    return;
  llvm::remove_fatal_error_handler();
  llvm::remove_bad_alloc_error_handler();
  for (int signal : kCrashes) {
    // Another thread may have put its own in place meanwhile.
    struct sigaction found = {};
    sigaction(signal, nullptr, &found);
    if (found.sa_sigaction == onSignal)
      sigaction(signal, &previous[signal], nullptr);
  }
}

static Status runJob(Job &job) {
  // LLVM has locks and lazy statics of its own, which a child must not inherit.
  runtime::ForkBarrier barrier;
  CrashHandlers handlers(job);
  job.stackTop = static_cast<const char *>(__builtin_frame_address(0));
  // NOLINTNEXTLINE(*-avoid-setjmp-longjmp): no other way leads out of a crash.
  if (sigsetjmp(job.escape, /*savemask=*/1) == 0)
    return job.work(job.isAbandoned);
  return Status::error(
      std::string("error: the compiler crashed on this input, which may be "
                  "malformed: ") +
          job.cause.data(),
      "", TD_ERROR_SOURCE);
}

/// Returns 0, or the system's reason for a refusal.
static int startThread(std::function<void()> work) {
  using Work = std::function<void()>;
  auto main = [](void *given) -> void * {
    (*std::unique_ptr<Work>(static_cast<Work *>(given)))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kWorkStackBytes);
  pthread_attr_setguardsize(&attributes, kStackGuardBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  auto *owned = new Work(std::move(work));
  int refusal = pthread_create(&thread, &attributes, main, owned);
  pthread_attr_destroy(&attributes);
  if (refusal != 0)
    delete owned;
  return refusal;
}

namespace {
/// Its thread lives while there is work.
struct Backlog {
  static Backlog &get() {
    // It is never destroyed, since its thread may outlive everything else.
    static Backlog &backlog = *new Backlog;
    return backlog;
  }

  /// Null if nothing is left, and the thread must then end.
  std::function<void()> take() {
    std::scoped_lock lock(mutex);
    if (waiting.empty()) {
      process = 0;
      return nullptr;
    }
    std::function<void()> work = std::move(waiting.front());
    waiting.pop_front();
    return work;
  }

  runtime::Mutex mutex;
  std::deque<std::function<void()>> waiting;
  /// The one that has the thread; or 0.
  pid_t process = 0;
};
} // namespace

static thread_local bool isInBackground = false;

static void serveBacklog() {
  isInBackground = true;
  setpriority(PRIO_PROCESS, gettid(), kBackgroundNiceness);
  while (std::function<void()> work = Backlog::get().take())
    work();
}

bool mlir::td::runInBackground(std::function<void()> work) {
  Backlog &backlog = Backlog::get();
  std::scoped_lock lock(backlog.mutex);
  if (backlog.process != getpid()) {
    backlog.waiting.clear();
    if (startThread(serveBacklog) != 0)
      return false;
    backlog.process = getpid();
  }
  backlog.waiting.push_back(std::move(work));
  return true;
}

Status mlir::td::runIsolated(IsolatedWork work) {
  auto job = std::make_shared<Job>();
  job->work = std::move(work);
  if (isInBackground)
    return runJob(*job);
  std::future<Status> outcome = job->outcome.get_future();
  if (int refusal =
          startThread([job] { job->outcome.set_value(runJob(*job)); }))
    return Status::error(std::string("cannot start a thread to compile on: ") +
                         strerror(refusal));
  runtime::Interrupts interrupts;
  while (outcome.wait_for(runtime::Interrupts::kPeriod / 4) !=
         std::future_status::ready) {
    if (interrupts.poll()) {
      job->isAbandoned = true;
      return Status::interrupted();
    }
  }
  return outcome.get();
}
