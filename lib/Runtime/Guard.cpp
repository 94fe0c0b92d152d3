//===- Guard.cpp - What compiled code assumes of a tensor -----------------===//

#include "TensorDialect/Runtime/Guard.h"

using namespace mlir::td;
using namespace mlir::td::runtime;

static std::span<const int64_t> getSizes(const TdTensor &tensor) {
  return std::span(tensor.sizes).first(tensor.rank);
}

Layout runtime::getLayout(const TdTensor &tensor) {
  return {{tensor.sizes, tensor.sizes + tensor.rank},
          {tensor.strides, tensor.strides + tensor.rank}};
}

bool runtime::isEmpty(const TdTensor &tensor) {
  return std::ranges::count(getSizes(tensor), 0) != 0;
}

std::span<std::byte> runtime::getSpan(const TdTensor &tensor) {
  auto *first = static_cast<std::byte *>(tensor.data);
  if (isEmpty(tensor))
    return {first, first};
  int64_t bytes = tensor.dtype.bits / 8, low = 0, high = 1;
  for (int32_t d = 0; d < tensor.rank; ++d)
    (tensor.strides[d] < 0 ? low : high) +=
        (tensor.sizes[d] - 1) * tensor.strides[d];
  return {first + low * bytes, first + high * bytes};
}

std::string runtime::describe(std::span<const int64_t> numbers) {
  std::string text;
  for (int64_t number : numbers)
    text += (text.empty() ? "" : ", ") +
            (number <= kAtLeastTwo ? "?" : std::to_string(number));
  return "[" + text + "]";
}

std::string runtime::describe(TdDType dtype) {
  static constexpr std::array kNames = {"int",    "uint",   "float",
                                        "handle", "bfloat", "complex"};
  if (dtype.code < kNames.size())
    return kNames[dtype.code] + std::to_string(dtype.bits);
  return dtype.code == TD_BOOL
             ? "bool"
             : "float8 of DLPack's code " + std::to_string(dtype.code);
}

std::string runtime::describe(TdDevice device) {
  if (device.type == TD_CPU)
    return "cpu";
  return (device.type == TD_CUDA ? "cuda:"
          : device.type == TD_GPU_SIM
              ? "gpu-sim:"
              : "DLPack's device " + std::to_string(device.type) + ":") +
         std::to_string(device.index);
}

Guard Guard::profile(const TdTensor &tensor, bool isExact) {
  Layout layout = getLayout(tensor);
  Guard guard{
      .dtype = tensor.dtype, .sizes = layout.sizes, .strides = layout.strides};
  std::vector<int64_t> order(layout.rank());
  std::iota(order.begin(), order.end(), 0);
  if (!layout.isRowMajor())
    std::ranges::sort(
        order, {}, [&](int64_t d) { return std::pair(-layout.strides[d], d); });
  if (layout.permuted(order).isRowMajor())
    guard.order = order;
  for (size_t d = 0; d < layout.rank() && !isExact; ++d) {
    if (guard.sizes[d] > 1)
      guard.sizes[d] = kAtLeastTwo;
    if (std::abs(guard.strides[d]) > 1)
      guard.strides[d] = TD_DYNAMIC;
  }
  return guard;
}

Guard Guard::withAnyStrides() const {
  Guard general = *this;
  general.order.reset();
  general.strides.assign(sizes.size(), TD_DYNAMIC);
  return general;
}

bool Guard::isStatic() const {
  auto isKnown = [](int64_t number) { return number > kAtLeastTwo; };
  return std::ranges::all_of(sizes, isKnown) &&
         (order || std::ranges::all_of(strides, isKnown));
}

