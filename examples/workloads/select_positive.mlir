!x = tensor<?xf32>
func.func @main(%x: !x) -> !x {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %zeros = td.expand %zero [%n] : tensor<f32> -> !x
  %mask = arith.cmpf ogt, %x, %zeros : !x
  %r = td.masked_select %x, %mask : !x, tensor<?xi1> -> !x
  return %r : !x
}
