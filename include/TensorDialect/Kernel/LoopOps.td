//===- LoopOps.td - Reductions, scatters and sorts ---------*- tablegen -*-===//

def TDK_IndexOp : TDK_Op<"index", [Pure]> {
  let summary = "The position in one loop of the op around it";
  let description = [{
    `tdk.index 0` is the position in the outermost loop, as with `linalg.index`.
  }];
  let arguments = (ins I64Attr:$loop);
  let results = (outs Index:$result);
  let assemblyFormat = "$loop attr-dict";
  let hasVerifier = 1;
}

def TDK_YieldOp : TDK_Op<"yield", [
    Pure, Terminator,
    ParentOneOf<["CountOp", "ReduceOp", "RowsOp", "ScanOp", "ScatterOp", "SortOp"]>]> {
  let summary = "What one point of the loops gives";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def TDK_ReduceOp : TDK_LoopOp<"reduce", [AttrSizedOperandSegments]> {
  let summary = "Combines a term of each point into totals, in any order";
  let description = [{
    The loops that the map of `totals` leaves out are reduced. Each total starts
    from `start`, or without that from what the buffer holds.

    ```mlir
    tdk.reduce addf ins(%x : memref<4x99xf32>) totals(%sums : memref<4xf32>)
        start(%zero : f32)
        [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>] {
    ^bb0(%element: f32):
      tdk.yield %element : f32
    }
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, TDK_Inputs:$inputs,
                       Arg<AnyMemRef, "", [MemRead, MemWrite]>:$totals,
                       Optional<AnyType>:$start, AffineMapArrayAttr:$indexing_maps);
  let assemblyFormat = [{
    $kind (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `totals` `(` $totals `:` type($totals) `)`
    (`start` `(` $start^ `:` type($start) `)`)? $indexing_maps $region attr-dict
  }];
}

def TDK_RowsOp : TDK_LoopOp<"rows", [AttrSizedOperandSegments]> {
  let summary = "Reductions along rows, and the uses of their totals";
  let description = [{
    The last `reduced` loops run along a row. The region says what happens at one
    point, and a `tdk.total` in it combines a value of all the points of its row.
    An output has an element for each point, or for each row. Only the former may
    also be an input, at the same points. The region may also store or add at computed
    places, as that of `tdk.scatter` does.

    With `reloads`, there is no total, and the last input is the first output. Nothing
    is stored at a computed place, or read from that input, before the whole row has
    been written to it.

    ```mlir
    tdk.rows ins(%x : memref<4x99xf32>) outs(%shares : memref<4x99xf32>) reduced 1
        [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
    ^bb0(%element: f32):
      %sum = tdk.total addf %element start %zero : f32
      %share = arith.divf %element, %sum : f32
      tdk.yield %share : f32
    }
    ```
  }];
  let arguments = (ins TDK_Inputs:$inputs,
                       Arg<Variadic<AnyMemRef>, "", [MemWrite]>:$outputs,
                       I64Attr:$reduced, AffineMapArrayAttr:$indexing_maps,
                       UnitAttr:$reloads);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $outputs^ `:` type($outputs) `)`)?
    `reduced` $reduced (`reloads` $reloads^)? $indexing_maps $region attr-dict
  }];
  let extraClassDeclaration = [{
    /// Whether the operand has an element for each point, or some of them.
    bool variesAlongRow(size_t operand);
    /// The values of the region that may differ within a row.
    DenseSet<Value> findPointValues();
  }];
}

def TDK_TotalOp : TDK_Op<"total", [
    NoMemoryEffect, HasParent<"RowsOp">, AllTypesMatch<["term", "start", "result"]>]> {
  let summary = "Combines a term of each point of a row, in any order";
  let description = [{
    It adds and rounds as `tdk.reduce` does. `start` comes from around the `tdk.rows`.
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, AnyType:$term, AnyType:$start);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$kind $term `start` $start attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def TDK_ScanOp : TDK_LoopOp<"scan", [AttrSizedOperandSegments]> {
  let summary = "A reduction whose running totals give an output at each point";
  let description = [{
    The last argument of the region is the total of the points before this one,
    in the order of the loops. The region yields this point's term, which does
    not depend on that total, and then an element of each output.

    ```mlir
    tdk.scan addi ins(%x : memref<99xi64>) totals(%sum : memref<i64>)
        outs(%offsets : memref<99xi64>) start(%zero : i64)
        [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> (i)>] {
    ^bb0(%element: i64, %before: i64):
      tdk.yield %element, %before : i64, i64
    }
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$kind, TDK_Inputs:$inputs,
                       Arg<AnyMemRef, "", [MemWrite]>:$totals,
                       Arg<Variadic<AnyMemRef>, "", [MemWrite]>:$outputs,
                       AnyType:$start, AffineMapArrayAttr:$indexing_maps);
  let assemblyFormat = [{
    $kind (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `totals` `(` $totals `:` type($totals) `)`
    `outs` `(` $outputs `:` type($outputs) `)`
    `start` `(` $start `:` type($start) `)` $indexing_maps $region attr-dict
  }];
}

def TDK_ScatterOp : TDK_LoopOp<"scatter"> {
  let summary = "Stores or combines a value of each point at a computed place";
  let description = [{
    The region has one `memref.store`, or one `memref.atomic_rmw`, at
    indices that are within bounds. Two points that differ in one of the
    `distinct` loops have different places. Others may run in any order.

    ```mlir
    tdk.scatter ins(%places : memref<9xindex>) distinct []
        [affine_map<(i) -> (i)>] {
    ^bb0(%place: index):
      memref.store %value, %target[%place] : memref<4xf32>
      tdk.yield
    }
    ```
  }];
  let arguments = (ins TDK_Inputs:$inputs, DenseI64ArrayAttr:$distinct,
                       AffineMapArrayAttr:$indexing_maps);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `distinct` $distinct $indexing_maps $region attr-dict
  }];
}

def TDK_SortOp : TDK_LoopOp<"sort"> {
  let summary = "Sorts an element of each point, in rows";
  let description = [{
    In the order of the loops, each `length` points make a row, which is sorted as by
    `td.sort`. `values` and `order` are row-major, with a row for each of those, and get
    the ranks from `skip` on. A buffer that no other op reads need not be written.

    ```mlir
    tdk.sort ins(%x : memref<4x99xf32>) values(%best : memref<4x8xf32>)
        order(%places : memref<4x8xi64>) length %n skip %zero descending
        [affine_map<(i, j) -> (i, j)>] {
    ^bb0(%element: f32):
      tdk.yield %element : f32
    }
    ```
  }];
  let arguments = (ins TDK_Inputs:$inputs,
                       Arg<MemRefRankOf<[AnyType], [2]>, "", [MemWrite]>:$values,
                       Arg<MemRefRankOf<[I64], [2]>, "", [MemWrite]>:$order,
                       Index:$length, Index:$skip, UnitAttr:$descending,
                       AffineMapArrayAttr:$indexing_maps);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `values` `(` $values `:` type($values) `)` `order` `(` $order `:` type($order) `)`
    `length` $length `skip` $skip (`descending` $descending^)?
    $indexing_maps $region attr-dict
  }];
}
