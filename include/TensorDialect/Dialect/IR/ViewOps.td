//===- ViewOps.td - Ops that share their source's storage --*- tablegen -*-===//

class TD_ViewOp<string mnemonic, string params, list<string> fusion = []>
    : TD_Op<mnemonic, params,
            [NoMemoryEffect, DeclareOpInterfaceMethods<TD_ViewOpInterface>], fusion>;

def TD_PermuteOp : TD_ViewOp<"permute", ""> {
  let summary = "Reorders dimensions, as a view";
  let description = [{
    Dimension `d` of the result is dimension `permutation[d]` of the source.

    ```mlir
    %p = td.permute %x [2, 0, 1] : tensor<2x3x?xf32> -> tensor<?x2x3xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, DenseI64ArrayAttr:$permutation);
  let results = (outs TD_Tensor:$result);
  let assemblyFormat = [{
    $source $permutation attr-dict `:` type($source) custom<Results>(type($result))
  }];
  let hasFolder = 1;
}

def TD_SliceOp : TD_ViewOp<"slice", "Bounds"> {
  let summary = "Takes `start:stop:step` of one dimension, as a view";
  let description = [{
    The bounds follow Python: a negative one counts from the end, both are
    clamped to the dimension, and a negative step walks backwards. A step of 0
    is an error. They may be spelled as in Python too, where any can be left out.

    ```mlir
    %r = td.slice %x dim -1 [::-1] : tensor<?x4xf32>
    %s = td.slice %x dim 1 [3, -100, -2] : tensor<?x4xf32> -> tensor<?x2xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, I64Attr:$dim,
                       Variadic<Index>:$bounds, DenseI64ArrayAttr:$static_bounds);
  let results = (outs TD_Tensor:$result);
  let assemblyFormat = [{
    $source `dim` $dim custom<Bounds>($bounds, $static_bounds) attr-dict
    `:` type($source) custom<Results>(type($result))
  }];
  let hasFolder = 1;
}

def TD_ExpandOp : TD_ViewOp<"expand", "Shape", ["getAccess"]> {
  let summary = "Broadcasts, as a view with strides of 0";
  let description = [{
    The shape is aligned with the source's last dimensions. A dimension of size
    1 can take any size, and `-1` keeps a dimension as it is. Extra leading
    entries add dimensions.

    ```mlir
    %e = td.expand %x [5, -1, %n] : tensor<?x1xf32> -> tensor<5x?x?xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, Variadic<Index>:$shape,
                       DenseI64ArrayAttr:$static_shape);
  let results = (outs TD_Tensor:$result);
  let assemblyFormat = [{
    $source custom<Numbers>($shape, $static_shape) attr-dict
    `:` type($source) custom<Results>(type($result))
  }];
  let hasFolder = 1;
}

def TD_UnfoldOp : TD_ViewOp<"unfold", "Window", ["getAccess"]> {
  let summary = "Takes sliding windows along one dimension, as a view";
  let description = [{
    The two numbers are the size of a window and the step between windows.
    Dimension `dim` of the result counts the windows that fit, and a new last
    dimension goes through each. Where they overlap, their elements share storage.

    ```mlir
    %w = td.unfold %x dim 0 [3, 2] : tensor<8x4xf32> -> tensor<3x4x3xf32>
    ```
  }];
  let arguments = (ins TD_Tensor:$source, I64Attr:$dim,
                       Variadic<Index>:$window, DenseI64ArrayAttr:$static_window);
  let results = (outs TD_Tensor:$result);
  let assemblyFormat = [{
    $source `dim` $dim custom<Numbers>($window, $static_window) attr-dict
    `:` type($source) custom<Results>(type($result))
  }];
}
