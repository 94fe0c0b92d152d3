// What version 2 adds. Neither this text nor v2.mlirbc, its bytecode, ever
// changes.
//
// RUN: tensor-opt %s -o %t.text
// RUN: tensor-opt %S/v2.mlirbc | diff - %t.text
// RUN: FileCheck %s < %t.text

// CHECK: td.gather {{.*}} dims [0] nonnegative
// CHECK: td.gather {{.*}} dims [0] :
// CHECK: td.scatter accumulate {{.*}} dims [0] nonnegative
// CHECK: td.scatter %{{.*}} dims [0] :
!x = tensor<4xi64>
func.func @main(%x: !x) -> !x {
  %a = td.gather %x[%x] dims [0] nonnegative : !x, !x -> !x
  %b = td.gather %a[%x] dims [0] : !x, !x -> !x
  %c = td.scatter accumulate %b into %a[%x] dims [0] nonnegative : !x into !x, !x -> !x
  %d = td.scatter %c into %b[%x] dims [0] : !x into !x, !x -> !x
  return %d : !x
}
