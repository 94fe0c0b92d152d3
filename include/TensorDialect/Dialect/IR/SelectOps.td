//===- SelectOps.td - Ops that depend on the data ----------*- tablegen -*-===//

def TD_NonzeroOp : TD_Op<"nonzero", "", []> {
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
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def TD_NonzeroStaticOp : TD_Op<"nonzero_static", "Size", []> {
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
    attr-dict `:` type($source) `->` type($result) `,` type($count)
  }];
}
