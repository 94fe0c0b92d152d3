// The detections whose scores pass a threshold. One count serves both results.
!scores = tensor<?xf32>
!boxes = tensor<?x4xf32>
func.func @main(%scores: !scores, %boxes: !boxes) -> (!scores, !boxes) {
  %c0 = arith.constant 0 : index
  %limit = arith.constant 0.9 : f32
  %n = tensor.dim %scores, %c0 : !scores
  %limits = tensor.splat %limit[%n] : !scores
  %keep = arith.cmpf ogt, %scores, %limits : !scores
  %s = td.masked_select rows %scores, %keep : !scores, tensor<?xi1> -> !scores
  %b = td.masked_select rows %boxes, %keep : !boxes, tensor<?xi1> -> !boxes
  return %s, %b : !scores, !boxes
}
