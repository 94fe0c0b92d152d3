include "TensorDialect/Dialect/IR/TDBase.td"

def Image_Dialect : Dialect {
  let name = "image";
  let cppNamespace = "::image";
  let dependentDialects = ["::mlir::td::TDDialect"];
}

def Image_MirrorOp : Op<Image_Dialect, "mirror", [AllTypesMatch<["source", "result"]>]> {
  let summary = "Swaps left and right";
  let arguments = (ins TD_Tensor:$source);
  let results = (outs TD_Tensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}
