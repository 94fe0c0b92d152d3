// ptxas spills this kernel unless it is allowed more registers.
func.func @main(%x: tensor<?x?x?x?xcomplex<f64>>) -> tensor<?x?x?x?xcomplex<f64>> {
  %c = td.clone %x : tensor<?x?x?x?xcomplex<f64>>
  return %c : tensor<?x?x?x?xcomplex<f64>>
}
