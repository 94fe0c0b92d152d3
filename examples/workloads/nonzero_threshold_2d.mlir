!x = tensor<?x8192xf32>
func.func @main(%x: !x) -> tensor<?x2xi64> {
  %c0 = arith.constant 0 : index
  %limit = arith.constant 1.2816 : f32
  %rows = tensor.dim %x, %c0 : !x
  %limits = tensor.splat %limit[%rows] : !x
  %mask = arith.cmpf ogt, %x, %limits : !x
  %r = td.nonzero %mask : tensor<?x8192xi1> -> tensor<?x2xi64>
  return %r : tensor<?x2xi64>
}
