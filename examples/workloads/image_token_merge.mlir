// The embeddings of an image take the places of its placeholder tokens.
!text = tensor<?x?x4096xbf16>
!ids = tensor<?x?xi64>
func.func @main(%text: !text, %ids: !ids, %image: tensor<?x4096xbf16>) -> !text {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %placeholder = arith.constant 32000 : i64
  %batch = tensor.dim %ids, %c0 : !ids
  %length = tensor.dim %ids, %c1 : !ids
  %all = tensor.splat %placeholder[%batch, %length] : !ids
  %is = arith.cmpi eq, %ids, %all : !ids
  %rows = td.reshape view %is [%batch, %length, 1] : tensor<?x?xi1> -> tensor<?x?x1xi1>
  %mask = td.expand %rows [-1, -1, 4096] : tensor<?x?x1xi1> -> tensor<?x?x4096xi1>
  %r = td.masked_scatter %text, %mask, %image
      : !text, tensor<?x?x4096xi1>, tensor<?x4096xbf16> -> !text
  return %r : !text
}
