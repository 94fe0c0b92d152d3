//===- Task.h - A function that the thread pool runs ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_TASK_H
#define TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_TASK_H

#include "Conversion/Schedule/Selection.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::td::cpu {

/// A cache line, and the widest vector. LLVM splits it for narrower machines.
inline constexpr int64_t kVectorBytes = 64;

/// Handles the items from `begin` up to `end`. The host's values reach it
/// through a block of memory.
class Task final : public Kernel {
public:
  Task(Host &host, SymbolTableCollection &symbols, StringRef name);

  /// Stack memory, aligned for vectors.
  Ptr allocateScratch(int64_t bytes);
  /// Ends the function, and has the host run it over `items`, each of which
  /// moves about `itemBytes`.
  void run(Expr items, Expr itemBytes);

  Int loadConsecutive(Ptr first, int64_t lanes, const Buffer &buffer,
                      Value mask) override {
    return first.loadMasked(getLanesType(lanes, buffer.elementBytes), 1, mask);
  }

  Int begin, end;

private:
  Value addParameter(Value hostValue) override;

  SymbolTable &table;
  LLVM::LLVMFuncOp function;
  SmallVector<Value> hostValues;
};

/// A mask of `lanes` whose first `count` are on.
Int firstLanes(Code &code, int64_t lanes, Int count);

/// Whether `emitRow` can use vectors.
Expr hasConsecutiveRows(const LoopNest &nest, const Body &body);

struct RowOptions {
  /// `hasConsecutiveRows` holds.
  bool isConsecutive = false;
  /// Whether to write around the caches.
  Expr bypassCache = 0;
};

/// Runs `body` for `count` elements of the innermost loop. `offsets` has the
/// first one's place in each input and output.
void emitRow(Task &task, const LoopNest &nest, const Body &body,
             ArrayRef<Int> offsets, Int count, const RowOptions &options);

/// A nest whose short innermost loops are unrolled into the places of a pixel.
struct Interleaving {
  /// Without those loops.
  LoopNest nest;
  /// The inputs for each place.
  SmallVector<SmallVector<Operand>, 0> places;

  static std::optional<Interleaving> find(const LoopNest &nest,
                                          const Body &body);
  /// As `cpu::emitRow`, for `count` pixels.
  void emitRow(Task &task, const Body &body, ArrayRef<Int> offsets,
               Int count) const;
};

/// Whether the results are too large to be worth keeping in the caches, and are
/// written in runs of `runLength` elements that fill whole lines.
Expr shouldBypassCache(const LoopNest &nest, Expr runLength);

void scheduleStream(Host &host, SymbolTableCollection &symbols, LoopNest nest,
                    const Body &body);
/// `input` is contiguous along `loop`.
void scheduleStaged(Host &host, SymbolTableCollection &symbols, LoopNest nest,
                    const Body &body, size_t input, size_t loop);
void scheduleSelect(Host &host, SymbolTableCollection &symbols,
                    Selection &count, Selection *compaction);

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_TASK_H