/// The first dimension whose stride breaks the guard, or -1. It runs in each
/// call, and so builds no `Layout`.
static int64_t findWrongStride(const TdTensor &tensor, const Guard &guard,
                               int64_t &expected) {
  int64_t dense = 1;
  for (int32_t i = tensor.rank; i-- > 0;) {
    int64_t d = guard.order ? (*guard.order)[i] : i;
    expected = guard.order ? dense : guard.strides[d];
    if (tensor.sizes[d] != 1 && expected != TD_DYNAMIC &&
        tensor.strides[d] != expected)
      return d;
    dense *= tensor.sizes[d];
  }
  return -1;
}

bool runtime::complyWith(const TdTensor &tensor, const Guard &guard,
                         TdDevice device, std::string *why) {
  auto refuse = [&](auto explain) {
    if (why)
      *why = explain();
    return false;
  };
  bool isUnsigned = guard.isSignless && tensor.dtype.code == TD_UINT;
  if (tensor.dtype.bits != guard.dtype.bits ||
      (tensor.dtype.code != guard.dtype.code && !isUnsigned))
    return refuse([&] {
      return "has the dtype " + describe(tensor.dtype) + ", not " +
             describe(guard.dtype);
    });
  if (!guard.isTensor)
    device = {TD_CPU, 0};
  if (tensor.device.type != device.type || tensor.device.index != device.index)
    return refuse([&] {
      return "is on " + describe(tensor.device) + ", not on " +
             describe(device);
    });
  if (std::cmp_not_equal(tensor.rank, guard.sizes.size()))
    return refuse([&] {
      return "has rank " + std::to_string(tensor.rank) + ", not " +
             std::to_string(guard.sizes.size());
    });

  int64_t bytes = guard.dtype.bits / 8;
  for (int32_t d = 0; d < tensor.rank; ++d) {
    int64_t size = tensor.sizes[d], wanted = guard.sizes[d];
    bytes = saturatingProduct(bytes, std::max<int64_t>(size, 1));
    if (wanted > kAtLeastTwo ? size != wanted
                             : size < (wanted == kAtLeastTwo ? 2 : 0))
      return refuse([&] {
        return "has the size " + std::to_string(size) + " in dimension " +
               std::to_string(d) + ", not " +
               (wanted == TD_DYNAMIC    ? "0 or more"
                : wanted == kAtLeastTwo ? "2 or more"
                                        : std::to_string(wanted));
      });
  }
  if (bytes == kMaxInt)
    return refuse([&] {
      return "has the shape " + describe(getSizes(tensor)) +
             ", whose size overflows";
    });
  if (isEmpty(tensor))
    return true;

  int64_t expected = 0;
  if (int64_t d = findWrongStride(tensor, guard, expected); d >= 0)
    return refuse([&] {
      std::string dense = guard.order ? ", which is dense in the order " +
                                            describe(*guard.order)
                                      : "";
      return "has the stride " + std::to_string(tensor.strides[d]) +
             " in dimension " + std::to_string(d) + ", not " +
             std::to_string(expected) + dense;
    });
  // Wider accesses are checked by the code itself, in each call. A CPU reads
  // at any address.
  unsigned alignment =
      device.type == TD_CPU
          ? 1
          : guard.dtype.bits / (guard.dtype.code == TD_COMPLEX ? 16 : 8);
  if (!tensor.data || reinterpret_cast<uintptr_t>(tensor.data) % alignment != 0)
    return refuse([&] {
      return "has an address that is null, or not aligned to " +
             std::to_string(alignment) + " bytes";
    });
  return true;
}

bool runtime::complyWith(std::span<const TdTensor> values,
                         std::span<const Guard> guards, TdDevice device,
                         std::string *why) {
  if (values.size() != guards.size()) {
    if (why)
      *why = "the function takes " + std::to_string(guards.size()) +
             " arguments, but got " + std::to_string(values.size());
    return false;
  }
  for (size_t index = 0; index < values.size(); ++index) {
    if (complyWith(values[index], guards[index], device, why))
      continue;
    if (why)
      *why = "argument " + std::to_string(index) + " " + *why;
    return false;
  }
  return true;
}
