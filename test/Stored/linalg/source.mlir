func.func @main(%x: tensor<?x4xf32>, %i: tensor<3xi64>)
    -> (tensor<?x2xi64>, tensor<?xf32>, tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x8xf32>) {
  %found = td.nonzero %x : tensor<?x4xf32> -> tensor<?x2xi64>
  %kept = td.masked_select %x, %x : tensor<?x4xf32>, tensor<?x4xf32> -> tensor<?xf32>
  %sums = td.cumsum %x dim 0 : tensor<?x4xf32>
  %rows = td.gather %x[%i] dims [0] : tensor<?x4xf32>, tensor<3xi64> -> tensor<3x4xf32>
  %added = td.scatter accumulate %rows into %x[%i] dims [0]
      : tensor<3x4xf32> into tensor<?x4xf32>, tensor<3xi64> -> tensor<?x4xf32>
  %tiled = td.tile %x [1, 2] : tensor<?x4xf32> -> tensor<?x8xf32>
  return %found, %kept, %sums, %added, %tiled
      : tensor<?x2xi64>, tensor<?xf32>, tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x8xf32>
}
