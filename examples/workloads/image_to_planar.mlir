// Interleaved bytes become planes of numbers from 0 to 1.
!bytes = tensor<?x3x224x224xi8>
!floats = tensor<?x3x224x224xf32>
!halves = tensor<?x3x224x224xf16>
func.func @main(%x: tensor<?x224x224x3xi8>) -> !halves {
  %top = arith.constant 255.0 : f32
  %planes = td.permute %x [0, 3, 1, 2] : tensor<?x224x224x3xi8> -> !bytes
  %wide = arith.uitofp %planes : !bytes to !floats
  %scaled = linalg.map ins(%wide : !floats) outs(%wide : !floats) (%v: f32, %unused: f32) {
    %q = arith.divf %v, %top : f32
    linalg.yield %q : f32
  }
  %narrow = arith.truncf %scaled : !floats to !halves
  %r = td.contiguous %narrow : !halves
  return %r : !halves
}
