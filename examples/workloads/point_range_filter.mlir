// The points within a box, and the voxel of each.
!points = tensor<?x5xf32>
!xyz = tensor<?x3xf32>
func.func @main(%points: !points, %lo: tensor<3xf32>, %hi: tensor<3xf32>)
    -> (!points, tensor<?x3xi32>) {
  %c0 = arith.constant 0 : index
  %true = arith.constant true
  %five = arith.constant 5.0 : f32
  %n = tensor.dim %points, %c0 : !points
  %xyz = td.slice %points dim 1 [0, 3, 1] : !points -> !xyz
  %los = td.expand %lo [%n, 3] : tensor<3xf32> -> !xyz
  %his = td.expand %hi [%n, 3] : tensor<3xf32> -> !xyz
  %above = arith.cmpf oge, %xyz, %los : !xyz
  %below = arith.cmpf olt, %xyz, %his : !xyz
  %within = arith.andi %above, %below : tensor<?x3xi1>
  %trues = tensor.splat %true[%n] : tensor<?xi1>
  %mask = linalg.reduce { arith.andi } ins(%within : tensor<?x3xi1>) outs(%trues : tensor<?xi1>)
      dimensions = [1]
  %kept = td.masked_select rows %points, %mask : !points, tensor<?xi1> -> !points

  %count = tensor.dim %kept, %c0 : !points
  %place = td.slice %kept dim 1 [0, 3, 1] : !points -> !xyz
  %origin = td.expand %lo [%count, 3] : tensor<3xf32> -> !xyz
  %fives = tensor.splat %five[%count] : !xyz
  %offset = arith.subf %place, %origin : !xyz
  %scaled = arith.mulf %offset, %fives : !xyz
  %floor = math.floor %scaled : !xyz
  %voxel = arith.fptosi %floor : !xyz to tensor<?x3xi32>
  return %kept, %voxel : !points, tensor<?x3xi32>
}
