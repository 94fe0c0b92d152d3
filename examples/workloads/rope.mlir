// Rotary position embedding: the two halves of each head turn by an angle.
!heads = tensor<?x32x?x128xbf16>
!half = tensor<?x32x?x64xbf16>
!table = tensor<?x64xbf16>
func.func @main(%q: tensor<?x?x32x128xbf16>, %cos: !table, %sin: !table) -> !heads {
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %q, %c0 : tensor<?x?x32x128xbf16>
  %heads = td.permute %q [0, 2, 1, 3] : tensor<?x?x32x128xbf16> -> !heads
  %a = td.slice %heads dim 3 [0, 64, 1] : !heads -> !half
  %b = td.slice %heads dim 3 [64, 128, 1] : !heads -> !half
  %c = td.expand %cos [%batch, 32, -1, -1] : !table -> !half
  %s = td.expand %sin [%batch, 32, -1, -1] : !table -> !half
  %ac = arith.mulf %a, %c : !half
  %bs = arith.mulf %b, %s : !half
  %bc = arith.mulf %b, %c : !half
  %as = arith.mulf %a, %s : !half
  %first = arith.subf %ac, %bs : !half
  %second = arith.addf %bc, %as : !half
  %r = tensor.concat dim(3) %first, %second : (!half, !half) -> !heads
  return %r : !heads
}
