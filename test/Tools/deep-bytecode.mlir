// Bytecode has no brackets to count, so its regions are counted once it is read.
//
// RUN: sh -c 'yes "module {" | head -n 2100; yes "}" | head -n 2100' > %t.mlir
// RUN: mlir-opt %t.mlir --emit-bytecode -o %t.mlirbc
// RUN: not tensor-compile %t.mlirbc --emit=ptx 2>&1 | FileCheck %s

// CHECK: its regions pass the limit of 2048 levels
