//===- Guard.h - What compiled code assumes of a tensor ---------*- C++ -*-===//

#ifndef TENSORDIALECT_RUNTIME_GUARD_H
#define TENSORDIALECT_RUNTIME_GUARD_H

#include "TensorDialect/ABI/Types.h"
#include "TensorDialect/Runtime/Array.h"

namespace mlir::td::runtime {

/// As a size in a guard: any but 0 and 1.
inline constexpr int64_t kAtLeastTwo = TD_DYNAMIC + 1;

/// Describes an argument, or a result.
struct Guard {
  TdDType dtype = {};
  /// Whether it takes signed and unsigned integers alike.
  bool isSignless = false;
  bool isTensor = true;
  /// With `TD_DYNAMIC` where any will do.
  std::vector<int64_t> sizes = {}, strides = {};
  /// Set if it is dense: the dimensions, from the outermost.
  std::optional<std::vector<int64_t>> order = {};
  /// For results; see `TdParameter`.
  bool isDataDependent = false;
  std::vector<int64_t> trueSizes = {};
  /// For an argument: whether the function writes it.
  bool isUpdated = false;

  /// For the tensors like this one: sizes of 0 and 1, and either the order of
  /// dense dimensions, or the strides of 0, 1 and -1. With `isExact`, every
  /// size and stride.
  static Guard profile(const TdTensor &tensor, bool isExact = false);

  /// The same without a word on strides.
  Guard withAnyStrides() const;
  bool isStatic() const;
};

/// Whether code that was compiled for `guard` and `device` can take `tensor`.
/// If not, `why`, which may be null, says so as in "has rank 1, not 2".
bool complyWith(const TdTensor &tensor, const Guard &guard, TdDevice device,
                std::string *why = nullptr);
/// The same for the arguments of a call, of which `why` names the first that
/// does not fit.
bool complyWith(std::span<const TdTensor> values, std::span<const Guard> guards,
                TdDevice device, std::string *why = nullptr);

Layout getLayout(const TdTensor &tensor);
/// The bytes from a tensor's lowest element to the end of its highest.
std::span<std::byte> getSpan(const TdTensor &tensor);
bool isEmpty(const TdTensor &tensor);
std::string describe(std::span<const int64_t> numbers);
std::string describe(TdDType dtype);
std::string describe(TdDevice device);

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_RUNTIME_GUARD_H
