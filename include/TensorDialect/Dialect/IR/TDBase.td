//===- TDBase.td - The td dialect --------------------------*- tablegen -*-===//

#ifndef TD_BASE
#define TD_BASE

include "mlir/IR/OpBase.td"

def TD_Dialect : Dialect {
  let name = "td";
  let cppNamespace = "::mlir::td";
  let summary = "Views, copies, tiling and selection on builtin tensors";
  let description = [{
    The part of a tensor program that moves data. Values are builtin ranked
    tensors. Their strides and storage are not in the type: an analysis derives
    them from the ops and from the `td.layout` of the function's arguments.

    No rewrite changes what a caller can observe: values, result strides, and
    which results share storage with an argument or with each other.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let hasCanonicalizer = 1;
  let extraClassDeclaration = [{
    /// On an argument or result: its strides.
    static constexpr ::llvm::StringLiteral kLayout = "td.layout";
    /// On a result: the argument whose storage it shares.
    static constexpr ::llvm::StringLiteral kAliases = "td.aliases";
    /// On a result: the argument whose storage it shares for some inputs.
    static constexpr ::llvm::StringLiteral kMayAlias = "td.may_alias";
    /// On a result: the argument in whose storage the call leaves it.
    static constexpr ::llvm::StringLiteral kUpdates = "td.updates";
    /// On any op: the schedules that its kernels, and those within it, prefer.
    static constexpr ::llvm::StringLiteral kSchedule = "td.schedule";
    /// On a module: the machine that its kernels are tuned for.
    static constexpr ::llvm::StringLiteral kGpu = "td.gpu", kCpu = "td.cpu";
    /// It rises with each change to what bytecode holds for an op or an attribute.
    static constexpr uint64_t kBytecodeVersion = 3;

  private:
    void registerAttributes();
    void attachValueBounds();
    void attachFusionModels();
    void attachTilingModels();
    void addBytecodeInterface();

  public:
  }];
}

def TD_GivesSize : NativeOpTrait<"GivesSize"> {
  let cppNamespace = "::mlir::td";
}

def TD_Tensor : Type<
    CPred<"::mlir::td::isSupportedTensor($_self)">,
    "ranked tensor, with no encoding, of i1, i8 to i64, index, f8 to f64 or "
    "complex values", "::mlir::RankedTensorType">;

#endif // TD_BASE
