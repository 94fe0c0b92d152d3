//===- Update.h - A scatter, apart from its one access ----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_PATTERNS_UPDATE_H
#define TENSORDIALECT_LIB_CODEGEN_PATTERNS_UPDATE_H

#include "Codegen/Loops/LoopNest.h"

namespace mlir::td {

/// For the schedules that make the access themselves, or choose who does.
struct Update {
  /// None unless all that the access needs is computed at every point.
  static std::optional<Update> find(LoopOp scatter, HostBuilder &host);

  /// What one point does.
  struct Step {
    /// In bytes from the target's first element. It is within the target, also
    /// where the point does nothing.
    Val offset;
    Val raw, isValid;
  };
  Step evaluate(KernelBuilder &kernel, ArrayRef<Val> coordinates) const;

  /// These three take and give raw elements.
  Val getIdentity(CodeBuilder &code) const;
  Val combine(CodeBuilder &code, Val a, Val b) const;
  void accumulate(KernelBuilder &kernel, Ptr place, Val raw) const;

  bool combines() const { return kind != arith::AtomicRMWKind::assign; }
  /// Whether every order of the points gives the same bits.
  bool isExact() const;
  ValueRange getIndices() const {
    return access->getOperands().take_back(target.layout.rank());
  }

  Operation *access;
  Buffer target;
  Type element;
  arith::AtomicRMWKind kind;
  /// Its body gives the indices, the value and any condition.
  Computation parts;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_PATTERNS_UPDATE_H
