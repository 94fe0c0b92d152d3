"""Programs that several tests compile."""

TILE = """
func.func @main(%x: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %r = td.tile %x [2, 1] : tensor<?x?xi32> -> tensor<?x?xi32>
  return %r : tensor<?x?xi32>
}"""

# A result whose size depends on the data, and one whose size does not.
FIND = """
func.func @main(%x: tensor<?xi32>) -> (tensor<?x1xi64>, tensor<?xi32>) {
  %found = td.nonzero %x : tensor<?xi32> -> tensor<?x1xi64>
  %copy = td.clone %x : tensor<?xi32>
  return %found, %copy : tensor<?x1xi64>, tensor<?xi32>
}"""

GATHER = """
func.func @main(%x: tensor<?xi32>, %i: tensor<?xi64>) -> tensor<?xi32> {
  %r = td.gather %x[%i] dims [0] : tensor<?xi32>, tensor<?xi64> -> tensor<?xi32>
  return %r : tensor<?xi32>
}"""

VIEWS = """
!x = tensor<?x?xi32>
func.func @main(%x: !x) -> (!x, !x, !x, !x) {
  %turned = td.permute %x [1, 0] : !x -> !x
  %dense = td.contiguous %x : !x
  %copy = td.clone %x : !x
  %flipped = td.slice %copy dim 0 [-1, -99999, -1] : !x -> !x
  return %turned, %dense, %copy, %flipped : !x, !x, !x, !x
}"""

# Each turn of the loop needs a temporary of the argument's size.
TURNS = """
!x = tensor<?x?xi32>
func.func @main(%x: !x, %n: index) -> !x {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> !x {
    %turned = td.permute %t [1, 0] : !x -> !x
    %next = td.clone %turned : !x
    scf.yield %next : !x
  }
  return %r : !x
}"""
