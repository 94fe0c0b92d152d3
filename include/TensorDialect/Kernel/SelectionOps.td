//===- SelectionOps.td - Counts, compactions and sizes -----*- tablegen -*-===//

def TDK_CountOp : TDK_LoopOp<"count"> {
  let summary = "Stores where a predicate holds, and how often";
  let description = [{
    Only `tdk.compact` reads the flags, so a schedule keeps them in any form.

    `--td-place-waits` may move the work into the kernel of the first
    compaction: `deferred_up_to` does so for a mask of at most so many elements,
    and `single_pass` for any. The counter is written only then.

    ```mlir
    %flags = memref.alloc() : memref<8xi1>
    tdk.count ins(%x : memref<8xf32>) flags(%flags : memref<8xi1>)
        counter(%n : memref<i64>) [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>] {
    ^bb0(%element: f32):
      %holds = arith.cmpf ogt, %element, %limit : f32
      tdk.yield %holds : i1
    }
    ```
  }];
  let arguments = (ins TDK_Inputs:$inputs,
                       Arg<MemRefOf<[I1]>, "", [MemWrite]>:$flags,
                       Arg<MemRefRankOf<[I64], [0]>, "", [MemWrite]>:$counter,
                       AffineMapArrayAttr:$indexing_maps,
                       OptionalAttr<I64Attr>:$deferred_up_to, UnitAttr:$single_pass);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `flags` `(` $flags `:` type($flags) `)`
    `counter` `(` $counter `:` type($counter) `)` $indexing_maps $region attr-dict
  }];
}

def TDK_CompactOp : TDK_Op<"compact", [AttrSizedOperandSegments]> {
  let summary = "Stores the coordinates of the flags that are set, in order";
  let description = [{
    The flags are those of a `tdk.count`. Each of their dimensions has a column,
    with room for the count, or for the capacity if there is one.

    ```mlir
    %flags = memref.alloc() : memref<4x4xi1>
    tdk.count ins(%mask : memref<4x4xi1>) flags(%flags : memref<4x4xi1>) counter(%n : memref<i64>)
        [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
    ^bb0(%element: i1):
      tdk.yield %element : i1
    }
    tdk.compact %flags into %rows, %columns capacity %room
        : memref<4x4xi1> into memref<?xi64>, memref<?xi64>
    ```
  }];
  let arguments = (ins Arg<MemRefOf<[I1]>, "", [MemRead]>:$flags,
                       Arg<Variadic<MemRefRankOf<[I64], [1]>>, "", [MemWrite]>:$columns,
                       Optional<Index>:$capacity);
  let assemblyFormat = [{
    $flags `into` $columns (`capacity` $capacity^)? attr-dict
    `:` type($flags) `into` type($columns)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Null only if the op is not valid.
    CountOp getCountOp();
  }];
}

def TDK_SizeOp : TDK_Op<"size"> {
  let summary = "The number that a count has stored";
  let description = [{
    On a GPU the value is on the device, and so is all that is computed from it.
    Kernels read it there. `--td-place-waits` adds a `tdk.wait` for the host,
    unless the op is `bounded`.

    ```mlir
    %counters = memref.alloc() : memref<2xi64>
    // The counts write them here.
    %n = tdk.size bounded %counters[%c1] : memref<2xi64>
    ```
  }];
  let arguments = (ins Arg<MemRefOf<[I64]>, "", [MemRead]>:$counters,
                       Variadic<Index>:$indices, UnitAttr:$bounded);
  let results = (outs I64:$result);
  let assemblyFormat = [{
    (`bounded` $bounded^)? $counters `[` $indices `]` attr-dict `:` type($counters)
  }];
  let hasVerifier = 1;
}

def TDK_WaitOp : TDK_Op<"wait", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Brings a size from the device to the host";
  let description = [{
    ```mlir
    %counter = memref.alloc() : memref<i64>
    // A count writes it here.
    %n = tdk.size %counter[] : memref<i64>
    %known = tdk.wait %n
    ```
  }];
  let arguments = (ins I64:$size);
  let results = (outs I64:$result);
  let assemblyFormat = "$size attr-dict";
  let hasVerifier = 1;
}

def TDK_OversizedOp : TDK_Op<"oversized", [MemoryEffects<[MemWrite]>]> {
  let summary = "Says that a result's allocation may be larger than the result";
  let description = [{
    A caller's allocator is promised each result's true sizes. Where the
    condition holds, they are not known yet.

    ```mlir
    %rows = memref.alloc(%room) : memref<?xi64>
    tdk.oversized %rows if %isSmall : memref<?xi64>
    ```
  }];
  let arguments = (ins AnyMemRef:$allocation, I1:$condition);
  let assemblyFormat = "$allocation `if` $condition attr-dict `:` type($allocation)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Null only if the op is not valid.
    Operation *getAllocOp();
  }];
}

def TDK_SuppressOp : TDK_Op<"suppress"> {
  let summary = "Marks the boxes that no earlier marked box overlaps";
  let description = [{
    As `td.suppress`. `starts` has the number of the first box of each box's group.
    The quotient is compared with the threshold in the boxes' own type.

    ```mlir
    tdk.suppress %boxes from %starts above %threshold into %kept
        : memref<9x4xf32>, memref<9xi64>, f32 into memref<9xi1>
    ```
  }];
  let arguments = (ins Arg<MemRefRankOf<[F32, F64], [2]>, "", [MemRead]>:$boxes,
                       Arg<MemRefRankOf<[I64], [1]>, "", [MemRead]>:$starts,
                       AnyFloat:$threshold,
                       Arg<MemRefRankOf<[I1], [1]>, "", [MemWrite]>:$kept);
  let assemblyFormat = [{
    $boxes `from` $starts `above` $threshold `into` $kept attr-dict
    `:` type($boxes) `,` type($starts) `,` type($threshold) `into` type($kept)
  }];
  let hasVerifier = 1;
}
