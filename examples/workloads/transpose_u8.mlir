!t = tensor<?x?xi8>
func.func @main(%x: !t) -> !t {
  %turned = td.permute %x [1, 0] : !t -> !t
  %r = td.contiguous %turned : !t
  return %r : !t
}
