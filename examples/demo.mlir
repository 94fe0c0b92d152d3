// Tiles a transposed matrix, and finds the elements of a part of it that are not
// zero. It is written as a frontend might: with more copies than it needs.
func.func @main(%x: tensor<?x1024xf32>, %n: index) -> (tensor<?x?xf32>, tensor<?x3xi64>) {
  // Nobody uses these.
  %wide = td.tile %x [1, 8] : tensor<?x1024xf32> -> tensor<?x8192xf32>
  %found = td.nonzero %wide : tensor<?x8192xf32> -> tensor<?x2xi64>

  // A tile reads any layout, and two tiles are one.
  %turned = td.permute %x [1, 0] : tensor<?x1024xf32> -> tensor<1024x?xf32>
  %dense = td.contiguous %turned : tensor<1024x?xf32>
  %twice = td.tile %dense [1, 2] : tensor<1024x?xf32> -> tensor<1024x?xf32>
  %tiled = td.tile %twice [%n, 1] : tensor<1024x?xf32> -> tensor<?x?xf32>
  %result = td.clone %tiled : tensor<?x?xf32>

  // Only nonzero reads this copy, so a view will do.
  %blocks = td.reshape copy %x [-1, 32, 32] : tensor<?x1024xf32> -> tensor<?x32x32xf32>
  %where = td.nonzero %blocks : tensor<?x32x32xf32> -> tensor<?x3xi64>
  return %result, %where : tensor<?x?xf32>, tensor<?x3xi64>
}
