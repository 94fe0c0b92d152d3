//===- CopyOps.td - Ops that copy, always or sometimes -----*- tablegen -*-===//

def TD_TileOp : TD_Op<"tile", "Repeats", [], ["getAccess"]> {
  let summary = "Repeats a tensor along each dimension";
  let description = [{
    The shorter of the source's shape and the repeats is padded on the left
    with ones. The result is fresh row-major storage, also when every repeat is
    1. A negative repeat is an error, except for a dimension of size 0.

    ```mlir
    %t = td.tile %x [2, %n] : tensor<3x8xf32> -> tensor<6x?xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, Variadic<Index>:$repeats,
                       DenseI64ArrayAttr:$static_repeats);
  let results = (outs TD_FreshTensor:$result);
  let assemblyFormat = [{
    $source custom<Numbers>($repeats, $static_repeats) attr-dict
    `:` type($source) custom<Results>(type($result))
  }];
}

def TD_ReshapeOp : TD_Op<"reshape", "Shape",
    [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Gives the same elements, in row-major order, another shape";
  let description = [{
    | aliasing | meaning |
    |---|---|
    | `view` | Never copies. An error if the strides forbid it. |
    | `copy` | Fresh row-major storage. |
    | `auto` | A view where the strides allow one, else a copy. |

    One entry of the shape may be `-1`, which takes the remaining elements. A
    `0` is a zero; with `zero_keeps_dim` it is the source's size at that
    position.

    ```mlir
    %r = td.reshape auto %x [-1, 4] : tensor<?x8xf32> -> tensor<?x4xf32>
    %s = td.reshape view %x [0, 2, 4] {zero_keeps_dim}
        : tensor<?x8xf32> -> tensor<?x2x4xf32>
    ```
  }];
  let arguments = (ins TD_AliasingAttr:$aliasing, TD_Tensor:$source,
                       Variadic<Index>:$shape, DenseI64ArrayAttr:$static_shape,
                       UnitAttr:$zero_keeps_dim);
  let results = (outs TD_Tensor:$result);
  let assemblyFormat = [{
    custom<Aliasing>($aliasing) $source custom<Numbers>($shape, $static_shape)
    attr-dict
    `:` type($source) custom<Results>(type($result))
  }];
  let hasFolder = 1;
}

class TD_SameTypeOp<string mnemonic>
    : TD_Op<mnemonic, "", [PredOpTrait<"the result has the source's type",
        CPred<"$source.getType() == $result.getType()">>]> {
  let arguments = (ins TD_Tensor:$source);
  let results = (outs TD_FreshTensor:$result);
  let assemblyFormat = [{
    $source attr-dict `:` custom<SameType>(type($source), type($result))
  }];
}

def TD_ContiguousOp : TD_SameTypeOp<"contiguous"> {
  let summary = "The source if it is row-major, else a row-major copy";
  let description = [{
    The strides of dimensions of size 1 do not count.

    ```mlir
    %c = td.contiguous %x : tensor<?x?xf32>
    ```
  }];
}

def TD_CloneOp : TD_SameTypeOp<"clone"> {
  let summary = "A copy in fresh row-major storage";
  let description = [{
    The result shares storage with nothing, whatever the source's layout.

    ```mlir
    %k = td.clone %x : tensor<?x?xf32>
    ```
  }];
}
