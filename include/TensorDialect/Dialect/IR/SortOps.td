//===- SortOps.td - Sorts, searches and histograms ---------*- tablegen -*-===//

defvar TD_FreshPositions = Res<RankedTensorOf<[I64]>, "", [MemAlloc]>;

def TD_SortOp : TD_IndexingOp<"sort", ["getFusionKind"], [
    AttrSizedOperandSegments, AllShapesMatch<["values", "order"]>]> {
  let summary = "A stable sort along one dimension, or some of its ranks";
  let description = [{
    `order` has each value's place in the source. NaNs are the largest numbers, and
    `-0.0` equals `0.0`. Equal elements keep their order, also with `descending`.

    With `take`, it gives only so many ranks, and finds them by selection: that is a
    top-k. With `skip`, it leaves out so many first; `skip` and a `take` of 1 give the
    k-th value.

    ```mlir
    %sorted, %order = td.sort %x dim 1 : tensor<4x?xf32> -> tensor<4x?xf32>, tensor<4x?xi64>
    %best, %places = td.sort %x dim 1 descending take %k
        : tensor<4x?xf32> -> tensor<4x?xf32>, tensor<4x?xi64>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, I64Attr:$dim, UnitAttr:$descending,
                       Optional<Index>:$skip, Optional<Index>:$take);
  let results = (outs TD_FreshTensor:$values, TD_FreshPositions:$order);
  let assemblyFormat = [{
    $source `dim` $dim (`descending` $descending^)? (`skip` $skip^)? (`take` $take^)?
    attr-dict `:` type($source) custom<Results>(type($values), type($order))
  }];
  let extraClassDeclaration = [{
    /// The most elements of a row.
    static constexpr int64_t kMaxLength = INT32_MAX;
    bool isWhole() { return !getSkip() && !getTake(); }
  }];
}

def TD_SearchsortedOp : TD_IndexingOp<"searchsorted", ["getAccess", "isSelective"]> {
  let summary = "Where each value belongs in an ascending row";
  let description = [{
    The number of the row's elements that are less than the value, or with `right`,
    that are at most the value. `sorted` is one row for all values, or has a row for
    each of theirs.

    ```mlir
    %bins = td.searchsorted right %edges, %x
        : tensor<9xf32>, tensor<4x?xf32> -> tensor<4x?xi64>
    ```
  }];
  let arguments = (ins TD_Tensor:$sorted, TD_Tensor:$values, UnitAttr:$right);
  let assemblyFormat = [{
    (`right` $right^)? $sorted `,` $values attr-dict
    `:` type($sorted) `,` type($values) custom<Results>(type($result))
  }];
}

def TD_UniqueOp : Op<TD_Dialect, "unique", [AllShapesMatch<["source", "inverse"]>]> {
  let summary = "The distinct elements, which of them each element is, and how often";
  let description = [{
    The values ascend. With `consecutive`, nothing is sorted, and each run of equal
    elements gives one value. Each NaN is distinct. Results that are not used cost nothing.

    ```mlir
    %values, %inverse, %counts = td.unique %x
        : tensor<4x8xf32> -> tensor<?xf32>, tensor<4x8xi64>, tensor<?xi64>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, UnitAttr:$consecutive);
  let results = (outs TD_FreshTensor:$values, TD_FreshPositions:$inverse,
                      TD_FreshPositions:$counts);
  let assemblyFormat = [{
    (`consecutive` $consecutive^)? $source attr-dict
    `:` type($source) custom<Results>(type($values), type($inverse), type($counts))
  }];
  let hasVerifier = 1;
}

def TD_BincountOp : Op<TD_Dialect, "bincount", [AttrSizedOperandSegments]> {
  let summary = "How often each number occurs, or the sum of its weights";
  let description = [{
    There is a bin for each number up to the largest, and `at_least` so many. A
    negative number is an error.

    ```mlir
    %sizes = td.bincount %experts at_least %n : tensor<?xi64> -> tensor<?xi64>
    %loads = td.bincount %experts weights %w : tensor<?xi64>, tensor<?xf32> -> tensor<?xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, Optional<TD_Tensor>:$weights,
                       Optional<Index>:$at_least);
  let results = (outs TD_FreshTensor:$result);
  let assemblyFormat = [{
    $source (`weights` $weights^)? (`at_least` $at_least^)? attr-dict
    `:` type($source) (`,` type($weights)^)? custom<Results>(type($result))
  }];
  let hasVerifier = 1;
}

def TD_SuppressOp : TD_IndexingOp<"suppress", ["getAccess", "getFusionKind"]> {
  let summary = "Which boxes a greedy non-maximum suppression keeps";
  let description = [{
    Each row of `boxes` is `x1, y1, x2, y2`, and the best come first. A box is kept unless
    its intersection over union with an earlier kept box is above the threshold. Only
    the boxes in one run of equal `groups` suppress each other.

    ```mlir
    %kept = td.suppress %boxes by %classes above %threshold
        : tensor<?x4xf32>, tensor<?xi64> -> tensor<?xi1>
    ```
  }];
  let arguments = (ins TD_Tensor:$boxes, TD_Tensor:$groups, F64:$threshold);
  let assemblyFormat = [{
    $boxes `by` $groups `above` $threshold attr-dict
    `:` type($boxes) `,` type($groups) custom<Results>(type($result))
  }];
}
