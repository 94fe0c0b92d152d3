//===- Updates.cpp - Arguments that a call writes -------------------------===//

#include "Runtime/Updates.h"

#include <cstring>

using namespace mlir::td;
using namespace mlir::td::runtime;

/// How many bytes `tensor` covers from its lowest on, modulo `period`.
static int64_t getLengthModulo(const TdTensor &tensor, int64_t period) {
  int64_t bytes = tensor.dtype.bits / 8, length = bytes;
  for (int32_t d = 0; d < tensor.rank; ++d)
    if (int64_t step = std::abs(tensor.strides[d]) * bytes; step % period != 0)
      length += (tensor.sizes[d] - 1) * step;
  return length;
}

/// Whether one ends before the other starts, or does so modulo a stride, as two
/// columns of a matrix do.
static bool areDisjoint(const TdTensor &a, const TdTensor &b) {
  std::span<std::byte> first = getSpan(a), second = getSpan(b);
  auto distance =
      static_cast<int64_t>(reinterpret_cast<uintptr_t>(second.data()) -
                           reinterpret_cast<uintptr_t>(first.data()));
  if (first.empty() || second.empty() || distance >= std::ssize(first) ||
      distance <= -std::ssize(second))
    return true;
  for (int32_t d = 0; d < a.rank; ++d) {
    int64_t period = std::abs(a.strides[d]) * (a.dtype.bits / 8);
    if (period == 0)
      continue;
    int64_t shift = (distance % period + period) % period;
    if (getLengthModulo(a, period) <= shift &&
        shift + getLengthModulo(b, period) <= period)
      return true;
  }
  return false;
}

Status runtime::checkUpdated(std::span<const TdTensor> values,
                             std::span<const Guard> guards) {
  for (size_t index = 0; index < values.size(); ++index) {
    if (!guards[index].isUpdated)
      continue;
    auto refuse = [&](const std::string &why) {
      return Status::misuse("argument " + std::to_string(index) +
                            " is updated in place, but " + why);
    };
    if (!guards[index].order)
      if (Layout layout = getLayout(values[index]);
          !layout.isNested(layout.strides))
        return refuse("its elements may overlap under the strides " +
                      describe(layout.strides));
    for (size_t other = 0; other < values.size(); ++other)
      if (other != index && guards[other].isTensor &&
          !areDisjoint(values[index], values[other]))
        return refuse("may overlap argument " + std::to_string(other) +
                      "; pass a copy of that");
  }
  return {};
}

Status runtime::downloadElements(Device &queue, const TdTensor &copy,
                                 const TdTensor &original) {
  std::span<std::byte> from = getSpan(copy), to = getSpan(original);
  if (from.empty())
    return {};
  if (Guard::profile(original).order)
    return queue.download(to.data(), from.data(), from.size());
  std::vector<std::byte> staged(from.size());
  if (Status status = queue.download(staged.data(), from.data(), from.size());
      status.failed())
    return status;
  Layout layout = getLayout(original);
  int64_t bytes = original.dtype.bits / 8;
  layout.offset = (static_cast<std::byte *>(original.data) - to.data()) / bytes;
  forEachElement(layout, layout, [&](int64_t offset, int64_t) {
    std::memcpy(&to[offset * bytes], &staged[offset * bytes], bytes);
    return true;
  });
  return {};
}
