//===- SelectOps.td - Ops that depend on the data ----------*- tablegen -*-===//

def TD_NonzeroOp : TD_Op<"nonzero", "", [], ["isSelective"]> {
  let summary = "The coordinates of the elements that are not zero";
  let description = [{
    One row for each such element, in the row-major order of the coordinates,
    whatever the source's strides. NaNs and denormals count; `-0.0` does not.
    The result is column-major, as PyTorch's is.

    ```mlir
    %i = td.nonzero %x : tensor<5x?x2xf32> -> tensor<?x3xi64>
    ```
  }];
  let arguments = (ins TD_Tensor:$source);
  let results = (outs TD_FreshTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) custom<Results>(type($result))";
}

def TD_NonzeroStaticOp : TD_Op<"nonzero_static", "Size", [], ["getFusionKind"]> {
  let summary = "The first `size` rows of `td.nonzero`, and the true count";
  let description = [{
    Rows past the count hold `fill`, which is -1 by default. The count may
    exceed the size. The result is row-major, and the host never waits for it.

    ```mlir
    %i, %count = td.nonzero_static %x size 128 fill -1
        : tensor<5x?x2xf32> -> tensor<128x3xi64>, tensor<i64>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, Variadic<Index>:$size,
                       DenseI64ArrayAttr:$static_size,
                       DefaultValuedAttr<I64Attr, "-1">:$fill);
  let results = (outs TD_FreshTensor:$result,
                      Res<0DTensorOf<[I64]>, "", [MemAlloc]>:$count);
  let assemblyFormat = [{
    $source `size` custom<Number>($size, $static_size) custom<Fill>($fill)
    attr-dict `:` type($source) custom<Results>(type($result), type($count))
  }];
}

def TD_CountOp : Op<TD_Dialect, "count", [
    AllShapesMatch<["source", "flags"]>, TD_GivesSize, TD_CountingOpInterface,
    DeclareOpInterfaceMethods<TD_FusibleOpInterface, ["getFusionKind"]>]> {
  let summary = "How many elements are not zero, and which";
  let description = [{
    The selections that take `flags` as their mask share this count, and read
    one bit for each element. The optimizer puts a `td.count` before each
    selection, so a program need not have any.

    Without a `capacity`, the host waits for the count. With one, the count
    stays on the device: a larger one is cut to the capacity, and is an error.

    ```mlir
    %n, %flags = td.count %x : tensor<?x8xf32> -> tensor<?x8xi1>
    %m, %bits = td.count %x capacity %most : tensor<?x8xf32> -> tensor<?x8xi1>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, Optional<Index>:$capacity);
  let results = (outs Index:$count,
                      Res<RankedTensorOf<[I1]>, "", [MemAlloc]>:$flags);
  let builders = [OpBuilder<(ins "Value":$source)>];
  let assemblyFormat = [{
    $source (`capacity` $capacity^)? attr-dict
    `:` type($source) custom<Results>(type($flags))
  }];
  let hasVerifier = 1;
}

def TD_MaskedSelectOp : TD_IndexingOp<"masked_select", ["isSelective"]> {
  let summary = "The elements, or the rows, at which a mask is not zero";
  let description = [{
    The source and the mask are broadcast together, and the result has rank 1.
    With `rows`, the mask has the sizes of the source's leading dimensions, and
    the result keeps the others, as PyTorch's `x[mask]` does.

    ```mlir
    %a = td.masked_select %x, %m : tensor<4x8xf32>, tensor<8xi1> -> tensor<?xf32>
    %b = td.masked_select rows %x, %r
        : tensor<4x8xf32>, tensor<4xi1> -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, TD_Tensor:$mask, UnitAttr:$rows);
  let assemblyFormat = [{
    (`rows` $rows^)? $source `,` $mask attr-dict
    `:` type($source) `,` type($mask) custom<Results>(type($result))
  }];
}

def TD_MaskedScatterOp : TD_IndexingOp<"masked_scatter", ["getFusionKind"]> {
  let summary = "A tensor with a source's elements where a mask is not zero";
  let description = [{
    The mask is broadcast to `dest`. The source's elements are taken in
    row-major order; it is an error if there are too few.

    ```mlir
    %r = td.masked_scatter %x, %m, %s
        : tensor<4x8xf32>, tensor<4x1xi1>, tensor<?x8xf32> -> tensor<4x8xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$dest, TD_Tensor:$mask, TD_Tensor:$source);
  let assemblyFormat = [{
    $dest `,` $mask `,` $source attr-dict
    `:` type($dest) `,` type($mask) `,` type($source) custom<Results>(type($result))
  }];
}
