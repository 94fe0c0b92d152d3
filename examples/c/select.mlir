// The values that are not zero.
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = td.masked_select %x, %x : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
  return %r : tensor<?xf32>
}
