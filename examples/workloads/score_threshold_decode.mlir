// A detector's head: the classes that pass a threshold, and their decoded boxes.
!p = tensor<?x91xf32>
!boxes = tensor<?x4xf32>
!pairs = tensor<?x2xf32>
!hits = tensor<?x2xi64>
!column = tensor<?xi64>
func.func @main(%logits: !p, %deltas: !boxes, %anchors: !boxes) -> (!hits, tensor<?xf32>, !boxes) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  %four = arith.constant 4.0 : f32
  %limit = arith.constant 0.05 : f32
  %n = tensor.dim %logits, %c0 : !p
  %ones = tensor.splat %one[%n] : !p
  %limits = tensor.splat %limit[%n] : !p
  %negated = arith.negf %logits : !p
  %odds = math.exp %negated : !p
  %sum = arith.addf %ones, %odds : !p
  %p = arith.divf %ones, %sum : !p
  %mask = arith.cmpf ogt, %p, %limits : !p

  %hit = td.nonzero %mask : tensor<?x91xi1> -> !hits
  %rows = td.slice %hit dim 1 [0, 1, 1] : !hits -> tensor<?x1xi64>
  %labels = td.slice %hit dim 1 [1, 2, 1] : !hits -> tensor<?x1xi64>
  %row = td.reshape view %rows [-1] : tensor<?x1xi64> -> !column
  %label = td.reshape view %labels [-1] : tensor<?x1xi64> -> !column
  %scores = td.gather %p[%row, %label] dims [0, 1] : !p, !column, !column -> tensor<?xf32>
  %d = td.gather %deltas[%row] dims [0] : !boxes, !column -> !boxes
  %a = td.gather %anchors[%row] dims [0] : !boxes, !column -> !boxes

  %count = tensor.dim %hit, %c0 : !hits
  %twos = tensor.splat %two[%count] : !pairs
  %fours = tensor.splat %four[%count] : !pairs
  %corner = td.slice %a dim 1 [0, 2, 1] : !boxes -> !pairs
  %size = td.slice %a dim 1 [2, 4, 1] : !boxes -> !pairs
  %shift = td.slice %d dim 1 [0, 2, 1] : !boxes -> !pairs
  %growth = td.slice %d dim 1 [2, 4, 1] : !boxes -> !pairs
  %moved = arith.mulf %shift, %size : !pairs
  %centre = arith.addf %corner, %moved : !pairs
  %clamped = arith.minimumf %growth, %fours : !pairs
  %factor = math.exp %clamped : !pairs
  %whole = arith.mulf %factor, %size : !pairs
  %half = arith.divf %whole, %twos : !pairs
  %low = arith.subf %centre, %half : !pairs
  %high = arith.addf %centre, %half : !pairs
  %boxes = tensor.concat dim(1) %low, %high : (!pairs, !pairs) -> !boxes
  return %hit, %scores, %boxes : !hits, tensor<?xf32>, !boxes
}
