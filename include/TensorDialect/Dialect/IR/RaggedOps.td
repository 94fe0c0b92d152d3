//===- RaggedOps.td - Rows of different lengths ------------*- tablegen -*-===//

def TD_TotalOp : Op<TD_Dialect, "total", [
    NoMemoryEffect, AttrSizedOperandSegments, TD_GivesSize, TD_CountingOpInterface,
    DeclareOpInterfaceMethods<TD_FusibleOpInterface, ["getFusionKind"]>]> {
  let summary = "The sum of some counts, as a size";
  let description = [{
    The result is `at_least` that number. A negative count is an error. It shares
    its wait with other totals and with `td.count`, and `capacity` means what it does there.

    ```mlir
    %n = td.total %lengths : tensor<?xi64>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, Optional<Index>:$at_least,
                       Optional<Index>:$capacity);
  let results = (outs Index:$count);
  let assemblyFormat = [{
    $source (`at_least` $at_least^)? (`capacity` $capacity^)? attr-dict `:` type($source)
  }];
  let hasVerifier = 1;
}

def TD_RepeatInterleaveOp : TD_IndexingOp<"repeat_interleave", ["isSelective"]> {
  let summary = "Each count's place, as many times as that count";
  let description = [{
    The counts `[2, 0, 1]` give `[0, 0, 2]`, with which a `td.gather` repeats rows. `size`
    must be their sum: a `td.total`, or a number that is known already.

    ```mlir
    %n = td.total %lengths : tensor<?xi64>
    %rows = td.repeat_interleave %lengths size %n : tensor<?xi64> -> tensor<?xi64>
    ```
  }];
  let arguments = (ins TD_Tensor:$counts, Index:$size);
  let assemblyFormat = "$counts `size` $size attr-dict `:` type($counts) custom<Results>(type($result))";
}

def TD_SegmentReduceOp : TD_IndexingOp<"segment_reduce", ["getAccess"]> {
  let summary = "Combines the rows between each offset and the next";
  let description = [{
    Row `i` of the result combines the source's rows from `offsets[i]` up to
    `offsets[i + 1]`, in order. Offsets that descend or are out of range are an error.

    ```mlir
    %sums = td.segment_reduce sum %x by %offsets
        : tensor<?x8xf32>, tensor<5xi64> -> tensor<4x8xf32>
    ```
  }];
  let arguments = (ins TD_CombinerAttr:$combiner, TD_Tensor:$source, TD_Tensor:$offsets);
  let assemblyFormat = [{
    $combiner $source `by` $offsets attr-dict
    `:` type($source) `,` type($offsets) custom<Results>(type($result))
  }];
}
