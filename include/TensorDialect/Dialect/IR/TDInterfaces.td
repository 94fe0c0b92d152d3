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
    An op that reads tensors of any layout, and gives fresh row-major
    tensors of one shape. Its one shape function serves the verifier, the layout analysis and
    the run-time checks.
  }];
  let methods = [
    InterfaceMethod<[{
        The sizes of the result, given those of each operand; an `index` operand has
        its value there. What must hold for the op to succeed goes to `checks`.
      }],
      "::mlir::td::Exprs", "deriveSizes",
      (ins "::llvm::ArrayRef<::mlir::td::Exprs>":$operands,
           "::mlir::td::ExprContext &":$context, "::mlir::td::Checks &":$checks)>
  ];
}

def TD_CountingOpInterface : OpInterface<"CountingOp"> {
  let cppNamespace = "::mlir::td";
  let description = [{
    An op that finds a size in a tensor's elements. The host waits for it,
    unless the op has a capacity.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::Value", "getSource">,
    InterfaceMethod<"", "::mlir::Value", "getCount">,
    InterfaceMethod<"", "::mlir::Value", "getCapacity">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getCapacityMutable">
  ];
}

def TD_ViewOpInterface : OpInterface<"ViewOp"> {
  let cppNamespace = "::mlir::td";
  let description = [{
    A `MoveOp` whose result always shares its source's storage. Its layout is
    linear in the source's strides, so the same method tells a fused kernel which
    element of the source each element is.
  }];
  let methods = [
    InterfaceMethod<"The result's strides and offset, given the source's layout.",
      "::mlir::td::SymbolicLayout", "deriveLayout",
      (ins "const ::mlir::td::SymbolicLayout &":$source,
           "const ::mlir::td::OpShape &":$shape)>
  ];
}

def TD_FusibleOpInterface : OpInterface<"FusibleOp"> {
  let cppNamespace = "::mlir::td";
  let description = [{
    What the fusion plan must know of an op. The defaults are those of an op that
    computes each element from a few of its operands', and needs each of those once.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::td::FusionKind", "getFusionKind", (ins), "",
      "return ::mlir::td::FusionKind::Map;">,
    InterfaceMethod<"How the result's elements depend on those of `use`.",
      "::mlir::td::Access", "getAccess", (ins "::mlir::OpOperand &":$use), "",
      "return ::mlir::td::Access::Once;">,
    InterfaceMethod<"Whether it reads only about as many bytes as it writes.",
      "bool", "isSelective", (ins), "", "return false;">,
    InterfaceMethod<"Whether it takes a kernel for each of its parts unless it is fused.",
      "bool", "hasParts", (ins), "", "return false;">,
    InterfaceMethod<"Why this op cannot be fused; empty if it can.",
      "::llvm::StringRef", "findObstacle", (ins), "", "return {};">
  ];
}

#endif // TD_INTERFACES
