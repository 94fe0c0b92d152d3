// Nine boxes at each point of a grid.
!column = tensor<16800x1xf32>
!boxes = tensor<16800x9x4xf32>
func.func @main(%xs: tensor<168xf32>, %ys: tensor<100xf32>, %base: tensor<9x4xf32>)
    -> tensor<151200x4xf32> {
  %gx = td.tile %xs [100] : tensor<168xf32> -> tensor<16800xf32>
  %y = td.reshape view %ys [100, 1] : tensor<100xf32> -> tensor<100x1xf32>
  %gy = td.tile %y [1, 168] : tensor<100x1xf32> -> tensor<100x168xf32>
  %cx = td.reshape auto %gx [-1, 1] : tensor<16800xf32> -> !column
  %cy = td.reshape auto %gy [-1, 1] : tensor<100x168xf32> -> !column
  %points = tensor.concat dim(1) %cx, %cy : (!column, !column) -> tensor<16800x2xf32>
  %corners = td.tile %points [1, 2] : tensor<16800x2xf32> -> tensor<16800x4xf32>
  %one = td.reshape view %corners [-1, 1, 4] : tensor<16800x4xf32> -> tensor<16800x1x4xf32>
  %shifts = td.expand %one [-1, 9, -1] : tensor<16800x1x4xf32> -> !boxes
  %bases = td.expand %base [16800, -1, -1] : tensor<9x4xf32> -> !boxes
  %boxes = arith.addf %shifts, %bases : !boxes
  %r = td.reshape auto %boxes [-1, 4] : !boxes -> tensor<151200x4xf32>
  return %r : tensor<151200x4xf32>
}
