func.func @main(%mask: tensor<?xi1>) -> tensor<?x1xi64> {
  %r = td.nonzero %mask : tensor<?xi1> -> tensor<?x1xi64>
  return %r : tensor<?x1xi64>
}
