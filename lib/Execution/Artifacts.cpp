//===- Artifacts.cpp - From a module to an artifact -----------------------===//

#include "TensorDialect/Execution/Artifacts.h"

#include "Execution/Jit.h"
#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::td;

std::string td::getDefaultEntry(ModuleOp module) {
  SmallVector<StringRef> names;
  for (auto function : module.getOps<FunctionOpInterface>())
    if (function.isPublic() && !function.isExternal())
      names.push_back(function.getName());
  return names.size() == 1 && !module.lookupSymbol("main") ? names[0].str()
                                                           : "main";
}

static bool isPassable(Type type) {
  if (auto shaped = dyn_cast<ShapedType>(type);
      shaped && shaped.hasRank() && shaped.getRank() > kMaxRank)
    return false;
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref)
    return isSupportedTensor(type) || getElementBytes(type) != 0;
  return memref.isStrided() && getElementBytes(memref.getElementType()) != 0;
}

/// Leaves only `entry` and what it uses. Returns where its arguments are.
static FailureOr<SmallVector<Location>> isolate(ModuleOp module,
                                                StringRef entry) {
  auto function = module.lookupSymbol<FunctionOpInterface>(entry);
  if (!function || function.isExternal()) {
    InFlightDiagnostic error = emitError(module.getLoc())
                               << "the module defines no function @" << entry;
    for (auto other : module.getOps<func::FuncOp>())
      if (!other.isExternal())
        error.attachNote(other.getLoc()) << "it defines @" << other.getName();
    return failure();
  }
  if (!isa<func::FuncOp>(function))
    return SmallVector<Location>();
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()))
    if (!isPassable(type))
      return function.emitOpError("cannot be called from outside: ")
             << type
             << " is neither a number nor a ranked tensor of numbers, of rank "
             << kMaxRank << " at most";

  for (auto other : module.getOps<func::FuncOp>())
    other.setPrivate();
  SymbolTable::setSymbolVisibility(function, SymbolTable::Visibility::Public);
  PassManager pm(module.getContext());
  pm.addPass(createSymbolDCEPass());
  if (failed(pm.run(module)))
    return failure();
  return llvm::map_to_vector(function.getArguments(),
                             [](Value argument) { return argument.getLoc(); });
}

static Parameter describe(Location loc, Type type, Attribute order = {}) {
  Parameter parameter{loc, getElementTypeOrSelf(type)};
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref)
    return parameter;
  parameter.isTensor = true;
  parameter.sizes.assign(memref.getShape().begin(), memref.getShape().end());
  parameter.strides = memref.getStridesAndOffset().first;
  if (auto dims = dyn_cast_or_null<DenseI64ArrayAttr>(order))
    parameter.order = llvm::to_vector(dims.asArrayRef());
  else if (memref.getLayout().isIdentity())
    parameter.order = llvm::to_vector(llvm::seq(memref.getRank()));
  return parameter;
}

static LLVM::LLVMFuncOp findEntryPoint(ModuleOp module, StringRef entry) {
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    auto name = function->getAttrOfType<StringAttr>(abi::kName);
    if (name && name == entry &&
        function->getAttrOfType<TypeAttr>(abi::kType) &&
        function->getAttrOfType<ArrayAttr>(abi::kOrders))
      return function;
  }
  emitError(module.getLoc())
      << "@" << entry
      << " has no entry point; it was not lowered by a td pipeline";
  return {};
}

static CompiledFunction describeSignature(LLVM::LLVMFuncOp wrapper,
                                          SmallVector<Location> locations) {
  CompiledFunction compiled{wrapper.getLoc()};
  auto type = cast<FunctionType>(
      wrapper->getAttrOfType<TypeAttr>(abi::kType).getValue());
  locations.resize(type.getNumInputs(), compiled.loc);
  for (auto [loc, input, order] :
       llvm::zip(locations, type.getInputs(),
                 wrapper->getAttrOfType<ArrayAttr>(abi::kOrders)))
    compiled.arguments.push_back(describe(loc, input, order));
  for (Type result : type.getResults())
    compiled.results.push_back(describe(compiled.loc, result));
  if (auto padding = wrapper->getAttrOfType<ArrayAttr>(abi::kTrueSizes))
    for (auto [result, places] : llvm::zip(compiled.results, padding))
      if (auto list = dyn_cast<DenseI64ArrayAttr>(places))
        result.trueSizes = llvm::to_vector(list.asArrayRef());

  runtime::Artifact &artifact = compiled.artifact;
  llvm::transform(compiled.arguments, std::back_inserter(artifact.arguments),
                  std::mem_fn(&Parameter::getGuard));
  llvm::transform(compiled.results, std::back_inserter(artifact.results),
                  std::mem_fn(&Parameter::getGuard));
  if (auto flags =
          wrapper->getAttrOfType<DenseBoolArrayAttr>(abi::kDataDependent))
    for (auto [result, flag] : llvm::zip(artifact.results, flags.asArrayRef()))
      result.isDataDependent = flag;
  if (auto flags = wrapper->getAttrOfType<DenseBoolArrayAttr>(kUpdated))
    for (auto [argument, flag] :
         llvm::zip(artifact.arguments, flags.asArrayRef()))
      argument.isUpdated = flag;
  return compiled;
}

FailureOr<CompiledFunction>
td::compileFunction(ModuleOp module, StringRef entry,
                    const CompileOptions &options,
                    std::optional<int64_t> cpuLevel) {
  FailureOr<SmallVector<Location>> locations = isolate(module, entry);
  bool isCpu = options.chip.empty();
  // A library is for other machines too.
  if (cpuLevel && isCpu && !module->hasAttr(TDDialect::kCpu)) {
    Builder b(module);
    int64_t vectorBytes = *cpuLevel == 4 ? 64 : *cpuLevel == 3 ? 32 : 16;
    module->setAttr(TDDialect::kCpu,
                    b.getDictionaryAttr(
                        {b.getNamedAttr("name", b.getStringAttr("generic")),
                         b.getNamedAttr("vector_bytes",
                                        b.getI64IntegerAttr(vectorBytes))}));
  }
  if (failed(locations) ||
      failed(lowerTo(isCpu ? Stage::CPU : Stage::NVVM, module, options)))
    return failure();
  LLVM::LLVMFuncOp wrapper = findEntryPoint(module, entry);
  auto binaries = getPtx(module);
  if (!wrapper || failed(binaries))
    return failure();

  CompiledFunction compiled = describeSignature(wrapper, *locations);
  runtime::Artifact &artifact = compiled.artifact;
  artifact.isForGpu = !isCpu;
  artifact.cpuLevel = cpuLevel.value_or(0);
  for (auto [name, ptx] : *binaries)
    artifact.kernels.push_back({name.str(), ptx.str()});
  module.walk([](gpu::BinaryOp binary) { binary.erase(); });
  FailureOr<std::string> object =
      compileForHost(module, wrapper.getName(), isCpu, cpuLevel);
  if (failed(object))
    return failure();
  artifact.object = std::move(*object);
  return compiled;
}
