func.func @main(%mask: tensor<268435456xi1>) -> tensor<?x1xi64> {
  %r = td.nonzero %mask : tensor<268435456xi1> -> tensor<?x1xi64>
  return %r : tensor<?x1xi64>
}
