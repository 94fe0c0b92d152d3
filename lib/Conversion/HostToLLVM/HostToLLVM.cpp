//===- HostToLLVM.cpp - Host code in the LLVM dialect ---------------------===//

#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Kernel/Attributes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Conversion/HostToLLVM/HostToLLVM.h"
#include "Dialect/IR/SignatureAttrs.h"
#include "mlir/Analysis/CallGraph.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/SCCIterator.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONVERTHOSTTOLLVMPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

/// Nothing bounds the depth of a recursion, and it could overflow the stack.
static LogicalResult verifyCalls(ModuleOp module) {
  const CallGraph graph(module);
  for (auto cycle = llvm::scc_begin(&graph); !cycle.isAtEnd(); ++cycle)
    if (cycle.hasCycle())
      return cycle->front()->getCallableRegion()->getParentOp()->emitOpError(
          "is recursive, which cannot be compiled; use a loop");
  // Its callers would not know to pass the context.
  WalkResult result = module.walk([](func::ConstantOp op) {
    return WalkResult(op.emitOpError("cannot be compiled: call the function "
                                     "directly"));
  });
  return failure(result.wasInterrupted());
}

static SmallVector<HostFunction> describeFunctions(ModuleOp module) {
  SmallVector<HostFunction> functions;
  Builder b(module);
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    SignatureAttrs attrs(function);
    SmallVector<Attribute> orders;
    SmallVector<bool> isUpdated;
    for (NamedAttrList &argument : attrs.arguments) {
      isUpdated.push_back(argument.erase(kUpdated) != nullptr);
      Attribute order = argument.erase(abi::kOrder);
      orders.push_back(order ? order : b.getUnitAttr());
    }
    SmallVector<Attribute> trueSizes;
    SmallVector<bool> isDataDependent;
    for (NamedAttrList &result : attrs.results) {
      Attribute places = result.erase(abi::kTrueSizes);
      trueSizes.push_back(places ? places : b.getUnitAttr());
      isDataDependent.push_back(result.erase(abi::kDataDependent) || places);
    }
    functions.push_back({function.getNameAttr(), function.getFunctionType(),
                         b.getArrayAttr(orders), b.getArrayAttr(trueSizes),
                         b.getDenseBoolArrayAttr(isDataDependent),
                         b.getDenseBoolArrayAttr(isUpdated),
                         function.isPublic()});
    // Its wrapper would call the function without the context.
    function->removeAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName());
  }
  return functions;
}

static LogicalResult convertOps(ModuleOp module, LLVMTypeConverter &converter) {
  HostSymbols symbols(module);
  RewritePatternSet patterns(module.getContext());
  populateRuntimePatterns(converter, symbols, patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateComplexToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns,
                                       /*approximateLog1p=*/false);
  // That pattern computes `exp(x) - 1`, which has no digit left near 0.
  llvm::erase_if(patterns.getNativePatterns(), [](const auto &pattern) {
    std::optional<OperationName> root = pattern->getRootKind();
    return root && root->getStringRef() == math::ExpM1Op::getOperationName();
  });
  populateMathToLibmConversionPatterns(patterns, /*benefit=*/0);
  populateVectorToLLVMConversionPatterns(converter, patterns);

  ConversionTarget target(*module.getContext());
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addLegalOp<ModuleOp, gpu::BinaryOp, UnrealizedConversionCastOp>();
  // The fold of extract_strided_metadata makes ops that the driver never sees.
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::AfterPatterns;
  if (failed(applyFullConversion(module, target, std::move(patterns), config)))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

/// LLVM takes a resource as it is only if its elements are plain numbers.
static void inlineResource(memref::GlobalOp global) {
  auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(
      global.getInitialValueAttr());
  if (!resource)
    return;
  ShapedType type = resource.getType();
  ArrayRef<char> bytes = resource.getData();
  Type element = type.getElementType();
  bool isSplat = false;
  if (element.isInteger(1) && std::ssize(bytes) == type.getNumElements())
    global.setInitialValueAttr(DenseElementsAttr::get(
        type, SmallVector<bool>(bytes.begin(), bytes.end())));
  else if (isa<ComplexType, IndexType>(element) &&
           DenseElementsAttr::isValidRawBuffer(type, bytes, isSplat) &&
           (!isSplat || type.getNumElements() == 1))
    global.setInitialValueAttr(
        DenseElementsAttr::getFromRawBuffer(type, bytes));
}

static LogicalResult lowerModule(ModuleOp module) {
  if (failed(verifyCalls(module)))
    return failure();
  llvm::for_each(module.getOps<memref::GlobalOp>(), inlineResource);
  SmallVector<HostFunction> functions = describeFunctions(module);
  LLVMTypeConverter converter(module.getContext());
  if (failed(convertOps(module, converter)))
    return failure();
  if (!functions.empty()) {
    HostSymbols symbols(module);
    bindToRuntime(functions, symbols, converter);
  }
  return success();
}

namespace {
struct ConvertHostToLLVM
    : td::impl::ConvertHostToLLVMPassBase<ConvertHostToLLVM> {
  void runOnOperation() override {
    // Inner modules first, each with its own symbols.
    if (getOperation()
            .walk(
                [](ModuleOp module) { return WalkResult(lowerModule(module)); })
            .wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
