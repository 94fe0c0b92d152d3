//===- TDInterfaces.td - What all td ops have in common ----*- tablegen -*-===//

#ifndef TD_INTERFACES
#define TD_INTERFACES

include "mlir/IR/Interfaces.td"

def TD_MoveOpInterface : OpInterface<"MoveOp"> {
  let cppNamespace = "::mlir::td";
  let description = [{
    An op that takes one tensor, its source, and a list of numbers, each a
    constant or an `index` operand. Its one shape function serves the verifier,
    type inference, reification, the layout analysis and the run-time checks.
  }];
  let methods = [
    InterfaceMethod<"The numbers, with `kDynamic` for each operand.",
      "::llvm::ArrayRef<int64_t>", "getStaticParams", (ins), [{
        return ConcreteOp::getParamsOf(typename ConcreteOp::Adaptor($_op));
      }]>,
    InterfaceMethod<"Replaces the constants; the operands must match them.",
      "void", "setStaticParams", (ins "::llvm::ArrayRef<int64_t>":$params)>,
    InterfaceMethod<[{
        The sizes of the first result. What must hold for the op to succeed goes
        to `checks`.
      }],
      "::mlir::td::Exprs", "deriveSizes",
      (ins "const ::mlir::td::Exprs &":$source,
           "const ::mlir::td::Exprs &":$params, "::mlir::td::Checks &":$checks),
      [{
        return ConcreteOp::deriveSizesOf(typename ConcreteOp::Adaptor($_op),
                                         source, params, checks);
      }]>
  ];
  let extraClassDeclaration = [{
    Value getSource() { return (*this)->getOperand(0); }
    Value getResult() { return (*this)->getResult(0); }
    RankedTensorType getType() {
      return ::llvm::cast<RankedTensorType>(getResult().getType());
    }
    SmallVector<OpFoldResult> getMixedParams();
    void setMixedParams(ArrayRef<OpFoldResult> params);
  }];
}

def TD_IndexingOpInterface : OpInterface<"IndexingOp"> {
  let cppNamespace = "::mlir::td";
  let description = [{
    An op that reads tensors of any layout, and gives one fresh row-major
    tensor. Its one shape function serves the verifier, the layout analysis and
    the run-time checks.
  }];
  let methods = [
    InterfaceMethod<[{
        The sizes of the result, given those of each operand. What must hold for
        the op to succeed goes to `checks`.
      }],
      "::mlir::td::Exprs", "deriveSizes",
      (ins "::llvm::ArrayRef<::mlir::td::Exprs>":$operands,
           "::mlir::td::ExprContext &":$context, "::mlir::td::Checks &":$checks)>
  ];
}

#endif // TD_INTERFACES
