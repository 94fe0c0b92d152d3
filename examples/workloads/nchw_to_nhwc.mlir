!nhwc = tensor<?x56x56x256xf16>
func.func @main(%x: tensor<?x256x56x56xf16>) -> !nhwc {
  %turned = td.permute %x [0, 2, 3, 1] : tensor<?x256x56x56xf16> -> !nhwc
  %r = td.contiguous %turned : !nhwc
  return %r : !nhwc
}
