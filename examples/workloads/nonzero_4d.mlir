func.func @main(%mask: tensor<?x96x?x250xi1>) -> tensor<?x4xi64> {
  %r = td.nonzero %mask : tensor<?x96x?x250xi1> -> tensor<?x4xi64>
  return %r : tensor<?x4xi64>
}
