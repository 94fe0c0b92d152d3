// Spreads 16 channels over 4 x 4 pixels, and makes an image of bytes.
!low = tensor<?x48x?x960xf32>
!high = tensor<?x3x?x3840xf32>
!bytes = tensor<?x3x?x3840xi8>
!image = tensor<?x?x3840x3xi8>
func.func @main(%x: !low) -> !image {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %top = arith.constant 255.0 : f32
  %batch = tensor.dim %x, %c0 : !low
  %rows = tensor.dim %x, %c2 : !low
  %high_rows = arith.muli %rows, %c4 : index
  %split = td.reshape view %x [%batch, 3, 4, 4, %rows, 960] : !low -> tensor<?x3x4x4x?x960xf32>
  %spread = td.permute %split [0, 1, 4, 2, 5, 3]
      : tensor<?x3x4x4x?x960xf32> -> tensor<?x3x?x4x960x4xf32>
  %high = td.reshape auto %spread [%batch, 3, %high_rows, 3840]
      : tensor<?x3x?x4x960x4xf32> -> !high
  %scaled = linalg.map ins(%high : !high) outs(%high : !high) (%v: f32, %unused: f32) {
    %above = arith.maximumf %v, %zero : f32
    %within = arith.minimumf %above, %one : f32
    %level = arith.mulf %within, %top : f32
    linalg.yield %level : f32
  }
  %bytes = arith.fptoui %scaled : !high to !bytes
  %turned = td.permute %bytes [0, 2, 3, 1] : !bytes -> !image
  %r = td.contiguous %turned : !image
  return %r : !image
}
