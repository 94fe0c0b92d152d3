//===- Task.h - A function that the thread pool runs ------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_TASK_H
#define TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_TASK_H

#include "Conversion/Schedule/Accumulation.h"
#include "Conversion/Schedule/Selection.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::td::cpu {

/// A cache line, and the widest vector. LLVM splits it for narrower machines.
inline constexpr int64_t kVectorBytes = 64;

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

void scheduleStream(Host &host, LoopNest nest, const Body &body);
/// `input` is contiguous along `loop`.
void scheduleStaged(Host &host, LoopNest nest, const Body &body, size_t input,
                    size_t loop);
void scheduleCount(Host &host, Count &count);
void scheduleWriter(Host &host, const Writer &writer);
void scheduleAccumulation(Host &host, const Accumulation &sums);
/// The last parallel loop of `nest` is the op's innermost.
void scheduleScatteredRows(Host &host, LoopNest nest, Body body);

} // namespace mlir::td::cpu

#endif // TENSORDIALECT_LIB_CONVERSION_LINALGTOCPU_TASK_H
