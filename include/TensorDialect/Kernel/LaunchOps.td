//===- LaunchOps.td - Launch groups and checks -------------*- tablegen -*-===//

def TDK_GroupOp : TDK_Op<"group", [
    SingleBlock, NoTerminator, NoRegionArguments, RecursiveMemoryEffects]> {
  let summary = "Ops that may share a launch";
  let description = [{
    It means what its ops mean in order. None of them reads a buffer that
    another writes, except for the columns of an earlier `tdk.compact` and the results of an earlier `tdk.sort`, and
    those that write one buffer write different elements. So they may run at
    the same time. With a guard, which only a GPU takes, they run only if it holds.

    ```mlir
    tdk.group if %fits {
      linalg.copy ins(%a : memref<8xf32>) outs(%b : memref<8xf32>)
      linalg.copy ins(%c : memref<?xi64>) outs(%d : memref<?xi64>)
    }
    ```
  }];
  let arguments = (ins Optional<I1>:$guard);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`if` $guard^)? $region attr-dict";
  let hasRegionVerifier = 1;
}

def TDK_CheckOp : TDK_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless a condition holds";
  let description = [{
    Each value takes the place of a `{}` in the message, and `code` is what
    `tdErrorCode` gives. With `continues`, the ops after it are safe even if it
    fails; within a kernel they must be. With `size_limit`, it only refuses a
    size that is too large to represent. In a `tdk.group`, the device tests it.

    ```mlir
    tdk.check %fits, "the index {} is out of range" (%i) {code = 5 : i32}
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<Index>:$values,
                       DefaultValuedAttr<I32Attr, "TD_ERROR_CHECK">:$code,
                       UnitAttr:$continues, UnitAttr:$size_limit);
  let assemblyFormat = "$condition `,` $message (` ` `(` $values^ `)`)? attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Puts a `?` in the message for each value that `isUnknown`.
    void dropValues(function_ref<bool(Value)> isUnknown);
  }];
}
