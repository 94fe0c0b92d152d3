//===- Sort.h - Sorts and selections on the CPU -----------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_SORT_SORT_H
#define TENSORDIALECT_LIB_RUNTIME_SORT_SORT_H

#include "TensorDialect/ABI/Sort.h"
#include "TensorDialect/Runtime/Device.h"

#include <atomic>
#include <functional>

namespace mlir::td::runtime::sorting {

/// The threads and the memory of a call.
struct Workers {
  Device &device;
  /// Null if there is none, which the call then reports.
  std::function<Storage(uint64_t bytes)> allocate;
  /// Whether the call has failed, or has been interrupted.
  std::function<bool()> mustStop;
  int64_t threads = device.getMultiprocessors();

  /// Calls `body(worker, item)` for each item. No two calls at a time have the
  /// same worker, which is less than `most`.
  template <typename Body>
  void share(int64_t items, int64_t most, Body body) const {
    std::atomic<int64_t> next = 0;
    auto work = [&](int64_t worker) {
      for (int64_t item = 0; (item = next++) < items;)
        body(worker, item);
    };
    device.parallelFor(
        [](void *shared, int64_t worker, int64_t) {
          (*static_cast<decltype(work) *>(shared))(worker);
        },
        &work, std::min(items, most), /*grain=*/1);
  }
};

void sort(const SortJob &job, const Workers &workers);

/// One long row, with all threads.
template <typename Key>
void sortByBuckets(const SortJob &job, int64_t row, const Workers &workers);
/// The lowest ranks of all rows, in one reading.
template <typename Key>
void selectLowest(const SortJob &job, const Workers &workers);

/// Fewer keys are not worth another thread.
inline constexpr int64_t kKeysOfThread = 4096;

} // namespace mlir::td::runtime::sorting

#endif // TENSORDIALECT_LIB_RUNTIME_SORT_SORT_H
