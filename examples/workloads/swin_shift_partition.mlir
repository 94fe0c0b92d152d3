// Rolls an image by three pixels each way, and cuts it into windows of 7 x 7.
!image = tensor<?x56x56x96xf16>
!windows = tensor<?x49x96xf16>
func.func @main(%x: !image) -> !windows {
  %top = td.slice %x dim 1 [0, 3, 1] : !image -> tensor<?x3x56x96xf16>
  %below = td.slice %x dim 1 [3, 56, 1] : !image -> tensor<?x53x56x96xf16>
  %up = tensor.concat dim(1) %below, %top : (tensor<?x53x56x96xf16>, tensor<?x3x56x96xf16>) -> !image
  %left = td.slice %up dim 2 [0, 3, 1] : !image -> tensor<?x56x3x96xf16>
  %right = td.slice %up dim 2 [3, 56, 1] : !image -> tensor<?x56x53x96xf16>
  %rolled = tensor.concat dim(2) %right, %left
      : (tensor<?x56x53x96xf16>, tensor<?x56x3x96xf16>) -> !image
  %grid = td.reshape auto %rolled [-1, 8, 7, 8, 7, 96] : !image -> tensor<?x8x7x8x7x96xf16>
  %turned = td.permute %grid [0, 1, 3, 2, 4, 5] : tensor<?x8x7x8x7x96xf16> -> tensor<?x8x8x7x7x96xf16>
  %r = td.reshape auto %turned [-1, 49, 96] : tensor<?x8x8x7x7x96xf16> -> !windows
  return %r : !windows
}
