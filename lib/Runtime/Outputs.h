//===- Outputs.h - Where the results of a call go ---------------*- C++ -*-===//
//
// Compiled code asks for a result's memory when it knows the final shape, and
// then writes it in place. A result that it cannot place so is copied
// afterwards.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_RUNTIME_OUTPUTS_H
#define TENSORDIALECT_LIB_RUNTIME_OUTPUTS_H

#include "TensorDialect/Runtime/Function.h"

#include <thread>

namespace mlir::td::runtime {

inline Storage &getStorage(const TdTensor &result) {
  return *reinterpret_cast<Storage *>(result.storage);
}
/// Replaces the storage of `result`; with null, by none.
void setStorage(TdTensor &result, Storage storage);

/// The deleter of the memory that a `TdAllocator` has given.
struct Loan {
  void operator()(void *memory) const {
    if (allocator.release && (memory || owner))
      allocator.release(allocator.user, memory, owner);
  }

  TdAllocator allocator;
  void *owner;
};

/// The memory that a function keeps for its next calls.
class SpareOutputs {
public:
  struct Spare {
    std::thread::id thread;
    Device *queue;
    TdAllocator allocator;
    int32_t mode;
    size_t result;
    uint64_t bytes;
    std::vector<int64_t> sizes;
    Storage storage = {};
  };

  /// Removes the spare for the same result of the same caller. Returns its
  /// storage if it has the same shape too.
  Storage take(const Spare &wanted);
  void put(Spare spare);

private:
  /// Threads come and go, so the oldest spares do too.
  static constexpr size_t kMaxSpares = 256;
  Mutex mutex;
  std::vector<Spare> spares;
};

class Outputs {
public:
  /// The results end up in the memory of `place`, which is `queue` or the host.
  Outputs(Device &queue, Device &place, std::span<const Guard> results,
          std::span<const TdTensor> arguments, TdTensor *returned,
          const TdCallOptions &options, SpareOutputs &spares)
      : queue(queue), place(place), guards(results), arguments(arguments),
        results(returned, results.size()), options(options), spares(spares),
        given(results.size()) {}

  static bool isNeeded(const TdCallOptions &options) {
    return options.allocator || options.pool || options.supplied ||
           options.outputs != TD_OUTPUTS_FRESH;
  }

  /// The device that stands in for the queue in this call.
  void allocateThrough(Device &stand) { pool = &stand; }
  /// Before the call.
  Status checkSupplied() const;
  /// Leaves `storage` null where the pool will do.
  Status allocate(size_t result, uint64_t bytes, const int64_t *sizes,
                  Storage &storage);
  /// The same for a result whose `sizes` are only bounds, and for a temporary.
  Status allocateRoom(size_t result, uint64_t bytes, const int64_t *sizes,
                      Storage &storage);
  void allocateTemporary(uint64_t bytes, Storage &storage) const;
  /// After the call: moves the results that are not in place, with `mover`.
  Status finish(Device &mover);

private:
  const TdTensor *getSupplied(size_t result) const {
    return options.supplied ? options.supplied[result] : nullptr;
  }
  /// The one that must give exactly this result's memory, or null.
  const TdAllocator *getAllocator(size_t result) const {
    return options.allocatesAll || guards[result].isDataDependent
               ? options.allocator
               : nullptr;
  }
  bool mustMove(size_t result) const;
  Storage borrow(const TdAllocator &allocator, TdOutputRequest request) const;
  bool overlapsArgument(std::span<std::byte> memory) const;
  Status create(SpareOutputs::Spare &request) const;
  Status obtain(size_t result, uint64_t bytes, const int64_t *sizes,
                Storage &storage);
  Status transfer(Device &mover, void *to, std::span<std::byte> from) const;
  Status deliver(Device &mover, size_t index, TdTensor &result);
  Status relocate(Device &mover, size_t first);

  Device &queue, &place;
  Device *pool = &place;
  std::span<const Guard> guards;
  std::span<const TdTensor> arguments;
  /// They have their dtypes from the start.
  std::span<TdTensor> results;
  const TdCallOptions &options;
  SpareOutputs &spares;
  /// The memory that each result has been given here.
  std::vector<void *> given;
  std::vector<SpareOutputs::Spare> forNextCall;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_OUTPUTS_H
