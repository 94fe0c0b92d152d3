//===- MetadataOps.td - Asking a tensor for its layout -----*- tablegen -*-===//

def TD_MetadataOp : Op<TD_Dialect, "metadata", [NoMemoryEffect]> {
  let summary = "A tensor's logical and allocation sizes and strides";
  let description = [{
    The steps lead from the logical dimensions to those of the allocation. The
    results are the logical sizes, the logical strides, the allocation's sizes and
    its strides.

    | step | meaning | it is an error unless |
    |---|---|---|
    | `split 1 inner 4`, `split 1 outer 2` | One dimension becomes two. | the factor divides its size |
    | `merge 1` | It and the next become one. A factor may follow, as for `split`. | they are contiguous |
    | `permute [1, 0]` | As `td.permute`. | |

    With `inverse`, the tensor is the allocation, and the steps are replayed
    backwards; each `merge` then needs its factor. With `contiguous`, it is an
    error unless the allocation is row-major, its broadcast dimensions aside.

    ```mlir
    %sizes:4, %strides:4, %blocked:5, %steps:5 = td.metadata %x
        [split 1 inner 4, permute [0, 1, 3, 4, 2]] : tensor<?x8x?x?xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, ArrayAttr:$steps, UnitAttr:$inverse, UnitAttr:$contiguous);
  let results = (outs Variadic<Index>:$results);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
  let extraClassDeclaration = [{
    /// The results, for a source of `layout`.
    Exprs replay(const SymbolicLayout &layout, Checks &checks);
  }];
}
