func.func @main(%x: tensor<4096x1024xf32>) -> tensor<16384x4096xf32> {
  %r = td.tile %x [4, 4] : tensor<4096x1024xf32> -> tensor<16384x4096xf32>
  return %r : tensor<16384x4096xf32>
}
