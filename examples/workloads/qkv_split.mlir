// Splits a projection into queries, keys and values, with the heads outermost.
!all = tensor<3x?x12x1024x64xf16>
!part = tensor<1x?x12x1024x64xf16>
!r = tensor<?x12x1024x64xf16>
func.func @main(%x: tensor<?x1024x3x12x64xf16>) -> (!r, !r, !r) {
  %all = td.permute %x [2, 0, 3, 1, 4] : tensor<?x1024x3x12x64xf16> -> !all
  %q_part = td.slice %all dim 0 [0, 1, 1] : !all -> !part
  %q_view = td.reshape view %q_part [-1, 12, 1024, 64] : !part -> !r
  %q = td.contiguous %q_view : !r
  %k_part = td.slice %all dim 0 [1, 2, 1] : !all -> !part
  %k_view = td.reshape view %k_part [-1, 12, 1024, 64] : !part -> !r
  %k = td.contiguous %k_view : !r
  %v_part = td.slice %all dim 0 [2, 3, 1] : !all -> !part
  %v_view = td.reshape view %v_part [-1, 12, 1024, 64] : !part -> !r
  %v = td.contiguous %v_view : !r
  return %q, %k, %v : !r, !r, !r
}
