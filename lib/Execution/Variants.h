//===- Variants.h - Compiling a source for given guards ---------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_EXECUTION_VARIANTS_H
#define TENSORDIALECT_LIB_EXECUTION_VARIANTS_H

#include "TensorDialect/Execution/Specializer.h"

namespace mlir::td {

/// All that the variants of a function have in common.
struct VariantSource {
  using Loader = function_ref<runtime::Status(const runtime::Artifact &)>;

  /// Reads the disk cache, or compiles. Without `guards`, for the declared
  /// layouts.
  runtime::Status compile(ArrayRef<runtime::Guard> guards, Loader load);

  const std::string text;
  const SpecializerOptions options;
  std::atomic<int64_t> cacheHits = 0;
};

/// A variant that is compiled in the background.
class PendingVariant {
public:
  /// `device` must outlive this object, and not the work.
  PendingVariant(std::shared_ptr<VariantSource> source,
                 std::vector<runtime::Guard> guards, runtime::Device &device);
  PendingVariant(const PendingVariant &) = delete;
  /// It does not wait for the compiler.
  ~PendingVariant();

  /// Whether nothing more will come of it. That holds in a forked child too.
  bool isOver() const;
  /// Whether the compiler has given its answer.
  bool isAnswered() const;
  /// Null if it did not compile.
  std::shared_ptr<runtime::Function> getFunction() const;

private:
  struct State;
  std::shared_ptr<State> state;
};

} // namespace mlir::td

#endif // TENSORDIALECT_LIB_EXECUTION_VARIANTS_H
