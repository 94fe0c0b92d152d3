//===- Executable.cpp - A function, compiled for a device -----------------===//

#include "TensorDialect/Execution/Executable.h"

#include "Execution/Jit.h"
#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Execution/Compiler.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::td;
using runtime::Array;

Executable::Executable(Location loc, runtime::Device &device)
    : loc(loc), device(device) {}
Executable::~Executable() = default;

static bool isPassable(Type type) {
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
             << type << " is neither a number nor a ranked tensor of numbers";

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

static LogicalResult loadKernels(ModuleOp module, runtime::Device &device,
                                 runtime::KernelLibraries &libraries) {
  auto binaries = getPtx(module);
  if (failed(binaries))
    return failure();
  for (auto [name, ptx] : *binaries) {
    runtime::Status status = device.load(ptx.str(), libraries[name.str()]);
    if (status.failed())
      return emitError(module.getLoc(), status.getMessage());
  }
  module.walk([](gpu::BinaryOp binary) { binary.erase(); });
  return success();
}

std::unique_ptr<Executable> Executable::compile(ModuleOp module,
                                                StringRef entry,
                                                runtime::Device &device,
                                                CompileOptions options) {
  FailureOr<SmallVector<Location>> locations = isolate(module, entry);
  options.chip = device.getChip();
  bool isCpu = options.chip.empty();
  if (failed(locations) ||
      failed(lowerTo(isCpu ? Stage::CPU : Stage::NVVM, module, options)))
    return nullptr;

  auto functions = module.getOps<LLVM::LLVMFuncOp>();
  auto found = llvm::find_if(functions, [&](LLVM::LLVMFuncOp function) {
    auto name = function->getAttrOfType<StringAttr>(abi::kName);
    return name && name == entry &&
           function->getAttrOfType<TypeAttr>(abi::kType) &&
           function->getAttrOfType<ArrayAttr>(abi::kOrders);
  });
  if (found == functions.end()) {
    emitError(module.getLoc()) << "@" << entry << " has no entry point; it was "
                               << "not lowered by a td pipeline";
    return nullptr;
  }
  LLVM::LLVMFuncOp wrapper = *found;
  Location loc = wrapper.getLoc();
  std::unique_ptr<Executable> executable(new Executable(loc, device));
  auto type = cast<FunctionType>(
      wrapper->getAttrOfType<TypeAttr>(abi::kType).getValue());
  locations->resize(type.getNumInputs(), loc);
  for (auto [argumentLoc, input, order] :
       llvm::zip(*locations, type.getInputs(),
                 wrapper->getAttrOfType<ArrayAttr>(abi::kOrders)))
    executable->arguments.push_back(describe(argumentLoc, input, order));
  for (Type result : type.getResults())
    executable->results.push_back(describe(loc, result));
  if (auto padding = wrapper->getAttrOfType<ArrayAttr>(abi::kTrueSizes))
    for (auto [result, places] : llvm::zip(executable->results, padding))
      if (auto list = dyn_cast<DenseI64ArrayAttr>(places))
        result.trueSizes = llvm::to_vector(list.asArrayRef());

  if (failed(loadKernels(module, device, executable->libraries)))
    return nullptr;
  FailureOr<JitCode> code = compileForHost(module, wrapper.getName(), isCpu);
  if (failed(code))
    return nullptr;
  executable->jit = std::move(code->owner);
  executable->entryPoint = code->entry.toPtr<decltype(entryPoint)>();
  return executable;
}

namespace {
/// A memref descriptor: two addresses, an offset, the sizes and the strides.
/// The first address only identifies the storage. A scalar fits too.
struct Slot {
  static constexpr size_t kHeader = 3;
  std::vector<int64_t> words;

  explicit Slot(const Parameter &parameter)
      : words(kHeader + 2 * parameter.sizes.size()) {}

  void set(const Argument &argument, const Parameter &parameter) {
    if (const auto *scalar = std::get_if<Scalar>(&argument)) {
      std::memcpy(words.data(), scalar->bytes.data(), scalar->bytes.size());
      return;
    }
    // The offset is in the second address, since the code may assume it is 0.
    const auto &array = std::get<Array>(argument);
    words[0] = std::bit_cast<int64_t>(array.storage.get());
    words[1] = std::bit_cast<int64_t>(array.at(array.layout.offset));
    int64_t *strides = llvm::copy(array.layout.sizes, &words[0] + kHeader);
    llvm::copy(parameter.order
                   ? parameter.getLayoutFor(array.layout.sizes).strides
                   : array.layout.strides,
               strides);
  }

  Argument get(const Parameter &parameter, runtime::Call &call) const {
    int64_t bytes = getElementBytes(parameter.elementType);
    if (!parameter.isTensor) {
      Scalar scalar;
      std::memcpy(scalar.bytes.data(), words.data(), bytes);
      if (parameter.elementType.isInteger(1))
        scalar.bytes[0] &= std::byte{1};
      return scalar;
    }
    Array array{call.allocations[std::bit_cast<void *>(words[0])], {}, bytes};
    // Memory that nobody owns is a global of the code.
    if (!array.storage) {
      array.storage = {runtime::Storage(), std::bit_cast<void *>(words[1])};
      array.layout.offset = words[2];
    } else {
      array.layout.offset = (words[1] - words[0]) / bytes + words[2];
    }
    ArrayRef<int64_t> shape = ArrayRef(words).drop_front(kHeader);
    array.layout.sizes = shape.take_front(shape.size() / 2);
    array.layout.strides = shape.drop_front(shape.size() / 2);
    return array;
  }
};
} // namespace

/// Reads `file:line:column`.
static Location parseLocation(StringRef text, Location fallback) {
  auto [place, column] = text.rsplit(':');
  auto [file, line] = place.rsplit(':');
  unsigned lineNumber = 0, columnNumber = 0;
  if (line.getAsInteger(10, lineNumber) ||
      column.getAsInteger(10, columnNumber))
    return fallback;
  return FileLineColLoc::get(fallback.getContext(), file, lineNumber,
                             columnNumber);
}

LogicalResult Executable::report(const runtime::Status &status) const {
  if (!status.failed())
    return success();
  return emitError(parseLocation(status.getLocation(), loc),
                   status.getMessage());
}

LogicalResult Executable::wait() const { return report(device.synchronize()); }

FailureOr<std::vector<Argument>>
Executable::call(ArrayRef<Argument> values) const {
  if (values.size() != arguments.size())
    return emitError(loc) << "the function takes " << arguments.size()
                          << " arguments, but got " << values.size();
  runtime::Call call{device, libraries};
  SmallVector<Slot> slots;
  for (auto [index, parameter, value] : llvm::enumerate(arguments, values)) {
    if (failed(parameter.verify(index, value)))
      return failure();
    slots.emplace_back(parameter).set(value, parameter);
    if (const auto *array = std::get_if<Array>(&value))
      call.allocations.emplace(array->storage.get(), array->storage);
  }
  for (const Parameter &result : results)
    slots.emplace_back(result);
  SmallVector<void *> pointers;
  for (Slot &slot : slots)
    pointers.push_back(slot.words.data());

  entryPoint(&call, pointers.data(), pointers.data() + arguments.size());
  if (failed(report(call.status)))
    return failure();
  std::vector<Argument> returned;
  for (auto [result, slot] :
       llvm::zip_equal(results, ArrayRef(slots).take_back(results.size())))
    returned.push_back(slot.get(result, call));
  return returned;
}
