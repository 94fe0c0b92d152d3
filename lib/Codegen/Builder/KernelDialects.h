//===- KernelDialects.h - The dialects that kernels are made of -*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_BUILDER_KERNELDIALECTS_H
#define TENSORDIALECT_LIB_CODEGEN_BUILDER_KERNELDIALECTS_H

// IWYU pragma: begin_exports
#include "TensorDialect/Kernel/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
// IWYU pragma: end_exports

#endif // TENSORDIALECT_LIB_CODEGEN_BUILDER_KERNELDIALECTS_H
