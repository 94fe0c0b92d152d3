// Every op and attribute of version 1. Neither this text nor v1.mlirbc, its
// bytecode, ever changes: a later version adds files of its own.
//
// RUN: tensor-opt %s -o %t.text
// RUN: tensor-opt %S/v1.mlirbc | diff - %t.text
// RUN: tensor-run %s --input=3 | FileCheck %s
// RUN: tensor-run %S/v1.mlirbc --input=3 | FileCheck %s
// RUN: not tensor-opt %S/from-the-future.mlirbc 2>&1 | FileCheck %s --check-prefix=NEWER

// CHECK: [0, 6, 7, 0]
// CHECK: [0, 1],
// CHECK: [0, 2]]
// CHECK: result 2
// CHECK-NEXT: 3
// NEWER: holds version 100 of the td dialect, and this release reads up to version {{[0-9]+}}

func.func private @view(%x: tensor<2x3xi64> {td.layout = #td.layout<strides = [3, ?]>})
    -> (tensor<3x2xi64> {td.aliases = 0}, tensor<6xi64> {td.may_alias = 0},
        tensor<2x3xi64> {td.layout = #td.layout<order = [1, 0]>}) {
  %turned = td.permute %x [1, 0] : tensor<2x3xi64> -> tensor<3x2xi64>
  %flat = td.reshape auto %x [-1] : tensor<2x3xi64> -> tensor<6xi64>
  %copy = td.clone %x : tensor<2x3xi64>
  return %turned, %flat, %copy : tensor<3x2xi64>, tensor<6xi64>, tensor<2x3xi64>
}

func.func @main(%n: index) -> (tensor<?xi64>, tensor<2x2xi64>, index, index, tensor<?x2xi64>, tensor<?xi64>) {
  %x = arith.constant dense<[[0, 1, 2], [0, 0, 3]]> : tensor<2x3xi64>
  %turned, %flat, %copy = call @view(%x)
      : (tensor<2x3xi64>) -> (tensor<3x2xi64>, tensor<6xi64>, tensor<2x3xi64>)
  %dense = td.contiguous %turned : tensor<3x2xi64>
  %kept = td.masked_select %dense, %dense : tensor<3x2xi64>, tensor<3x2xi64> -> tensor<?xi64>
  %sums = td.cumsum %kept dim 0 : tensor<?xi64>
  %order = arith.constant dense<[-1, 0]> : tensor<2xi64>
  %ends = td.gather %sums[%order] dims [0] : tensor<?xi64>, tensor<2xi64> -> tensor<2xi64>
  %base = arith.constant dense<[6, 0]> : tensor<2xi64>
  %added = td.scatter accumulate %ends into %base[%order] dims [0]
      : tensor<2xi64> into tensor<2xi64>, tensor<2xi64> -> tensor<2xi64>
  %backwards = td.slice %added dim 0 [-1, -9, -1] : tensor<2xi64> -> tensor<2xi64>
  %zeros = arith.constant dense<0> : tensor<4xi64>
  %mask = arith.constant dense<[false, true, true, false]> : tensor<4xi1>
  %placed = td.masked_scatter %zeros, %mask, %backwards
      : tensor<4xi64>, tensor<4xi1>, tensor<2xi64> -> tensor<4xi64>
  %same = td.reshape view %placed [0] {zero_keeps_dim} : tensor<4xi64> -> tensor<?xi64>
  %first, %total = td.nonzero_static %copy size 2 fill 7 : tensor<2x3xi64> -> tensor<2x2xi64>, tensor<i64>
  %count, %flags = td.count %flat : tensor<6xi64> -> tensor<6xi1>
  %sizes:2, %strides:2, %blocked:3, %steps:3 = td.metadata %dense [split 1 inner 2, permute [0, 2, 1]]
      : tensor<3x2xi64>
  %found = td.fusion -> tensor<?x2xi64> {
    %wide = td.expand %order [%n, -1] : tensor<2xi64> -> tensor<?x2xi64>
    %where = td.nonzero %wide : tensor<?x2xi64> -> tensor<?x2xi64>
    td.yield %where : tensor<?x2xi64>
  }
  %tiled = td.tile %turned [%n, 1] : tensor<3x2xi64> -> tensor<?x2xi64>
  %rows = td.masked_select rows %x, %order : tensor<2x3xi64>, tensor<2xi64> -> tensor<?x3xi64>
  %long = td.reshape copy %tiled [-1] : tensor<?x2xi64> -> tensor<?xi64>
  return %same, %first, %count, %strides#0, %found, %long
      : tensor<?xi64>, tensor<2x2xi64>, index, index, tensor<?x2xi64>, tensor<?xi64>
}
