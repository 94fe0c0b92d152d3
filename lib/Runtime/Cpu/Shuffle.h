//===- Shuffle.h - The forms of Routines::shuffle ---------------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_RUNTIME_CPU_SHUFFLE_H
#define TENSORDIALECT_LIB_RUNTIME_CPU_SHUFFLE_H

#include "TensorDialect/ABI/Routines.h"

namespace mlir::td::runtime {

void shufflePlainly(const StridedCopy *copy, int64_t begin, int64_t end);
#ifdef __x86_64__
void shuffleWithAvx2(const StridedCopy *copy, int64_t begin, int64_t end);
void shuffleWithAvx512(const StridedCopy *copy, int64_t begin, int64_t end);
#endif

} // namespace mlir::td::runtime

#endif // TENSORDIALECT_LIB_RUNTIME_CPU_SHUFFLE_H
