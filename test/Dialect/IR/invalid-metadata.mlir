// RUN: tensor-opt %s --split-input-file --verify-diagnostics

func.func @merge_without_factor(%x: tensor<6xf32>) {
  // metadata.C1
  // expected-error @+1 {{step 0 does not fit a layout of rank 1, or lacks its factor}}
  %m:6 = td.metadata inverse %x [merge 0] : tensor<6xf32>
  return
}

// -----

func.func @no_next_dim(%x: tensor<2x3xf32>) {
  // metadata.C1
  // expected-error @+1 {{step 0 does not fit a layout of rank 2}}
  %m:6 = td.metadata %x [merge 1] : tensor<2x3xf32>
  return
}

// -----

func.func @no_permutation(%x: tensor<2x3xf32>) {
  // metadata.C1
  // expected-error @+1 {{step 1 does not fit a layout of rank 1}}
  %m:6 = td.metadata %x [merge 0, permute [1, 0]] : tensor<2x3xf32>
  return
}

// -----

func.func @zero_factor(%x: tensor<6xf32>) {
  // metadata.C2
  // expected-error @+1 {{a factor must be at least 1}}
  %m:6 = td.metadata %x [split 0 inner 0] : tensor<6xf32>
  return
}

// -----

func.func @indivisible(%x: tensor<2x7xf32>) {
  // metadata.C3
  // expected-error @+1 {{cannot split dimension 1: 2 does not divide its size, 7}}
  %m:10 = td.metadata %x [split 1 inner 2] : tensor<2x7xf32>
  return
}

// -----

func.func @other_factor(%x: tensor<2x3xf32>) {
  // metadata.C4
  // expected-error @+1 {{dimension 1 has the size 3, not 2}}
  %m:6 = td.metadata %x [merge 0 inner 2] : tensor<2x3xf32>
  return
}

// -----

func.func @too_few_results(%x: tensor<2x3xf32>) {
  // metadata.C7
  // expected-error @+1 {{has 1 results, but its steps give 8}}
  %m = "td.metadata"(%x) <{steps = []}> : (tensor<2x3xf32>) -> index
  return
}
