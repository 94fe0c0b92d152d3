// What version 3 adds. Neither this text nor v3.mlirbc, its bytecode, ever
// changes.
//
// RUN: tensor-opt %s -o %t.text
// RUN: tensor-opt %S/v3.mlirbc | diff - %t.text
// RUN: FileCheck %s < %t.text

// CHECK: td.sort {{.*}} dim 0 descending skip %arg1 take %arg1
// CHECK: td.searchsorted right
// CHECK: td.unique consecutive
// CHECK: td.bincount {{.*}} weights {{.*}} at_least %arg1
// CHECK: td.total {{.*}} at_least %arg1 capacity %arg1
// CHECK: td.repeat_interleave
// CHECK: td.segment_reduce min
// CHECK: td.scatter reduce max
// CHECK: td.scatter accumulate
!x = tensor<?xi64>
func.func @main(%x: !x, %n: index) -> !x {
  %a, %b = td.sort %x dim 0 descending skip %n take %n : !x -> !x, !x
  %c = td.searchsorted right %a, %b : !x, !x -> !x
  %d, %e, %f = td.unique consecutive %c : !x -> !x, !x, !x
  %g = td.bincount %d weights %f at_least %n : !x, !x -> !x
  %total = td.total %g at_least %n capacity %n : !x
  %h = td.repeat_interleave %g size %total : !x -> !x
  %i = td.segment_reduce min %e by %h : !x, !x -> !x
  %j = td.scatter reduce max %i into %x[%i] dims [0] : !x into !x, !x -> !x
  %k = td.scatter accumulate %j into %x[%j] dims [0] : !x into !x, !x -> !x
  return %k : !x
}
