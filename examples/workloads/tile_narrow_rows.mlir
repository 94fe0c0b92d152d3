func.func @main(%x: tensor<?x3xf16>) -> tensor<?x33xf16> {
  %r = td.tile %x [1, 11] : tensor<?x3xf16> -> tensor<?x33xf16>
  return %r : tensor<?x33xf16>
}
