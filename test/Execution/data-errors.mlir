// The constraints that depend on a tensor's elements, which only a run can refuse.
//
// DEFINE: %{run} = tensor-run %s --input=3

!x = tensor<3xf32>
!i = tensor<2xindex>

// gather.C7
// RUN: not %{run} --entry=gather 2>&1 | FileCheck %s --check-prefix=GATHER
func.func @gather(%n: index) -> tensor<2xf32> {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : !x
  %i = tensor.splat %n : !i
  // GATHER: :[[@LINE+1]]:8: error: gather: the index 3 is out of range for dimension 0, of size 3
  %0 = td.gather %x[%i] dims [0] : !x, !i -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// scatter.C7
// RUN: not %{run} --entry=scatter 2>&1 | FileCheck %s --check-prefix=SCATTER
func.func @scatter(%n: index) -> !x {
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : !x
  %v = arith.constant dense<0.0> : tensor<f32>
  %i = tensor.splat %n : !i
  // SCATTER: :[[@LINE+1]]:8: error: scatter: the index 3 is out of range for dimension 0, of size 3
  %0 = td.scatter %v into %x[%i] dims [0] : tensor<f32> into !x, !i -> !x
  return %0 : !x
}

// masked_scatter.C3
// RUN: not %{run} --entry=masked_scatter 2>&1 | FileCheck %s --check-prefix=SOURCE
func.func @masked_scatter(%n: index) -> !i {
  %mask = tensor.splat %n : !i
  %source = tensor.splat %n : tensor<1xindex>
  // SOURCE: :[[@LINE+1]]:8: error: masked_scatter: the mask selects more elements than the 1 of the source
  %0 = td.masked_scatter %mask, %mask, %source : !i, !i, tensor<1xindex> -> !i
  return %0 : !i
}

// count.C3
// RUN: not %{run} --entry=count 2>&1 | FileCheck %s --check-prefix=COUNT
func.func @count(%n: index) -> index {
  %mask = tensor.splat %n : tensor<4xindex>
  // COUNT: :[[@LINE+1]]:20: error: count: the mask selects 4 elements, more than the capacity of 3
  %count, %flags = td.count %mask capacity %n : tensor<4xindex> -> tensor<4xi1>
  return %count : index
}
