// ptxas spills this kernel unless it is allowed more registers.
func.func @main(%x: tensor<?x?x?x?xi32>) -> tensor<?x?x?x?xi32> {
  %seven = arith.constant 7 : i32
  %padded = tensor.pad %x low[0, 0, 0, 0] high[0, 4, 0, 4] {
  ^bb0(%i: index, %j: index, %k: index, %l: index):
    tensor.yield %seven : i32
  } : tensor<?x?x?x?xi32> to tensor<?x?x?x?xi32>
  %sums = td.cumsum %padded dim 2 : tensor<?x?x?x?xi32>
  return %sums : tensor<?x?x?x?xi32>
}
