func.func @main(%x: tensor<?x1024xf32>) -> tensor<?x4096xf32> {
  %r = td.tile %x [4, 4] : tensor<?x1024xf32> -> tensor<?x4096xf32>
  return %r : tensor<?x4096xf32>
}
