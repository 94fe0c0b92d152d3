//===- Mailboxes.h - The mailboxes of one stream ----------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_CUDA_MAILBOXES_H
#define TENSORDIALECT_LIB_RUNTIME_CUDA_MAILBOXES_H

#include "Runtime/Cuda/Context.h"

#include <bitset>

namespace mlir::td::runtime {

/// A page of mapped host memory. A mailbox that is dropped empty is abandoned:
/// its kernel may yet run, so nobody gets it until the stream has drained.
class Mailboxes {
public:
  static constexpr size_t kCount = 512;
  using Set = std::bitset<kCount>;

  explicit Mailboxes(const CudaContext &context) : context(context) {}
  Mailboxes(const Mailboxes &) = delete;
  ~Mailboxes();
  Status open();

  /// Null if all are taken.
  std::shared_ptr<const Mailbox> take();
  /// Before a wait for the stream, and after it.
  Set claimAbandoned();
  void giveBack(const Set &claimed);

private:
  const CudaContext &context;
  int64_t *words = nullptr;
  CudaDriver::Address address = 0;
  Mutex mutex;
  Set taken, abandoned;
};

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_CUDA_MAILBOXES_H
