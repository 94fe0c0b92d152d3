//===- IndexOps.td - Ops with index tensors, and scans -----*- tablegen -*-===//

def TD_GatherOp : TD_IndexingOp<"gather", ["getAccess", "isSelective"]> {
  let summary = "PyTorch's advanced indexing";
  let description = [{
    Each index tensor indexes one of `dims`, which ascend. The index tensors are
    broadcast together. Their common shape takes the place of the indexed
    dimensions if those are adjacent, and else comes first. With one index tensor
    of rank 1, this is `index_select`.

    A negative index counts from the end, unless the op is `nonnegative`: then it
    is out of range. An index that is out of range is an error.

    ```mlir
    %g = td.gather %x[%i, %j] dims [1, 2]
        : tensor<2x5x6xf32>, tensor<7x1xi64>, tensor<3xi32> -> tensor<2x7x3xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, Variadic<TD_Tensor>:$indices,
                       DenseI64ArrayAttr:$dims, UnitAttr:$nonnegative);
  let useCustomPropertiesEncoding = 1;
  let assemblyFormat = [{
    $source `[` $indices `]` `dims` $dims (`nonnegative` $nonnegative^)? attr-dict
    `:` type($source) `,` type($indices) custom<Results>(type($result))
  }];
}

def TD_ScatterOp : TD_IndexingOp<"scatter", ["getFusionKind"]> {
  let summary = "A tensor with the elements that a gather would read replaced";
  let description = [{
    This is PyTorch's `index_put`. The values are broadcast to the shape of
    `td.gather` with the same indices. Where indices repeat, one of their values
    is kept; with `accumulate`, all are added to the element, in any order. `reduce` with
    `sum`, `product`, `max` or `min` combines them with the element in that way.

    ```mlir
    %s = td.scatter accumulate %v into %x[%i] dims [0]
        : tensor<7x8xf32> into tensor<5x8xf32>, tensor<7xi64> -> tensor<5x8xf32>
    %m = td.scatter reduce max %v into %x[%i] dims [0]
        : tensor<7x8xf32> into tensor<5x8xf32>, tensor<7xi64> -> tensor<5x8xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$dest, TD_Tensor:$values,
                       Variadic<TD_Tensor>:$indices, DenseI64ArrayAttr:$dims,
                       UnitAttr:$accumulate, UnitAttr:$nonnegative,
                       OptionalAttr<TD_CombinerAttr>:$combiner);
  let useCustomPropertiesEncoding = 1;
  let assemblyFormat = [{
    (`accumulate` $accumulate^)? (`reduce` $combiner^)? $values `into` $dest `[` $indices `]`
    `dims` $dims (`nonnegative` $nonnegative^)? attr-dict
    `:` type($values) `into` type($dest) `,` type($indices) custom<Results>(type($result))
  }];
  let extraClassDeclaration = [{
    /// In either spelling; none if it stores.
    std::optional<Combining> getCombining() {
      return getAccumulate() ? Combining::Sum : getCombiner();
    }
  }];
}

def TD_CumsumOp : TD_IndexingOp<"cumsum", ["getFusionKind"],
                                 [AllTypesMatch<["source", "result"]>]> {
  let summary = "Running sums along one dimension";
  let description = [{
    Integers wrap. The 16-bit floats are summed in `f32` and the others in `f64`,
    in any order, and each sum is rounded once.

    ```mlir
    %c = td.cumsum %x dim 1 : tensor<4x?xi64>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, I64Attr:$dim);
  let assemblyFormat = "$source `dim` $dim attr-dict `:` type($source)";
}

def TD_CumprodOp : TD_IndexingOp<"cumprod", ["getFusionKind"],
                                  [AllTypesMatch<["source", "result"]>]> {
  let summary = "Running products along one dimension";
  let description = [{
    They are made in the types in which `td.cumsum` adds.

    ```mlir
    %c = td.cumprod %x dim 1 : tensor<4x?xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, I64Attr:$dim);
  let assemblyFormat = "$source `dim` $dim attr-dict `:` type($source)";
}
