module {
  func.func private @tdrt_report_value(index)
  func.func @main(%arg0: tensor<?x4xf32>, %arg1: tensor<3xi64>) -> (tensor<?x2xi64> {abi.true_sizes = array<i64: 0, -1>}, tensor<?xf32> {abi.true_sizes = array<i64: 0>}, tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x8xf32>, tensor<1xi64>) {
    %0 = bufferization.to_buffer %arg1 read_only : tensor<3xi64> to memref<3xi64>
    %1 = bufferization.to_buffer %arg0 read_only : tensor<?x4xf32> to memref<?x4xf32>
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg0, %c0 : tensor<?x4xf32>
    %c4 = arith.constant 4 : index
    %2 = arith.muli %dim, %c4 : index
    %c0_0 = arith.constant 0 : index
    %c0_1 = arith.constant 0 : index
    %dim_2 = tensor.dim %arg0, %c0_1 : tensor<?x4xf32>
    %3 = arith.cmpi slt, %c0_0, %dim_2 : index
    cf.assert %3, "gather: every index is out of range for dimension 0, of size 0"
    %alloc = memref.alloc(%dim_2) : memref<?x4xf32>
    %reinterpret_cast = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_3 = memref.reinterpret_cast %alloc to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%reinterpret_cast : memref<?x4xf32, strided<[4, 1]>>) outs(%reinterpret_cast_3 : memref<?x4xf32, strided<[4, 1]>>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    %c0_4 = arith.constant 0 : index
    %reinterpret_cast_5 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %c0_6 = arith.constant 0 : index
    %reinterpret_cast_7 = memref.reinterpret_cast %alloc to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_8 = memref.reinterpret_cast %0 to offset: [0], sizes: [3, 4], strides: [1, 0] : memref<3xi64> to memref<3x4xi64, strided<[1, 0]>>
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["reduction", "parallel"]} ins(%reinterpret_cast_8 : memref<3x4xi64, strided<[1, 0]>>) attrs =  {abi.unordered} {
    ^bb0(%in: i64):
      %64 = linalg.index 1 : index
      %65 = linalg.index 1 : index
      %66 = arith.index_cast %in : i64 to index
      %67 = arith.cmpi slt, %66, %c0_4 : index
      %68 = arith.addi %66, %dim_2 : index
      %69 = arith.select %67, %68, %66 : index
      %70 = arith.cmpi ult, %69, %dim_2 : index
      %false = arith.constant false
      %71 = arith.cmpi eq, %70, %false : i1
      scf.if %71 {
        func.call @tdrt_report_value(%66) : (index) -> ()
        func.call @tdrt_report_value(%dim_2) : (index) -> ()
        cf.assert %false, "gather: the index {} is out of range for dimension 0, of size {}" {abi.continues}
      }
      %72 = arith.select %70, %69, %c0_4 : index
      %73 = memref.load %reinterpret_cast_5[%72, %65] : memref<?x4xf32, strided<[4, 1]>>
      %74 = arith.index_cast %in : i64 to index
      %75 = arith.cmpi slt, %74, %c0_6 : index
      %76 = arith.addi %74, %dim_2 : index
      %77 = arith.select %75, %76, %74 : index
      %78 = arith.cmpi ult, %77, %dim_2 : index
      %false_74 = arith.constant false
      %79 = arith.cmpi eq, %78, %false_74 : i1
      scf.if %79 {
        func.call @tdrt_report_value(%74) : (index) -> ()
        func.call @tdrt_report_value(%dim_2) : (index) -> ()
        cf.assert %false_74, "scatter: the index {} is out of range for dimension 0, of size {}" {abi.continues}
      }
      %80 = arith.select %78, %77, %c0_6 : index
      %81 = memref.atomic_rmw addf %73, %reinterpret_cast_7[%80, %64] : (f32, memref<?x4xf32, strided<[4, 1]>>) -> f32
      linalg.yield
    }
    %reinterpret_cast_9 = memref.reinterpret_cast %alloc to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %4 = bufferization.to_tensor %reinterpret_cast_9 restrict : memref<?x4xf32, strided<[4, 1]>> to tensor<?x4xf32>
    %5 = arith.index_cast %2 : index to i64
    %6 = arith.extsi %5 : i64 to i128
    %c0_i128 = arith.constant 0 : i128
    %7 = arith.maxsi %6, %c0_i128 : i128
    %8 = arith.trunci %7 : i128 to i64
    %9 = arith.index_cast %8 : i64 to index
    %10 = arith.index_cast %2 : index to i64
    %11 = arith.extsi %10 : i64 to i128
    %c0_i128_10 = arith.constant 0 : i128
    %12 = arith.maxsi %11, %c0_i128_10 : i128
    %13 = arith.trunci %12 : i128 to i64
    %14 = arith.index_cast %13 : i64 to index
    %alloc_11 = memref.alloc() : memref<1xi64>
    %c0_i64 = arith.constant 0 : i64
    linalg.fill ins(%c0_i64 : i64) outs(%alloc_11 : memref<1xi64>)
    %alloc_12 = memref.alloc(%dim_2) : memref<?x4xi1>
    %reinterpret_cast_13 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_14 = memref.reinterpret_cast %alloc_11 to offset: [0], sizes: [], strides: [] : memref<1xi64> to memref<i64, strided<[]>>
    %reinterpret_cast_15 = memref.reinterpret_cast %alloc_12 to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xi1> to memref<?x4xi1, strided<[4, 1]>>
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> ()>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["reduction", "reduction"]} ins(%reinterpret_cast_13 : memref<?x4xf32, strided<[4, 1]>>) outs(%reinterpret_cast_14, %reinterpret_cast_15 : memref<i64, strided<[]>>, memref<?x4xi1, strided<[4, 1]>>) attrs =  {abi.count} {
    ^bb0(%in: f32, %out: i64, %out_74: i1):
      %cst_75 = arith.constant 0.000000e+00 : f32
      %64 = arith.cmpf une, %in, %cst_75 : f32
      %65 = arith.extui %64 : i1 to i64
      %66 = arith.addi %out, %65 : i64
      linalg.yield %66, %64 : i64, i1
    }
    %c0_16 = arith.constant 0 : index
    %15 = memref.load %alloc_11[%c0_16] {abi.stays_on_device} : memref<1xi64>
    %16 = arith.index_cast %15 : i64 to index
    %17 = arith.minsi %16, %2 : index
    %alloc_17 = memref.alloc(%dim_2) : memref<?x4xf32>
    %alloc_18 = memref.alloc() : memref<1x4xf64>
    %cst = arith.constant 0.000000e+00 : f64
    linalg.fill ins(%cst : f64) outs(%alloc_18 : memref<1x4xf64>)
    %reinterpret_cast_19 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_20 = memref.reinterpret_cast %alloc_18 to offset: [0], sizes: [4], strides: [1] : memref<1x4xf64> to memref<4xf64, strided<[1]>>
    %reinterpret_cast_21 = memref.reinterpret_cast %alloc_17 to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_22 = memref.reinterpret_cast %alloc_17 to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %18 = bufferization.to_tensor %reinterpret_cast_22 restrict : memref<?x4xf32, strided<[4, 1]>> to tensor<?x4xf32>
    %c4_23 = arith.constant 4 : index
    %c1 = arith.constant 1 : index
    %19 = arith.maxsi %dim_2, %c1 : index
    %20 = arith.index_cast %c4_23 : index to i64
    %21 = arith.index_cast %19 : index to i64
    %c0_i64_24 = arith.constant 0 : i64
    %c9223372036854775807_i64 = arith.constant 9223372036854775807 : i64
    %low, %high = arith.mului_extended %20, %21 : i64
    %22 = arith.cmpi eq, %high, %c0_i64_24 : i64
    %23 = arith.minui %low, %c9223372036854775807_i64 : i64
    %24 = arith.select %22, %23, %c9223372036854775807_i64 : i64
    %25 = arith.index_cast %24 : i64 to index
    %c8 = arith.constant 8 : index
    %26 = arith.index_cast %25 : index to i64
    %27 = arith.index_cast %c8 : index to i64
    %c0_i64_25 = arith.constant 0 : i64
    %c9223372036854775807_i64_26 = arith.constant 9223372036854775807 : i64
    %low_27, %high_28 = arith.mului_extended %26, %27 : i64
    %28 = arith.cmpi eq, %high_28, %c0_i64_25 : i64
    %29 = arith.minui %low_27, %c9223372036854775807_i64_26 : i64
    %30 = arith.select %28, %29, %c9223372036854775807_i64_26 : i64
    %31 = arith.index_cast %30 : i64 to index
    %c9223372036854775807 = arith.constant 9223372036854775807 : index
    %32 = arith.cmpi slt, %31, %c9223372036854775807 : index
    cf.assert %32, "tile: the result's size overflows: a tensor must have fewer than 2^63 bytes" {abi.size_limit}
    %alloc_29 = memref.alloc(%dim_2) : memref<?x8xf32>
    %reinterpret_cast_30 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_31 = memref.reinterpret_cast %alloc_29 to offset: [0], sizes: [%dim_2, 2, 4], strides: [8, 4, 1] : memref<?x8xf32> to memref<?x2x4xf32, strided<[8, 4, 1]>>
    %reinterpret_cast_32 = memref.reinterpret_cast %alloc_29 to offset: [0], sizes: [%dim_2, 8], strides: [8, 1] : memref<?x8xf32> to memref<?x8xf32, strided<[8, 1]>>
    %33 = bufferization.to_tensor %reinterpret_cast_32 restrict : memref<?x8xf32, strided<[8, 1]>> to tensor<?x8xf32>
    %c0_33 = arith.constant 0 : index
    %34 = arith.cmpi slt, %9, %c0_33 : index
    %true = arith.constant true
    %35 = arith.xori %34, %true : i1
    %true_34 = arith.constant true
    %36 = arith.xori %35, %true_34 : i1
    scf.if %36 {
      func.call @tdrt_report_value(%9) : (index) -> ()
    }
    cf.assert %35, "insert_slice: the size {} is negative"
    %c8_35 = arith.constant 8 : index
    %c1_36 = arith.constant 1 : index
    %37 = arith.maxsi %9, %c1_36 : index
    %38 = arith.index_cast %c8_35 : index to i64
    %39 = arith.index_cast %37 : index to i64
    %c0_i64_37 = arith.constant 0 : i64
    %c9223372036854775807_i64_38 = arith.constant 9223372036854775807 : i64
    %low_39, %high_40 = arith.mului_extended %38, %39 : i64
    %40 = arith.cmpi eq, %high_40, %c0_i64_37 : i64
    %41 = arith.minui %low_39, %c9223372036854775807_i64_38 : i64
    %42 = arith.select %40, %41, %c9223372036854775807_i64_38 : i64
    %43 = arith.index_cast %42 : i64 to index
    %c2 = arith.constant 2 : index
    %44 = arith.index_cast %43 : index to i64
    %45 = arith.index_cast %c2 : index to i64
    %c0_i64_41 = arith.constant 0 : i64
    %c9223372036854775807_i64_42 = arith.constant 9223372036854775807 : i64
    %low_43, %high_44 = arith.mului_extended %44, %45 : i64
    %46 = arith.cmpi eq, %high_44, %c0_i64_41 : i64
    %47 = arith.minui %low_43, %c9223372036854775807_i64_42 : i64
    %48 = arith.select %46, %47, %c9223372036854775807_i64_42 : i64
    %49 = arith.index_cast %48 : i64 to index
    %c9223372036854775807_45 = arith.constant 9223372036854775807 : index
    %50 = arith.cmpi slt, %49, %c9223372036854775807_45 : index
    cf.assert %50, "insert_slice: the result's size overflows: a tensor must have fewer than 2^63 bytes" {abi.size_limit}
    %alloc_46 = memref.alloc(%9) : memref<?x2xi64>
    %alloc_47 = memref.alloc(%17) : memref<?xi64>
    %alloc_48 = memref.alloc(%17) : memref<?xi64>
    %reinterpret_cast_49 = memref.reinterpret_cast %alloc_47 to offset: [0], sizes: [%17], strides: [1] : memref<?xi64> to memref<?xi64, strided<[1]>>
    %reinterpret_cast_50 = memref.reinterpret_cast %alloc_48 to offset: [0], sizes: [%17], strides: [1] : memref<?xi64> to memref<?xi64, strided<[1]>>
    %alloc_51 = memref.alloc() : memref<i64>
    %c0_i64_52 = arith.constant 0 : i64
    linalg.fill ins(%c0_i64_52 : i64) outs(%alloc_51 : memref<i64>)
    %reinterpret_cast_53 = memref.reinterpret_cast %alloc_47 to offset: [0], sizes: [%17, 1], strides: [1, 0] : memref<?xi64> to memref<?x1xi64, strided<[1, 0]>>
    %reinterpret_cast_54 = memref.reinterpret_cast %alloc_46 to offset: [0], sizes: [%17, 1], strides: [2, 1] : memref<?x2xi64> to memref<?x1xi64, strided<[2, 1]>>
    %reinterpret_cast_55 = memref.reinterpret_cast %alloc_48 to offset: [0], sizes: [%17, 1], strides: [1, 0] : memref<?xi64> to memref<?x1xi64, strided<[1, 0]>>
    %reinterpret_cast_56 = memref.reinterpret_cast %alloc_46 to offset: [1], sizes: [%17, 1], strides: [2, 1] : memref<?x2xi64> to memref<?x1xi64, strided<[2, 1], offset: 1>>
    %reinterpret_cast_57 = memref.reinterpret_cast %alloc_46 to offset: [0], sizes: [%9, 2], strides: [2, 1] : memref<?x2xi64> to memref<?x2xi64, strided<[2, 1]>>
    %51 = bufferization.to_tensor %reinterpret_cast_57 restrict : memref<?x2xi64, strided<[2, 1]>> to tensor<?x2xi64>
    %c0_58 = arith.constant 0 : index
    %52 = arith.cmpi slt, %14, %c0_58 : index
    %true_59 = arith.constant true
    %53 = arith.xori %52, %true_59 : i1
    %true_60 = arith.constant true
    %54 = arith.xori %53, %true_60 : i1
    scf.if %54 {
      func.call @tdrt_report_value(%14) : (index) -> ()
    }
    cf.assert %53, "insert_slice: the size {} is negative"
    %c4_61 = arith.constant 4 : index
    %c1_62 = arith.constant 1 : index
    %55 = arith.maxsi %14, %c1_62 : index
    %56 = arith.index_cast %c4_61 : index to i64
    %57 = arith.index_cast %55 : index to i64
    %c0_i64_63 = arith.constant 0 : i64
    %c9223372036854775807_i64_64 = arith.constant 9223372036854775807 : i64
    %low_65, %high_66 = arith.mului_extended %56, %57 : i64
    %58 = arith.cmpi eq, %high_66, %c0_i64_63 : i64
    %59 = arith.minui %low_65, %c9223372036854775807_i64_64 : i64
    %60 = arith.select %58, %59, %c9223372036854775807_i64_64 : i64
    %61 = arith.index_cast %60 : i64 to index
    %c9223372036854775807_67 = arith.constant 9223372036854775807 : index
    %62 = arith.cmpi slt, %61, %c9223372036854775807_67 : index
    cf.assert %62, "insert_slice: the result's size overflows: a tensor must have fewer than 2^63 bytes" {abi.size_limit}
    %alloc_68 = memref.alloc(%14) : memref<?xf32>
    %reinterpret_cast_69 = memref.reinterpret_cast %1 to offset: [0], sizes: [%dim_2, 4], strides: [4, 1] : memref<?x4xf32> to memref<?x4xf32, strided<[4, 1]>>
    %reinterpret_cast_70 = memref.reinterpret_cast %alloc_47 to offset: [0], sizes: [%17], strides: [1] : memref<?xi64> to memref<?xi64, strided<[1]>>
    %reinterpret_cast_71 = memref.reinterpret_cast %alloc_48 to offset: [0], sizes: [%17], strides: [1] : memref<?xi64> to memref<?xi64, strided<[1]>>
    %reinterpret_cast_72 = memref.reinterpret_cast %alloc_68 to offset: [0], sizes: [%17], strides: [1] : memref<?xf32> to memref<?xf32, strided<[1]>>
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["reduction", "parallel"]} ins(%reinterpret_cast_19 : memref<?x4xf32, strided<[4, 1]>>) outs(%reinterpret_cast_20, %reinterpret_cast_21 : memref<4xf64, strided<[1]>>, memref<?x4xf32, strided<[4, 1]>>) attrs =  {abi.batch = array<i64: 0, 6>} {
    ^bb0(%in: f32, %out: f64, %out_74: f32):
      %64 = arith.extf %in : f32 to f64
      %65 = arith.addf %out, %64 : f64
      %66 = arith.truncf %65 : f64 to f32
      linalg.yield %65, %66 : f64, f32
    }
    linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]} ins(%reinterpret_cast_30 : memref<?x4xf32, strided<[4, 1]>>) outs(%reinterpret_cast_31 : memref<?x2x4xf32, strided<[8, 4, 1]>>) attrs =  {abi.batch = array<i64: 1, 6>} {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> ()>], iterator_types = ["reduction", "reduction"]} ins(%alloc_12 : memref<?x4xi1>) outs(%alloc_51 : memref<i64>) attrs =  {abi.batch = array<i64: 2, 6>, abi.compaction} {
    ^bb0(%in: i1, %out: i64):
      %64 = arith.index_cast %out : i64 to index
      %65 = arith.cmpi slt, %64, %17 : index
      %66 = arith.andi %in, %65 : i1
      %67 = linalg.index 0 : index
      %68 = arith.index_cast %67 : index to i64
      %69 = linalg.index 1 : index
      %70 = arith.index_cast %69 : index to i64
      scf.if %66 {
        memref.store %68, %reinterpret_cast_49[%64] : memref<?xi64, strided<[1]>>
        memref.store %70, %reinterpret_cast_50[%64] : memref<?xi64, strided<[1]>>
      }
      %71 = arith.extui %in : i1 to i64
      %72 = arith.addi %out, %71 : i64
      linalg.yield %72 : i64
    }
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%reinterpret_cast_53 : memref<?x1xi64, strided<[1, 0]>>) outs(%reinterpret_cast_54 : memref<?x1xi64, strided<[2, 1]>>) attrs =  {abi.batch = array<i64: 3, 6>} {
    ^bb0(%in: i64, %out: i64):
      linalg.yield %in : i64
    }
    linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} ins(%reinterpret_cast_55 : memref<?x1xi64, strided<[1, 0]>>) outs(%reinterpret_cast_56 : memref<?x1xi64, strided<[2, 1], offset: 1>>) attrs =  {abi.batch = array<i64: 4, 6>} {
    ^bb0(%in: i64, %out: i64):
      linalg.yield %in : i64
    }
    linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} ins(%reinterpret_cast_70, %reinterpret_cast_71 : memref<?xi64, strided<[1]>>, memref<?xi64, strided<[1]>>) outs(%reinterpret_cast_72 : memref<?xf32, strided<[1]>>) attrs =  {abi.batch = array<i64: 5, 6>} {
    ^bb0(%in: i64, %in_74: i64, %out: f32):
      %64 = arith.index_cast %in : i64 to index
      %65 = arith.index_cast %in_74 : i64 to index
      %66 = memref.load %reinterpret_cast_69[%64, %65] : memref<?x4xf32, strided<[4, 1]>>
      linalg.yield %66 : f32
    }
    %reinterpret_cast_73 = memref.reinterpret_cast %alloc_68 to offset: [0], sizes: [%14], strides: [1] : memref<?xf32> to memref<?xf32, strided<[1]>>
    %63 = bufferization.to_tensor %reinterpret_cast_73 restrict : memref<?xf32, strided<[1]>> to tensor<?xf32>
    %generated = tensor.generate  {
    ^bb0(%arg2: index):
      %64 = arith.index_cast %17 : index to i64
      tensor.yield %64 : i64
    } : tensor<1xi64>
    return %51, %63, %18, %4, %33, %generated : tensor<?x2xi64>, tensor<?xf32>, tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x8xf32>, tensor<1xi64>
  }
}
