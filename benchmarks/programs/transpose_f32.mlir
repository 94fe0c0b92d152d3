!t = tensor<8192x8192xf32>
func.func @main(%x: !t) -> !t {
  %p = td.permute %x [1, 0] : !t -> !t
  %r = td.contiguous %p : !t
  return %r : !t
}
