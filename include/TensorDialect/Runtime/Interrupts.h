//===- Interrupts.h - Asking the host program whether to stop ---*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_INTERRUPTS_H
#define TENSORDIALECT_RUNTIME_INTERRUPTS_H

#include <chrono>

namespace mlir::td::runtime {

/// For one piece of work. Work that is short never asks.
class Interrupts {
public:
  static constexpr std::chrono::milliseconds kPeriod{100};

  /// As `tdSetInterruptHook`.
  static void setHook(bool (*hook)());

  /// Whether to stop. It costs little between the times at which it asks.
  bool poll();

private:
  std::chrono::nanoseconds next{0};
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_INTERRUPTS_H
