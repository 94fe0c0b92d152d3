//===- KernelOps.td - What the schedules consume -----------*- tablegen -*-===//

#ifndef TDK_OPS
#define TDK_OPS

include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TDK_Dialect : Dialect {
  let name = "tdk";
  let cppNamespace = "::mlir::td::tdk";
  let summary = "Kernels on buffers, before a schedule is chosen";
  let description = [{
    Maps stay `linalg` ops. These ops say what `linalg` can express only as a
    loop in order. They are a stage of the lowering, and no format to store.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let extraClassDeclaration = [{
    /// On a module that `--td-place-waits` has prepared for a GPU.
    static constexpr ::llvm::StringLiteral kWaitsPlaced = "tdk.waits_placed";
  }];
}

class TDK_Op<string mnemonic, list<Trait> traits = []>
    : Op<TDK_Dialect, mnemonic, traits>;

// As in `linalg`, the inputs and then the outputs have an indexing map each,
// and the region has an argument for each input.
class TDK_LoopOp<string mnemonic, list<Trait> traits = []>
    : TDK_Op<mnemonic, traits # [SingleBlock, RecursiveMemoryEffects]> {
  let regions = (region SizedRegion<1>:$region);
  let hasRegionVerifier = 1;
}

defvar TDK_Inputs = Arg<Variadic<AnyType>, "", [MemRead]>;

include "TensorDialect/Kernel/LaunchOps.td"
include "TensorDialect/Kernel/LoopOps.td"
include "TensorDialect/Kernel/SelectionOps.td"

#endif // TDK_OPS
