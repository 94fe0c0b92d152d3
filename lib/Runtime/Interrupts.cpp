//===- Interrupts.cpp - Asking the host program whether to stop -----------===//

#include "TensorDialect/Runtime/Interrupts.h"

#include <atomic>
#include <ctime>

using namespace mlir::td::runtime;

static std::atomic<bool (*)()> interruptHook = nullptr;

void Interrupts::setHook(bool (*hook)()) { interruptHook = hook; }

bool Interrupts::poll() {
  bool (*hook)() = interruptHook.load(std::memory_order_acquire);
  if (!hook)
    return false;
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  auto now = std::chrono::seconds(time.tv_sec) +
             std::chrono::nanoseconds(time.tv_nsec);
  if (now < next)
    return false;
  bool isFirst = next.count() == 0;
  next = now + kPeriod;
  return !isFirst && hook();
}
