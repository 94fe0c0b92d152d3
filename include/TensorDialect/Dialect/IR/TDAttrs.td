//===- TDAttrs.td - Attributes of the td dialect -----------*- tablegen -*-===//

#ifndef TD_ATTRS
#define TD_ATTRS

include "TensorDialect/Dialect/IR/TDBase.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

def TD_Aliasing : I32Enum<"Aliasing", "whether a reshape shares storage", [
    I32EnumCase<"View", 0, "view">,
    I32EnumCase<"Copy", 1, "copy">,
    I32EnumCase<"Auto", 2, "auto">]> {
  let cppNamespace = "::mlir::td";
}

def TD_AliasingAttr : EnumAttr<TD_Dialect, TD_Aliasing, "aliasing">;

def TD_Combining : I32Enum<"Combining", "how numbers are combined", [
    I32EnumCase<"Sum", 0, "sum">,
    I32EnumCase<"Product", 1, "product">,
    I32EnumCase<"Max", 2, "max">,
    I32EnumCase<"Min", 3, "min">]> {
  let cppNamespace = "::mlir::td";
}

def TD_CombinerAttr : EnumAttr<TD_Dialect, TD_Combining, "combiner">;

def TD_LayoutAttr : AttrDef<TD_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "The strides of a function's argument or result";
  let description = [{
    `strides` gives each dimension's stride in elements, or `?` for one that is
    known only at run time. `order` describes dense storage by its dimensions,
    the outermost first.

    ```mlir
    func.func @f(%a: tensor<?x8xf32> {td.layout = #td.layout<strides = [1, ?]>},
                 %b: tensor<2x3x4xf32> {td.layout = #td.layout<order = [0, 2, 1]>})
    ```

    An argument without a layout is row-major. A result without one has the
    strides that its ops give it; with one, it is copied unless it has them.
  }];
  let parameters = (ins "bool":$isOrder, ArrayRefParameter<"int64_t">:$values);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static LayoutAttr getRowMajor(MLIRContext *context, int64_t rank);

    /// The strides of a tensor of `sizes` that has this layout. One that the
    /// layout leaves open is `strideOf(dim)`.
    Exprs getStrides(const Exprs &sizes,
                     function_ref<Expr(unsigned)> strideOf) const;
    /// How fresh storage for `sizes` gets this layout.
    SymbolicLayout allocate(const Exprs &sizes) const;
  }];
}

#endif // TD_ATTRS
