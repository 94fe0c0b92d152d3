//===- Vectors.h - Code for the machine's vectors ---------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_SORT_VECTORS_H
#define TENSORDIALECT_LIB_RUNTIME_SORT_VECTORS_H

namespace mlir::td::runtime::sorting {

#ifdef __x86_64__
template <typename Body>
[[gnu::target("avx2,bmi,bmi2,popcnt"),
  gnu::flatten]] auto runWithAvx2(Body body) {
  return body();
}
#endif

/// With the widest vectors that pay on this machine.
template <typename Body>
auto runInVectors(Body body) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
    return runWithAvx2(body);
#endif
  return body();
}

} // namespace mlir::td::runtime::sorting

#endif // TENSORDIALECT_LIB_RUNTIME_SORT_VECTORS_H
