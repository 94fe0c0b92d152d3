// Appends a token to a cache of keys, and repeats each head for four queries.
!cache = tensor<?x8x?x128xbf16>
!new = tensor<?x8x1x128xbf16>
!repeated = tensor<?x32x?x128xbf16>
func.func @main(%cache: !cache, %new: !new) -> (!cache, !repeated) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %kv = tensor.concat dim(2) %cache, %new : (!cache, !new) -> !cache
  %batch = tensor.dim %kv, %c0 : !cache
  %length = tensor.dim %kv, %c2 : !cache
  %one = td.reshape view %kv [%batch, 8, 1, %length, 128] : !cache -> tensor<?x8x1x?x128xbf16>
  %four = td.expand %one [-1, -1, 4, -1, -1] : tensor<?x8x1x?x128xbf16> -> tensor<?x8x4x?x128xbf16>
  %r = td.reshape auto %four [%batch, 32, %length, 128] : tensor<?x8x4x?x128xbf16> -> !repeated
  return %kv, %r : !cache, !repeated
}
