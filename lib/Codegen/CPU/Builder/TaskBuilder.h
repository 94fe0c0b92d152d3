//===- TaskBuilder.h - A function for the thread pool -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_CPU_BUILDER_TASKBUILDER_H
#define TENSORDIALECT_LIB_CODEGEN_CPU_BUILDER_TASKBUILDER_H

#include "Codegen/Builder/SameCode.h"
#include "Codegen/Loops/Operand.h"
#include "Codegen/Schedule/Choice.h"
#include "TensorDialect/Target/Target.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::td::cpu {

inline constexpr int64_t kVectorBytes = CpuTarget::kVectorBytes,
                         kSmallVectorBytes = CpuTarget::kSmallVectorBytes;

class CpuHostBuilder final : public HostBuilder {
public:
  CpuHostBuilder(Operation *op, SymbolTableCollection &symbols,
                 const CpuTarget &target)
      : HostBuilder(op, symbols), target(target) {}

  /// Emits the first of the chosen `candidates` that applies.
  void emitChosen(Operation *op, SmallVector<Candidate, 0> candidates);

  const CpuTarget &target;
  /// If it is set, it gets each task in place of the thread pool.
  std::function<void(Ptr function, Ptr environment, Val items, bool canFail)>
      defer;
  /// The parts of a launch often have the same code, which they then share.
  DenseSet<Operation *, SameCode> tasks;
};

inline Schedule getSchedule(StringRef name, Operation *op) {
  return {Processor::Cpu, name, op};
}

/// Handles the items from `begin` up to `end`. The host's values reach it
/// through a block of memory.
class TaskBuilder final : public KernelBuilder {
public:
  TaskBuilder(CpuHostBuilder &host, StringRef name, bool takesChunk = false);

  /// Stack memory, aligned for vectors.
  Ptr allocateScratch(int64_t bytes);
  /// Ends the function, and has the host run it over `items`, each of which
  /// moves about `itemBytes`.
  void run(Expr items, Expr itemBytes);
  /// Only ends it. Returns its address on the host, and that of its
  /// environment.
  std::pair<Ptr, Ptr> finish();

  /// Weights that are mapped from a file lie at any address.
  int64_t getLoadAlignment(const Buffer &) const override { return 1; }
  /// In a loop, through the stack. The lanes are whole bytes.
  Vals mapLanes(ArrayRef<Val> vectors, int64_t lanes,
                function_ref<Vals(Vals)> body) override;
  int64_t getPrefetchSteps() const override { return 16; }
  Val loadConsecutive(Ptr first, int64_t lanes, const Buffer &buffer,
                      Value mask) override {
    return first.loadMasked(getLanesType(lanes, buffer.elementBytes), 1, mask);
  }

  void storeConsecutive(Ptr first, Val values, const Buffer &buffer,
                        Value mask) override;
  void accumulate(arith::AtomicRMWKind kind, Ptr place, Value value,
                  Value mask) override;

  /// Whether `loadStrided` takes two loads and a shuffle.
  static bool hasShortStride(const Operand &input);
  /// Neighbours in the innermost loop, at any stride.
  Val loadStrided(const Operand &input, Val offset, int64_t lanes);
  void storeStrided(const Operand &output, Val offset, Val values);
  /// A mask of `lanes` whose first `count` are on.
  Val firstLanes(int64_t lanes, Val count);
  /// Calls the member of `runtime::Routines` at `offset`.
  void callRoutine(int64_t offset, ArrayRef<Value> arguments);

  /// Cuts the positions from `first` up to `last` in `extents` at the ends of
  /// the rows. `body` gets the coordinates and the position of a run's start,
  /// its end, and the carried values.
  Vals forEachRun(ArrayRef<Expr> extents, Val first, Val last, Vals carried,
                  function_ref<Vals(Vals, Val, Val, Vals)> body);

  const CpuTarget &target;
  Val begin, end;
  /// The `SortChunk` of a task of a sort.
  Ptr chunk;
  /// When `storeConsecutive` writes whole lines around the caches.
  Expr bypassesCache = 0;

private:
  Value addParameter(Value hostValue) override;

  LLVM::LLVMFuncOp function;
  SmallVector<Value> hostValues;
  std::optional<Val> routines;
};

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CODEGEN_CPU_BUILDER_TASKBUILDER_H
