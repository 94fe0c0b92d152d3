func.func @main(%x: tensor<?x32x?x64xbf16>) -> tensor<?x?x2048xbf16> {
  %turned = td.permute %x [0, 2, 1, 3] : tensor<?x32x?x64xbf16> -> tensor<?x?x32x64xbf16>
  %r = td.reshape auto %turned [0, 0, 2048] {zero_keeps_dim}
      : tensor<?x?x32x64xbf16> -> tensor<?x?x2048xbf16>
  return %r : tensor<?x?x2048xbf16>
}
