//===- Network.h - A bitonic sort of words, in vectors ----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_SORT_NETWORK_H
#define TENSORDIALECT_LIB_RUNTIME_SORT_NETWORK_H

#include <array>
#include <cstdint>

namespace mlir::td::runtime::sorting {

/// So many words stay in the nearest cache.
inline constexpr int64_t kLongestNetwork = 1 << 13;
struct alignas(64) Words : std::array<uint32_t, kLongestNetwork> {};

/// Sorts the first `count`, and may overwrite the others.
void sortWords(Words &words, int64_t count);

} // namespace mlir::td::runtime::sorting

#endif // TENSORDIALECT_LIB_RUNTIME_SORT_NETWORK_H
