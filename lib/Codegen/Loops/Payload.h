//===- Payload.h - The scalar code of a loop op -----------------*- C++ -*-===//
//
// Kernels move raw elements: integers as wide as the element is in memory. A
// copy thus never looks at its values, and keeps every bit.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CODEGEN_LOOPS_PAYLOAD_H
#define TENSORDIALECT_LIB_CODEGEN_LOOPS_PAYLOAD_H

#include "Codegen/Builder/KernelBuilder.h"
#include "TensorDialect/Kernel/LoopOp.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::td {

/// `element`, or a vector of it if `shape` is one.
Type withElement(Type shape, Type element);

/// Both take a scalar, or a vector of anything but complex numbers.
Val toRaw(CodeBuilder &code, Value value);
Value fromRaw(CodeBuilder &code, Val raw, Type elementType);

/// How a value differs between neighbours in the innermost loop.
enum class LaneKind : uint8_t { Uniform, Consecutive, Varying };

/// Of integers; a remainder is one too.
bool isDivision(Operation *op);
/// Whether `op` can be applied to vectors, with lanes that hold no element.
bool isLanewise(Operation *op);

/// The ops of the region that must run even if nothing uses their results.
SmallVector<Operation *> findEffects(LoopOp op);

/// Clones a scalar op. A kernel has addresses and not memrefs, and its failed
/// checks go to the runtime.
void cloneIntoKernel(KernelBuilder &kernel, Operation *op, IRMapping &mapping);

/// Some of the ops in a loop op's region.
class Payload {
public:
  /// The ops that `results` depend on, and if asked, all that have an effect.
  Payload(LoopOp op, ValueRange results, bool withEffects);
  /// The same with some `effects`, and with the `given` values as inputs.
  Payload(LoopOp op, ValueRange results, ArrayRef<Operation *> effects,
          const DenseSet<Value> &given);
  /// It gives its one input.
  explicit Payload(Value moved) : inputs{moved}, results{moved} {}
  /// All that the op does.
  static Payload whole(LoopOp op);
  /// Adds the ops and results of `other`; both must be vectorizable. `places`
  /// says which input each of its own is, or becomes.
  void append(const Payload &other, ArrayRef<size_t> places);

  /// The ops that cannot work on whole vectors, with all that they depend on;
  /// and the others, among whose inputs are the results of the first.
  std::pair<Payload, Payload> split() const;
  /// Roughly the instructions of its ops.
  int64_t getWeight() const;

  /// The block arguments and the loop indices that the ops use.
  ArrayRef<Value> getInputs() const { return inputs; }
  ArrayRef<Value> getResults() const { return results; }
  /// The values from around the op that they use.
  ArrayRef<Value> getCaptures() const { return captures; }
  ArrayRef<Operation *> getOps() const { return ops; }
  int64_t getNumOps() const { return std::ssize(ops); }

  /// Whether the ops work on whole vectors, and on lanes that hold no element.
  bool isVectorizable() const;
  /// Whether the second part of `split` does, and may run after the first.
  bool hasVectorPart() const;
  bool storesOrAdds() const;
  /// The memref of each of its loads.
  SmallVector<Value> getLoadedBuffers() const;
  template <typename OpT>
  bool contains() const {
    return llvm::any_of(ops, [](Operation *op) {
      return op->walk([](OpT) { return WalkResult::interrupt(); })
          .wasInterrupted();
    });
  }

  /// Maps raw inputs to raw results. With `lanes` other than 0, both are
  /// vectors. A result of type `i1` stays one if `keepConditions` is set.
  Vals emit(KernelBuilder &kernel, ArrayRef<Val> rawInputs, int64_t lanes = 0,
            bool keepConditions = false) const;

  /// Tells the body how its inputs change along a row. Branches on uniform
  /// values, and loads at consecutive ones, can then work on whole vectors too.
  /// With `mayGuess`, or after a search, other index arithmetic is taken to
  /// keep the lanes together, which each vector then tests.
  void setSteps(ArrayRef<LaneKind> steps, HostBuilder &host,
                bool mayGuess = false);
  bool isVectorizableInRow() const { return kinds || isVectorizable(); }
  /// As `emit`, for lanes that lie in one row. The first is never off in
  /// `mask`.
  Vals emitRow(KernelBuilder &kernel, ArrayRef<Val> rawInputs, int64_t lanes,
               Value mask = {}) const;

private:
  Payload() = default;

  Vals emitOps(KernelBuilder &kernel, ArrayRef<Val> rawInputs, int64_t lanes,
               bool keepConditions) const;

  SmallVector<Operation *> ops;
  SmallVector<Value> inputs, results, captures;
  /// Inputs of appended bodies that were there already.
  llvm::MapVector<Value, size_t> twins;
  /// Set if `setSteps` has made a difference. Missing values are uniform.
  std::optional<DenseMap<Value, LaneKind>> kinds;
  /// The ops whose kinds hold only if a test for each vector says so.
  DenseSet<Operation *> guesses;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_CODEGEN_LOOPS_PAYLOAD_H
