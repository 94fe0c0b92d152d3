//===- FusionOps.td - Ops that are compiled together -------*- tablegen -*-===//

def TD_FusionOp : Op<TD_Dialect, "fusion", [
    SingleBlock, NoRegionArguments, RecursiveMemoryEffects]> {
  let summary = "A group of ops that share kernels";
  let description = [{
    It means what its ops would mean in its place. A tensor that is used only
    within the group is computed where it is needed, and never stored.

    ```mlir
    %r = td.fusion -> tensor<?x2xi64> {
      %mask = arith.cmpf ogt, %x, %limit : tensor<8x8xf32>
      %found = td.nonzero %mask : tensor<8x8xi1> -> tensor<?x2xi64>
      td.yield %found : tensor<?x2xi64>
    }
    ```
  }];
  let results = (outs Variadic<AnyTypeOf<[TD_Tensor, Index]>>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`->` type($results)^)? $region attr-dict";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// What the group yields for `result`.
    static Value getYielded(OpResult result);
    /// Puts the group's ops in its place, erases it, and returns them.
    SmallVector<Operation *> dissolve();
  }];
}

def TD_YieldOp : Op<TD_Dialect, "yield", [
    Pure, Terminator, HasParent<"FusionOp">]> {
  let summary = "The results of a `td.fusion`";
  let arguments = (ins Variadic<AnyTypeOf<[TD_Tensor, Index]>>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
