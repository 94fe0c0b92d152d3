// The keys of grouped-query attention: taken from a fused projection, split into
// heads, repeated for the queries that share each, and scaled.
func.func @main(%qkv: tensor<4x1024x3072xf32>) -> tensor<4x32x1024x64xf32> {
  %start = tosa.const_shape {values = dense<[0, 0, 2048]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %size = tosa.const_shape {values = dense<[4, 1024, 512]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %keys = tosa.slice %qkv, %start, %size
      : (tensor<4x1024x3072xf32>, !tosa.shape<3>, !tosa.shape<3>) -> tensor<4x1024x512xf32>
  %split = tosa.const_shape {values = dense<[4, 1024, 8, 1, 64]> : tensor<5xindex>} : () -> !tosa.shape<5>
  %heads = tosa.reshape %keys, %split : (tensor<4x1024x512xf32>, !tosa.shape<5>) -> tensor<4x1024x8x1x64xf32>
  %turned = tosa.transpose %heads {perms = array<i32: 0, 2, 3, 1, 4>}
      : (tensor<4x1024x8x1x64xf32>) -> tensor<4x8x1x1024x64xf32>
  %repeats = tosa.const_shape {values = dense<[1, 1, 4, 1, 1]> : tensor<5xindex>} : () -> !tosa.shape<5>
  %shared = tosa.tile %turned, %repeats : (tensor<4x8x1x1024x64xf32>, !tosa.shape<5>) -> tensor<4x8x4x1024x64xf32>
  %merged = tosa.const_shape {values = dense<[4, 32, 1024, 64]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %all = tosa.reshape %shared, %merged : (tensor<4x8x4x1024x64xf32>, !tosa.shape<4>) -> tensor<4x32x1024x64xf32>
  %scale = "tosa.const"() {values = dense<0.125> : tensor<1x1x1x1xf32>} : () -> tensor<1x1x1x1xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %scaled = tosa.mul %all, %scale, %shift
      : (tensor<4x32x1024x64xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<4x32x1024x64xf32>
  return %scaled : tensor<4x32x1024x64xf32>
}
