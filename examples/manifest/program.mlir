func.func @tile(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %tiled = td.tile %x [2, 3] : tensor<?x?xf32>
  return %tiled : tensor<?x?xf32>
}

func.func @nonzero(%x: tensor<?x?xf32>) -> tensor<?x2xi64> {
  %places = td.nonzero %x : tensor<?x?xf32>
  return %places : tensor<?x2xi64>
}
