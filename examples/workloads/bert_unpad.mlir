// The tokens that are not padding, their places, and where each sequence ends.
!valid = tensor<?x?xi64>
!rows = tensor<?x1024xbf16>
!list = tensor<?xi64>
func.func @main(%x: tensor<?x?x1024xbf16>, %valid: !valid) -> (!rows, !list, tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i64
  %flat = td.reshape view %valid [-1] : !valid -> !list
  %found = td.nonzero %flat : !list -> tensor<?x1xi64>
  %kept = td.reshape view %found [-1] : tensor<?x1xi64> -> !list
  %tokens = td.reshape view %x [-1, 1024] : tensor<?x?x1024xbf16> -> !rows
  %rows = td.gather %tokens[%kept] dims [0] : !rows, !list -> !rows

  %batch = tensor.dim %valid, %c0 : !valid
  %zeros = tensor.splat %zero[%batch] : !list
  %lengths = linalg.reduce { arith.addi } ins(%valid : !valid) outs(%zeros : !list) dimensions = [1]
  %sums = td.cumsum %lengths dim 0 : !list
  %ends = arith.trunci %sums : !list to tensor<?xi32>
  return %rows, %kept, %ends : !rows, !list, tensor<?xi32>
}
