module {
  func.func @main(%arg0: tensor<?x4xf32>, %arg1: tensor<3xi64>) -> (tensor<?x2xi64>, tensor<?xf32>, tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x8xf32>) {
    %0 = bufferization.to_buffer %arg1 read_only : tensor<3xi64> to memref<3xi64>
    %1 = bufferization.to_buffer %arg0 read_only : tensor<?x4xf32> to memref<?x4xf32>
    %c0 = arith.constant 0 : index
    %c0_0 = arith.constant 0 : index
    %dim = tensor.dim %arg0, %c0_0 : tensor<?x4xf32>
    %2 = arith.cmpi slt, %c0, %dim : index
    cf.assert %2, "gather: every index is out of range for dimension 0, of size 0"
    %alloc = memref.alloc(%dim) : memref<?x4xf32>
    %reinterpret_cast = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_1 = memref.reinterpret_cast %alloc to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%reinterpret_cast : memref<?x4xf32, strided<[4, 1]>>) outs(%reinterpret_cast_1 : memref<?x4xf32, strided<[4, 1]>>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    %c0_2 = arith.constant 0 : index
    %reinterpret_cast_3 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %c0_4 = arith.constant 0 : index
    %reinterpret_cast_5 = memref.reinterpret_cast %alloc to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_6 = memref.reinterpret_cast %0 to offset: [0], sizes: [3, 4], strides: [1, 0] : memref<3xi64> to memref<3x4xi64, strided<[1, 0]>>
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["reduction", "parallel"]} ins(%reinterpret_cast_6 : memref<3x4xi64, strided<[1, 0]>>) attrs =  {abi.unordered} {
    ^bb0(%in: i64):
      %24 = linalg.index 1 : index
      %25 = linalg.index 1 : index
      %26 = arith.index_cast %in : i64 to index
      %27 = arith.cmpi slt, %26, %c0_2 : index
      %28 = arith.addi %26, %dim : index
      %29 = arith.select %27, %28, %26 : index
      %30 = arith.cmpi ult, %29, %dim : index
      %false = arith.constant false
      %31 = arith.cmpi eq, %30, %false : i1
      scf.if %31 {
        cf.assert %false, "gather: the index ? is out of range for dimension 0, of size ?" {abi.continues}
      }
      %32 = arith.select %30, %29, %c0_2 : index
      %33 = memref.load %reinterpret_cast_3[%32, %25] : memref<?x4xf32, strided<[4, 1]>>
      %34 = arith.index_cast %in : i64 to index
      %35 = arith.cmpi slt, %34, %c0_4 : index
      %36 = arith.addi %34, %dim : index
      %37 = arith.select %35, %36, %34 : index
      %38 = arith.cmpi ult, %37, %dim : index
      %false_41 = arith.constant false
      %39 = arith.cmpi eq, %38, %false_41 : i1
      scf.if %39 {
        cf.assert %false_41, "scatter: the index ? is out of range for dimension 0, of size ?" {abi.continues}
      }
      %40 = arith.select %38, %37, %c0_4 : index
      %41 = memref.atomic_rmw addf %33, %reinterpret_cast_5[%40, %24] : (f32, memref<?x4xf32, strided<[4, 1]>>) -> f32
      linalg.yield
    }
    %reinterpret_cast_7 = memref.reinterpret_cast %alloc to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %3 = bufferization.to_tensor %reinterpret_cast_7 restrict : memref<?x4xf32, strided<[4, 1]>> to tensor<?x4xf32>
    %alloc_8 = memref.alloc() : memref<1xi64>
    %c0_i64 = arith.constant 0 : i64
    linalg.fill ins(%c0_i64 : i64) outs(%alloc_8 : memref<1xi64>)
    %alloc_9 = memref.alloc(%dim) : memref<?x4xi1>
    %reinterpret_cast_10 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_11 = memref.reinterpret_cast %alloc_8 to offset: [0], sizes: [], strides: [] : memref<1xi64> to memref<i64, strided<[]>>
    %reinterpret_cast_12 = memref.reinterpret_cast %alloc_9 to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xi1> to memref<?x4xi1, strided<[4, 1]>>
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> ()>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["reduction", "reduction"]} ins(%reinterpret_cast_10 : memref<?x4xf32, strided<[4, 1]>>) outs(%reinterpret_cast_11, %reinterpret_cast_12 : memref<i64, strided<[]>>, memref<?x4xi1, strided<[4, 1]>>) attrs =  {abi.count} {
    ^bb0(%in: f32, %out: i64, %out_41: i1):
      %cst_42 = arith.constant 0.000000e+00 : f32
      %24 = arith.cmpf une, %in, %cst_42 : f32
      %25 = arith.extui %24 : i1 to i64
      %26 = arith.addi %out, %25 : i64
      linalg.yield %26, %24 : i64, i1
    }
    %c0_13 = arith.constant 0 : index
    %4 = memref.load %alloc_8[%c0_13] : memref<1xi64>
    %5 = arith.index_cast %4 : i64 to index
    %alloc_14 = memref.alloc(%dim) : memref<?x4xf32>
    %alloc_15 = memref.alloc() : memref<1x4xf64>
    %cst = arith.constant 0.000000e+00 : f64
    linalg.fill ins(%cst : f64) outs(%alloc_15 : memref<1x4xf64>)
    %reinterpret_cast_16 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_17 = memref.reinterpret_cast %alloc_15 to offset: [0], sizes: [4], strides: [1] : memref<1x4xf64> to memref<4xf64, strided<[1]>>
    %reinterpret_cast_18 = memref.reinterpret_cast %alloc_14 to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_19 = memref.reinterpret_cast %alloc_14 to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %6 = bufferization.to_tensor %reinterpret_cast_19 restrict : memref<?x4xf32, strided<[4, 1]>> to tensor<?x4xf32>
    %c4 = arith.constant 4 : index
    %c1 = arith.constant 1 : index
    %7 = arith.maxsi %dim, %c1 : index
    %8 = arith.index_cast %c4 : index to i64
    %9 = arith.index_cast %7 : index to i64
    %c0_i64_20 = arith.constant 0 : i64
    %c9223372036854775807_i64 = arith.constant 9223372036854775807 : i64
    %low, %high = arith.mului_extended %8, %9 : i64
    %10 = arith.cmpi eq, %high, %c0_i64_20 : i64
    %11 = arith.minui %low, %c9223372036854775807_i64 : i64
    %12 = arith.select %10, %11, %c9223372036854775807_i64 : i64
    %13 = arith.index_cast %12 : i64 to index
    %c8 = arith.constant 8 : index
    %14 = arith.index_cast %13 : index to i64
    %15 = arith.index_cast %c8 : index to i64
    %c0_i64_21 = arith.constant 0 : i64
    %c9223372036854775807_i64_22 = arith.constant 9223372036854775807 : i64
    %low_23, %high_24 = arith.mului_extended %14, %15 : i64
    %16 = arith.cmpi eq, %high_24, %c0_i64_21 : i64
    %17 = arith.minui %low_23, %c9223372036854775807_i64_22 : i64
    %18 = arith.select %16, %17, %c9223372036854775807_i64_22 : i64
    %19 = arith.index_cast %18 : i64 to index
    %c9223372036854775807 = arith.constant 9223372036854775807 : index
    %20 = arith.cmpi slt, %19, %c9223372036854775807 : index
    cf.assert %20, "tile: the result's size overflows: a tensor must have fewer than 2^63 bytes" {abi.size_limit}
    %alloc_25 = memref.alloc(%dim) : memref<?x8xf32>
    %reinterpret_cast_26 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_27 = memref.reinterpret_cast %alloc_25 to offset: [0], sizes: [%dim, 2, 4], strides: [8, 4, 1] : memref<?x8xf32> to memref<?x2x4xf32, strided<[8, 4, 1]>>
    %reinterpret_cast_28 = memref.reinterpret_cast %alloc_25 to offset: [0], sizes: [%dim, 8], strides: [8, 1] : memref<?x8xf32> to memref<?x8xf32, strided<[8, 1]>>
    %21 = bufferization.to_tensor %reinterpret_cast_28 restrict : memref<?x8xf32, strided<[8, 1]>> to tensor<?x8xf32>
    %alloc_29 = memref.alloc(%5) : memref<2x?xi64>
    %reinterpret_cast_30 = memref.reinterpret_cast %alloc_29 to offset: [0], sizes: [%5], strides: [1] : memref<2x?xi64> to memref<?xi64, strided<[1]>>
    %reinterpret_cast_31 = memref.reinterpret_cast %alloc_29 to offset: [%5], sizes: [%5], strides: [1] : memref<2x?xi64> to memref<?xi64, strided<[1], offset: ?>>
    %alloc_32 = memref.alloc() : memref<i64>
    %c0_i64_33 = arith.constant 0 : i64
    linalg.fill ins(%c0_i64_33 : i64) outs(%alloc_32 : memref<i64>)
    %reinterpret_cast_34 = memref.reinterpret_cast %alloc_29 to offset: [0], sizes: [%5, 2], strides: [1, %5] : memref<2x?xi64> to memref<?x2xi64, strided<[1, ?]>>
    %22 = bufferization.to_tensor %reinterpret_cast_34 restrict : memref<?x2xi64, strided<[1, ?]>> to tensor<?x2xi64>
    %alloc_35 = memref.alloc(%5) : memref<?xf32>
    %reinterpret_cast_36 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_37 = memref.reinterpret_cast %alloc_29 to offset: [0], sizes: [%5], strides: [1] : memref<2x?xi64> to memref<?xi64, strided<[1]>>
    %reinterpret_cast_38 = memref.reinterpret_cast %alloc_29 to offset: [%5], sizes: [%5], strides: [1] : memref<2x?xi64> to memref<?xi64, strided<[1], offset: ?>>
    %reinterpret_cast_39 = memref.reinterpret_cast %alloc_35 to offset: [0], sizes: [%5], strides: [1] : memref<?xf32> to memref<?xf32, strided<[1]>>
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["reduction", "parallel"]} ins(%reinterpret_cast_16 : memref<?x4xf32, strided<[4, 1]>>) outs(%reinterpret_cast_17, %reinterpret_cast_18 : memref<4xf64, strided<[1]>>, memref<?x4xf32, strided<[4, 1]>>) attrs =  {abi.batch = array<i64: 0, 4>} {
    ^bb0(%in: f32, %out: f64, %out_41: f32):
      %24 = arith.extf %in : f32 to f64
      %25 = arith.addf %out, %24 : f64
      %26 = arith.truncf %25 : f64 to f32
      linalg.yield %25, %26 : f64, f32
    }
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%reinterpret_cast_26 : memref<?x4xf32, strided<[4, 1]>>) outs(%reinterpret_cast_27 : memref<?x2x4xf32, strided<[8, 4, 1]>>) attrs =  {abi.batch = array<i64: 1, 4>} {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> ()>], iterator_types = ["reduction", "reduction"]} ins(%alloc_9 : memref<?x4xi1>) outs(%alloc_32 : memref<i64>) attrs =  {abi.batch = array<i64: 2, 4>, abi.compaction} {
    ^bb0(%in: i1, %out: i64):
      %24 = arith.index_cast %out : i64 to index
      %25 = linalg.index 0 : index
      %26 = arith.index_cast %25 : index to i64
      %27 = linalg.index 1 : index
      %28 = arith.index_cast %27 : index to i64
      scf.if %in {
        memref.store %26, %reinterpret_cast_30[%24] : memref<?xi64, strided<[1]>>
        memref.store %28, %reinterpret_cast_31[%24] : memref<?xi64, strided<[1], offset: ?>>
      }
      %29 = arith.extui %in : i1 to i64
      %30 = arith.addi %out, %29 : i64
      linalg.yield %30 : i64
    }
    linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} ins(%reinterpret_cast_37, %reinterpret_cast_38 : memref<?xi64, strided<[1]>>, memref<?xi64, strided<[1], offset: ?>>) outs(%reinterpret_cast_39 : memref<?xf32, strided<[1]>>) attrs =  {abi.batch = array<i64: 3, 4>} {
    ^bb0(%in: i64, %in_41: i64, %out: f32):
      %24 = arith.index_cast %in : i64 to index
      %25 = arith.index_cast %in_41 : i64 to index
      %26 = memref.load %reinterpret_cast_36[%24, %25] : memref<?x4xf32, strided<[4, 1]>>
      linalg.yield %26 : f32
    }
    %reinterpret_cast_40 = memref.reinterpret_cast %alloc_35 to offset: [0], sizes: [%5], strides: [1] : memref<?xf32> to memref<?xf32, strided<[1]>>
    %23 = bufferization.to_tensor %reinterpret_cast_40 restrict : memref<?xf32, strided<[1]>> to tensor<?xf32>
    return %22, %23, %6, %3, %21 : tensor<?x2xi64>, tensor<?xf32>, tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x8xf32>
  }
}
