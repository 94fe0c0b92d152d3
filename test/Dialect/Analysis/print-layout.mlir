// RUN: tensor-opt %s --td-print-layout --verify-diagnostics -o /dev/null

// expected-remark @+1 {{%arg0: [size(%arg0, 0), 8]:[8, 1], argument}}
func.func @dynamic(%x: tensor<?x8xf32>, %n: index) {
  // expected-remark @+1 {{[8, size(%arg0, 0)]:[1, 8], shares %arg0}}
  %p = td.permute %x [1, 0] : tensor<?x8xf32> -> tensor<8x?xf32>
  // expected-remark @+1 {{[2, size(%arg0, 0)]:[-3, 8] offset 6, shares %arg0}}
  %s = td.slice %p dim 0 [6, 0, -3] : tensor<8x?xf32> -> tensor<2x?xf32>
  // expected-remark @+1 {{[5, 2, size(%arg0, 0)]:[0, -3, 8] offset 6, shares %arg0}}
  %e = td.expand %s [5, -1, -1] : tensor<2x?xf32> -> tensor<5x2x?xf32>
  // expected-remark @+1 {{[2*size(%arg0, 0), 4]:[4, 1], shares %arg0}}
  %r = td.reshape auto %x [-1, 4] : tensor<?x8xf32> -> tensor<?x4xf32>
  // expected-remark @+1 {{may share %arg0}}
  %c = td.contiguous %p : tensor<8x?xf32>
  // expected-remark @+1 {{[size(%arg0, 0), 8*%arg1]:[8*%arg1, 1], fresh}}
  %t = td.tile %x [%n] : tensor<?x8xf32> -> tensor<?x?xf32>
  // expected-remark @+1 {{[size(%6, 0), 2]:[1, size(%6, 0)], fresh}}
  %i = td.nonzero %x : tensor<?x8xf32> -> tensor<?x2xi64>
  return
}

func.func private @opaque() -> tensor<4xf32>

// expected-remark @+1 {{[2, 3]:[1, stride(%arg0, 1)], argument}}
func.func @roots(%x: tensor<2x3xf32> {td.layout = #td.layout<strides = [1, ?]>},
                 // expected-remark @+1 {{[0, 3, 4]:[12, 4, 1], argument}}
                 %empty: tensor<0x3x4xf32>) {
  // expected-remark @+1 {{[2, 3]:[3, 1], fresh}}
  %a = arith.negf %x : tensor<2x3xf32>
  // expected-remark @+1 {{[2]:[1], constant}}
  %b = arith.constant dense<1> : tensor<2xi8>
  // expected-remark @+1 {{[4]:[stride(%1, 0)], unknown storage}}
  %c = call @opaque() : () -> tensor<4xf32>
  // expected-remark @+1 {{[3, 4, 0]:[4, 1, 1], shares %arg1}}
  %d = td.reshape view %empty [3, 4, 0] : tensor<0x3x4xf32> -> tensor<3x4x0xf32>
  return
}
