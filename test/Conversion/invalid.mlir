// RUN: tensor-opt %s --convert-td-to-linalg --split-input-file --verify-diagnostics

// These pass the verifier, which knows no strides and no operand's value.

func.func @overlapping_result(%x: tensor<4x6xf32>)
    -> (tensor<?x?xf32> {td.layout = #td.layout<strides = [2, 1]>}) {
  %0 = tensor.cast %x : tensor<4x6xf32> to tensor<?x?xf32>
  // layout.C6
  // expected-error @+1 {{cannot copy sizes [4, 6] to strides [2, 1], under which elements overlap}}
  return %0 : tensor<?x?xf32>
}

// -----

func.func @negative_capacity(%x: tensor<2xf32>) {
  %c = arith.constant -1 : index
  // count.C2
  // expected-error @+1 {{the capacity -1 is negative}}
  %n, %flags = td.count %x capacity %c : tensor<2xf32> -> tensor<2xi1>
  return
}

// -----

func.func @large_broadcast(%x: tensor<4294967296x1xf32>, %m: tensor<4294967296xi1>) {
  // masked_select.C4
  // expected-error @+1 {{the result's size overflows}}
  %0 = td.masked_select %x, %m : tensor<4294967296x1xf32>, tensor<4294967296xi1> -> tensor<?xf32>
  return
}

// -----

func.func @merge_of_a_transpose(%x: tensor<2x3xf32>) {
  // metadata.C5
  // expected-error @+1 {{the sizes [3, 2] and strides [1, 3] are not contiguous}}
  %m:6 = td.metadata %x [permute [1, 0], merge 0] : tensor<2x3xf32>
  return
}

// -----

func.func @transposed_allocation(%x: tensor<2x3xf32>) {
  // metadata.C6
  // expected-error @+1 {{dimension 1 of the allocation is not contiguous: its stride is 3, not 1}}
  %m:8 = td.metadata contiguous %x [permute [1, 0]] : tensor<2x3xf32>
  return
}
