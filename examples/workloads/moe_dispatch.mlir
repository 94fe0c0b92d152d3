// Eight experts each get their tokens, the tokens' numbers, and their weights.
!x = tensor<?x4096xbf16>
!experts = tensor<?x2xi64>
!weights = tensor<?x2xbf16>
!list = tensor<?xi64>
!picked = tensor<?xbf16>
func.func @main(%x: !x, %experts: !experts, %weights: !weights) -> (
    !x, !list, !picked, !x, !list, !picked, !x, !list, !picked, !x, !list, !picked,
    !x, !list, !picked, !x, !list, !picked, !x, !list, !picked, !x, !list, !picked) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %experts, %c0 : !experts

  %e0 = arith.constant 0 : i64
  %all0 = tensor.splat %e0[%n] : !experts
  %mask0 = arith.cmpi eq, %experts, %all0 : !experts
  %hit0 = td.nonzero %mask0 : tensor<?x2xi1> -> tensor<?x2xi64>
  %tokens0 = td.slice %hit0 dim 1 [0, 1, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %slots0 = td.slice %hit0 dim 1 [1, 2, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %token0 = td.reshape view %tokens0 [-1] : tensor<?x1xi64> -> !list
  %slot0 = td.reshape view %slots0 [-1] : tensor<?x1xi64> -> !list
  %x0 = td.gather %x[%token0] dims [0] : !x, !list -> !x
  %w0 = td.gather %weights[%token0, %slot0] dims [0, 1] : !weights, !list, !list -> !picked

  %e1 = arith.constant 1 : i64
  %all1 = tensor.splat %e1[%n] : !experts
  %mask1 = arith.cmpi eq, %experts, %all1 : !experts
  %hit1 = td.nonzero %mask1 : tensor<?x2xi1> -> tensor<?x2xi64>
  %tokens1 = td.slice %hit1 dim 1 [0, 1, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %slots1 = td.slice %hit1 dim 1 [1, 2, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %token1 = td.reshape view %tokens1 [-1] : tensor<?x1xi64> -> !list
  %slot1 = td.reshape view %slots1 [-1] : tensor<?x1xi64> -> !list
  %x1 = td.gather %x[%token1] dims [0] : !x, !list -> !x
  %w1 = td.gather %weights[%token1, %slot1] dims [0, 1] : !weights, !list, !list -> !picked

  %e2 = arith.constant 2 : i64
  %all2 = tensor.splat %e2[%n] : !experts
  %mask2 = arith.cmpi eq, %experts, %all2 : !experts
  %hit2 = td.nonzero %mask2 : tensor<?x2xi1> -> tensor<?x2xi64>
  %tokens2 = td.slice %hit2 dim 1 [0, 1, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %slots2 = td.slice %hit2 dim 1 [1, 2, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %token2 = td.reshape view %tokens2 [-1] : tensor<?x1xi64> -> !list
  %slot2 = td.reshape view %slots2 [-1] : tensor<?x1xi64> -> !list
  %x2 = td.gather %x[%token2] dims [0] : !x, !list -> !x
  %w2 = td.gather %weights[%token2, %slot2] dims [0, 1] : !weights, !list, !list -> !picked

  %e3 = arith.constant 3 : i64
  %all3 = tensor.splat %e3[%n] : !experts
  %mask3 = arith.cmpi eq, %experts, %all3 : !experts
  %hit3 = td.nonzero %mask3 : tensor<?x2xi1> -> tensor<?x2xi64>
  %tokens3 = td.slice %hit3 dim 1 [0, 1, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %slots3 = td.slice %hit3 dim 1 [1, 2, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %token3 = td.reshape view %tokens3 [-1] : tensor<?x1xi64> -> !list
  %slot3 = td.reshape view %slots3 [-1] : tensor<?x1xi64> -> !list
  %x3 = td.gather %x[%token3] dims [0] : !x, !list -> !x
  %w3 = td.gather %weights[%token3, %slot3] dims [0, 1] : !weights, !list, !list -> !picked

  %e4 = arith.constant 4 : i64
  %all4 = tensor.splat %e4[%n] : !experts
  %mask4 = arith.cmpi eq, %experts, %all4 : !experts
  %hit4 = td.nonzero %mask4 : tensor<?x2xi1> -> tensor<?x2xi64>
  %tokens4 = td.slice %hit4 dim 1 [0, 1, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %slots4 = td.slice %hit4 dim 1 [1, 2, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %token4 = td.reshape view %tokens4 [-1] : tensor<?x1xi64> -> !list
  %slot4 = td.reshape view %slots4 [-1] : tensor<?x1xi64> -> !list
  %x4 = td.gather %x[%token4] dims [0] : !x, !list -> !x
  %w4 = td.gather %weights[%token4, %slot4] dims [0, 1] : !weights, !list, !list -> !picked

  %e5 = arith.constant 5 : i64
  %all5 = tensor.splat %e5[%n] : !experts
  %mask5 = arith.cmpi eq, %experts, %all5 : !experts
  %hit5 = td.nonzero %mask5 : tensor<?x2xi1> -> tensor<?x2xi64>
  %tokens5 = td.slice %hit5 dim 1 [0, 1, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %slots5 = td.slice %hit5 dim 1 [1, 2, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %token5 = td.reshape view %tokens5 [-1] : tensor<?x1xi64> -> !list
  %slot5 = td.reshape view %slots5 [-1] : tensor<?x1xi64> -> !list
  %x5 = td.gather %x[%token5] dims [0] : !x, !list -> !x
  %w5 = td.gather %weights[%token5, %slot5] dims [0, 1] : !weights, !list, !list -> !picked

  %e6 = arith.constant 6 : i64
  %all6 = tensor.splat %e6[%n] : !experts
  %mask6 = arith.cmpi eq, %experts, %all6 : !experts
  %hit6 = td.nonzero %mask6 : tensor<?x2xi1> -> tensor<?x2xi64>
  %tokens6 = td.slice %hit6 dim 1 [0, 1, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %slots6 = td.slice %hit6 dim 1 [1, 2, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %token6 = td.reshape view %tokens6 [-1] : tensor<?x1xi64> -> !list
  %slot6 = td.reshape view %slots6 [-1] : tensor<?x1xi64> -> !list
  %x6 = td.gather %x[%token6] dims [0] : !x, !list -> !x
  %w6 = td.gather %weights[%token6, %slot6] dims [0, 1] : !weights, !list, !list -> !picked

  %e7 = arith.constant 7 : i64
  %all7 = tensor.splat %e7[%n] : !experts
  %mask7 = arith.cmpi eq, %experts, %all7 : !experts
  %hit7 = td.nonzero %mask7 : tensor<?x2xi1> -> tensor<?x2xi64>
  %tokens7 = td.slice %hit7 dim 1 [0, 1, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %slots7 = td.slice %hit7 dim 1 [1, 2, 1] : tensor<?x2xi64> -> tensor<?x1xi64>
  %token7 = td.reshape view %tokens7 [-1] : tensor<?x1xi64> -> !list
  %slot7 = td.reshape view %slots7 [-1] : tensor<?x1xi64> -> !list
  %x7 = td.gather %x[%token7] dims [0] : !x, !list -> !x
  %w7 = td.gather %weights[%token7, %slot7] dims [0, 1] : !weights, !list, !list -> !picked

  return %x0, %token0, %w0, %x1, %token1, %w1, %x2, %token2, %w2, %x3, %token3, %w3,
         %x4, %token4, %w4, %x5, %token5, %w5, %x6, %token6, %w6, %x7, %token7, %w7
      : !x, !list, !picked, !x, !list, !picked, !x, !list, !picked, !x, !list, !picked,
        !x, !list, !picked, !x, !list, !picked, !x, !list, !picked, !x, !list, !picked
}
