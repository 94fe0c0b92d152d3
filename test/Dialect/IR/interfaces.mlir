// RUN: tensor-opt %s --resolve-ranked-shaped-type-result-dims | FileCheck %s --check-prefix=REIFY
// RUN: tensor-opt %s --cse | FileCheck %s --check-prefix=CSE
// RUN: tensor-opt %s --loop-invariant-code-motion | FileCheck %s --check-prefix=LICM

// REIFY-LABEL: @sizes
// REIFY: %[[ROWS:.*]] = tensor.dim %arg0
// REIFY: %[[TILED:.*]] = arith.muli %[[ROWS]], %arg1
// REIFY: %[[FOUND:.*]] = td.nonzero
// REIFY: %[[COUNT:.*]] = tensor.dim %[[FOUND]]
// REIFY: return %[[TILED]], %[[COUNT]]
func.func @sizes(%x: tensor<?x4xf32>, %n: index) -> (index, index) {
  %c0 = arith.constant 0 : index
  %t = td.tile %x [%n, 2] : tensor<?x4xf32> -> tensor<?x8xf32>
  %rows = tensor.dim %t, %c0 : tensor<?x8xf32>
  %i = td.nonzero %x : tensor<?x4xf32> -> tensor<?x2xi64>
  %count = tensor.dim %i, %c0 : tensor<?x2xi64>
  return %rows, %count : index, index
}

!t = tensor<4x4xf32>

// CSE-LABEL: @views_merge_and_copies_do_not
// CSE-NEXT: %[[VIEW:.*]] = td.permute
// CSE-NEXT: %[[A:.*]] = td.clone %[[VIEW]]
// CSE-NEXT: %[[B:.*]] = td.clone %[[VIEW]]
// CSE-NEXT: return %[[A]], %[[B]]
func.func @views_merge_and_copies_do_not(%x: !t) -> (!t, !t) {
  %p = td.permute %x [1, 0] : !t -> !t
  %q = td.permute %x [1, 0] : !t -> !t
  %a = td.clone %p : !t
  %b = td.clone %q : !t
  return %a, %b : !t, !t
}

func.func private @use(!t, !t)

// LICM-LABEL: @only_ops_that_cannot_fail_are_hoisted
// LICM: td.permute
// LICM: scf.for
// LICM: td.slice
func.func @only_ops_that_cannot_fail_are_hoisted(%x: !t, %n: index) {
  scf.for %i = %n to %n step %n {
    %s = td.slice %x dim 0 [0, 4, %n] : !t -> !t
    %p = td.permute %x [1, 0] : !t -> !t
    func.call @use(%s, %p) : (!t, !t) -> ()
  }
  return
}
