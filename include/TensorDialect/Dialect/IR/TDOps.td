//===- TDOps.td - Ops of the td dialect --------------------*- tablegen -*-===//

#ifndef TD_OPS
#define TD_OPS

include "TensorDialect/Dialect/IR/TDAttrs.td"
include "TensorDialect/Dialect/IR/TDInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// `params` is the camel-case name of the op's list of numbers, if it has one.
// `fusion` lists the methods of `FusibleOp` that it defines.
class TD_Op<string mnemonic, string params, list<Trait> traits,
            list<string> fusion = []>
    : Op<TD_Dialect, mnemonic, traits # [
        DeclareOpInterfaceMethods<TD_FusibleOpInterface, fusion>,
        TD_MoveOpInterface,
        DeclareOpInterfaceMethods<InferTypeOpInterface>,
        DeclareOpInterfaceMethods<ConditionallySpeculatable>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static Exprs deriveSizesOf(Adaptor op, const Exprs &source,
                               const Exprs &params, Checks &checks);
    static bool isCompatibleReturnTypes(TypeRange inferred, TypeRange actual) {
      return succeeded(verifyCompatibleShapes(inferred, actual));
    }
  }] # !if(!empty(params), [{
    static ArrayRef<int64_t> getParamsOf(Adaptor) { return {}; }
    void setStaticParams(ArrayRef<int64_t>) {}
  }], [{
    static ArrayRef<int64_t> getParamsOf(Adaptor op) {
      return op.getStatic}] # params # [{();
    }
    void setStaticParams(ArrayRef<int64_t> params) {
      setStatic}] # params # [{(params);
    }
  }]);
  let extraClassDefinition = [{
    LogicalResult $cppClass::inferReturnTypes(
        MLIRContext *, std::optional<Location> location, ValueRange operands,
        DictionaryAttr attributes, OpaqueProperties properties,
        RegionRange regions, SmallVectorImpl<Type> &types) {
      return detail::inferTypes<$cppClass>(
          location, Adaptor(operands, attributes, properties, regions), types);
    }
    LogicalResult $cppClass::reifyResultShapes(
        OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
      return detail::reifyShapes(*this, builder, shapes);
    }
    Speculation::Speculatability $cppClass::getSpeculatability() {
      return detail::getSpeculatability(*this);
    }
  }];
}

// Fresh storage has an identity, so CSE must not merge two copies. An
// allocation that nobody uses is still dead.
defvar TD_FreshTensor = Res<TD_Tensor, "", [MemAlloc]>;

class TD_IndexingOp<string mnemonic, list<string> fusion, list<Trait> traits = []>
    : Op<TD_Dialect, mnemonic, traits # [
        DeclareOpInterfaceMethods<TD_FusibleOpInterface, fusion>,
        DeclareOpInterfaceMethods<TD_IndexingOpInterface>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  let results = (outs TD_FreshTensor:$result);
  let hasVerifier = 1;
  let extraClassDefinition = [{
    LogicalResult $cppClass::reifyResultShapes(
        OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
      return detail::reifyIndexingShapes(*this, builder, shapes);
    }
  }];
}

include "TensorDialect/Dialect/IR/ViewOps.td"
include "TensorDialect/Dialect/IR/CopyOps.td"
include "TensorDialect/Dialect/IR/SelectOps.td"
include "TensorDialect/Dialect/IR/IndexOps.td"
include "TensorDialect/Dialect/IR/SortOps.td"
include "TensorDialect/Dialect/IR/RaggedOps.td"
include "TensorDialect/Dialect/IR/MetadataOps.td"
include "TensorDialect/Dialect/IR/FusionOps.td"

#endif // TD_OPS
