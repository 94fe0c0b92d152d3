//===- Task.h - A function that the thread pool runs ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_TASK_H
#define TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_TASK_H

#include "Conversion/Schedule/Operand.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::td::cpu {

/// A cache line, and the widest vector. LLVM splits it for narrower machines.
inline constexpr int64_t kVectorBytes = 64;
/// Every machine has vectors this wide, and can store them around the caches.
inline constexpr int64_t kSmallVectorBytes = 16;

/// Handles the items from `begin` up to `end`. The host's values reach it
/// through a block of memory.
class Task final : public Kernel {
public:
  Task(Host &host, StringRef name);

  /// Stack memory, aligned for vectors.
  Ptr allocateScratch(int64_t bytes);
  /// Ends the function, and has the host run it over `items`, each of which
  /// moves about `itemBytes`.
  void run(Expr items, Expr itemBytes);

  /// Weights that are mapped from a file lie at any address.
  int64_t getLoadAlignment(const Buffer &) const override { return 1; }
  Int loadConsecutive(Ptr first, int64_t lanes, const Buffer &buffer,
                      Value mask) override {
    return first.loadMasked(getLanesType(lanes, buffer.elementBytes), 1, mask);
  }

  void storeConsecutive(Ptr first, Int values, const Buffer &buffer,
                        Value mask) override;
  void accumulate(Ptr place, Value value, const Buffer &buffer,
                  Value mask) override;

  /// Whether `loadStrided` takes two loads and a shuffle.
  static bool hasShortStride(const Operand &input);
  /// Neighbours in the innermost loop, at any stride.
  Int loadStrided(const Operand &input, Int offset, int64_t lanes);
  void storeStrided(const Operand &output, Int offset, Int values);
  /// A mask of `lanes` whose first `count` are on.
  Int firstLanes(int64_t lanes, Int count);
  /// Calls the member of `runtime::Routines` at `offset`.
  void callRoutine(int64_t offset, ArrayRef<Value> arguments);

  /// Cuts the positions from `first` up to `last` in `extents` at the ends of
  /// the rows. `body` gets the coordinates and the position of a run's start,
  /// its end, and the carried values.
  Ints forEachRun(ArrayRef<Expr> extents, Int first, Int last, Ints carried,
                  function_ref<Ints(Ints, Int, Int, Ints)> body);

  Int begin, end;

private:
  Value addParameter(Value hostValue) override;

  LLVM::LLVMFuncOp function;
  SmallVector<Value> hostValues;
  std::optional<Int> routines;
};

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_TASK_H
