//===- Steps.cpp - A function's host code, as a manifest's steps ----------===//

#include "Execution/Manifest/Steps.h"

#include "TensorDialect/ABI/Exports.h"
#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::td;
using manifest::Formula, manifest::Formulas, manifest::toUtf8;
namespace json = llvm::json;

/// A deeper expression gets a name.
static constexpr int kMaxDepth = 6;

namespace {
/// A number has one formula. A memref has its base, its offset, its sizes and
/// its strides.
class StepWriter {
public:
  explicit StepWriter(manifest::Tables &tables) : tables(tables) {}

  FailureOr<json::Object> describe(func::FuncOp function) {
    json::Array arguments, results, all;
    for (BlockArgument argument : function.getArguments()) {
      if (getElementBytes(getElementTypeOrSelf(argument)) == 0 ||
          isa<ComplexType>(argument.getType()) ||
          !function.getBody().hasOneBlock())
        return refuse(function);
      arguments.push_back(describeArgument(function, argument));
    }
    Block &body = function.front();
    if (failed(addBlock(body, all, {})))
      return failure();
    for (auto [number, result] :
         llvm::enumerate(body.getTerminator()->getOperands())) {
      json::Object described = describeValue(result);
      if (auto places = function.getResultAttrOfType<DenseI64ArrayAttr>(
              number, abi::kTrueSizes))
        described["true_sizes"] = json::Array(places.asArrayRef());
      results.push_back(std::move(described));
    }
    return json::Object{{"arguments", std::move(arguments)},
                        {"steps", std::move(all)},
                        {"results", std::move(results)}};
  }

private:
  static LogicalResult refuse(Operation *op) {
    return op->emitOpError(
        "has no counterpart in a launch manifest, whose host "
        "only computes with integers; move it into a tensor "
        "op, or use --emit=shared");
  }

  Formula makeName() { return Formula("v" + std::to_string(numNames++)); }
  void assign(const Formula &name, const Formula &value) {
    steps->push_back(json::Object{{"let", name.json}, {"value", value.json}});
  }
  Formula giveName(const Formula &value) {
    if (value.depth == 0)
      return value;
    Formula name = makeName();
    assign(name, value);
    return name;
  }
  void define(Value value, Formulas parts) {
    if (parts.size() > 1 || parts[0].depth > kMaxDepth ||
        (!value.use_empty() && !value.hasOneUse()))
      for (Formula &part : parts)
        part = giveName(part);
    formulas[value] = std::move(parts);
  }
  Formula get(OpFoldResult number) {
    if (auto value = dyn_cast<Value>(number))
      return formulas.at(value).front();
    return cast<IntegerAttr>(cast<Attribute>(number)).getInt();
  }
  Formulas getAll(ValueRange values) {
    Formulas all;
    for (Value value : values)
      llvm::append_range(all, formulas.at(value));
    return all;
  }
  /// Gives each of `values` names that steps will assign.
  Formulas declare(ValueRange values) {
    for (Value value : values) {
      auto type = dyn_cast<MemRefType>(value.getType());
      Formulas names;
      while (std::ssize(names) < (type ? 2 + 2 * type.getRank()
                                  : manifest::isWide(value.getType()) ? 2
                                                                      : 1))
        names.push_back(makeName());
      formulas[value] = std::move(names);
    }
    return getAll(values);
  }

  static int64_t getElementSize(Value memref) {
    return getElementBytes(getElementTypeOrSelf(memref));
  }
  ArrayRef<Formula> getSizes(Value memref) {
    ArrayRef<Formula> parts = formulas.at(memref);
    return parts.slice(2, parts.size() / 2 - 1);
  }
  Formula getAddress(Value memref) {
    return formulas.at(memref)[0] +
           formulas.at(memref)[1] * getElementSize(memref);
  }
  /// Returns the number of elements.
  static Formula appendRowMajorStrides(Formulas &parts) {
    size_t end = parts.size();
    Formula count = 1;
    for (size_t dim = end; dim-- > 2;) {
      parts.insert(parts.begin() + end, count);
      count = count * parts[dim];
    }
    return count;
  }

  json::Object describeValue(Value value) {
    json::Object described{
        {"type", manifest::spellType(getElementTypeOrSelf(value))}};
    if (!isa<MemRefType>(value.getType())) {
      described["value"] = get(value).json;
      return described;
    }
    ArrayRef<Formula> sizes = getSizes(value);
    described["address"] = getAddress(value).json;
    described["sizes"] = manifest::toArray(sizes);
    described["strides"] =
        manifest::toArray(ArrayRef(formulas.at(value)).take_back(sizes.size()));
    return described;
  }

  json::Object describeArgument(func::FuncOp function, BlockArgument argument) {
    std::string name = "arg" + std::to_string(argument.getArgNumber());
    Formulas parts = {Formula(name)};
    if (auto type = dyn_cast<MemRefType>(argument.getType())) {
      auto add = [&](ArrayRef<int64_t> numbers, const char *what) {
        for (auto [dim, number] : llvm::enumerate(numbers))
          parts.push_back(ShapedType::isStatic(number)
                              ? Formula(number)
                              : Formula(name + what + std::to_string(dim)));
      };
      // The caller gives the address of the first element.
      auto [strides, offset] = type.getStridesAndOffset();
      parts.emplace_back(ShapedType::isStatic(offset) ? offset : 0);
      if (parts[1].json != 0)
        parts[0] = parts[0] + parts[1] * -getElementSize(argument);
      add(type.getShape(), "_size");
      if (type.getLayout().isIdentity())
        appendRowMajorStrides(parts);
      else
        add(strides, "_stride");
    }
    formulas[argument] = parts;
    json::Object described = describeValue(argument);
    if (parts.size() > 1)
      described["address"] = name;
    if (auto order = function.getArgAttrOfType<DenseI64ArrayAttr>(
            argument.getArgNumber(), abi::kOrder))
      described["order"] = json::Array(order.asArrayRef());
    return described;
  }

  /// What the block yields goes to `names`, which may be among its formulas.
  LogicalResult addBlock(Block &block, json::Array &list,
                         ArrayRef<Formula> names) {
    llvm::SaveAndRestore inBlock(steps, &list);
    for (Operation &op : block.without_terminator())
      if (failed(add(&op)))
        return isa<scf::IfOp, scf::ForOp, scf::WhileOp, scf::IndexSwitchOp>(op)
                   ? failure()
                   : refuse(&op);
    if (names.empty())
      return success();
    Formulas yielded = getAll(block.getTerminator()->getOperands());
    if (isa<scf::ForOp, scf::WhileOp>(block.getParentOp())) {
      for (Formula &formula : yielded) {
        Formula copy = makeName();
        assign(copy, std::exchange(formula, copy));
      }
    }
    for (auto [name, formula] : llvm::zip_equal(names, yielded))
      assign(name, formula);
    return success();
  }

  LogicalResult add(Operation *op) {
    if (auto call = dyn_cast<CallOpInterface>(op))
      return addCall(call);
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<scf::IfOp, scf::IndexSwitchOp, scf::ForOp, scf::WhileOp,
              cf::AssertOp, gpu::AllocOp, gpu::DeallocOp, gpu::LaunchFuncOp,
              gpu::MemcpyOp, LLVM::AddressOfOp, memref::AllocaOp,
              memref::LoadOp, memref::StoreOp, memref::DimOp,
              memref::ReinterpretCastOp, memref::ExtractStridedMetadataOp>(
            [&](auto known) { return addOp(known); })
        .Case<memref::CastOp, memref::ExtractAlignedPointerAsIndexOp>(
            [&](auto) {
              Formulas parts = formulas.at(op->getOperand(0));
              if (!isa<MemRefType>(op->getResult(0).getType()))
                parts.truncate(1);
              define(op->getResult(0), parts);
              return success(
                  !isa<UnrankedMemRefType>(op->getResult(0).getType()));
            })
        // Only the allocation that is marked as its copy reads a constant.
        .Case([&](memref::GetGlobalOp) { return success(op->use_empty()); })
        .Default([&](Operation *) {
          std::optional<Formulas> results =
              manifest::translateArithmetic(op, getAll(op->getOperands()));
          if (!results)
            return failure();
          if (op->getNumResults() == 1)
            define(op->getResult(0), *results);
          else
            for (auto [result, formula] :
                 llvm::zip_equal(op->getResults(), *results))
              define(result, {formula});
          return success();
        });
  }

  LogicalResult addCall(CallOpInterface call) {
    using runtime::Export;
    auto symbol = dyn_cast<SymbolRefAttr>(call.getCallableForCallee());
    auto calls = [&](Export function) {
      return symbol && symbol.getLeafReference().getValue() ==
                           StringRef(runtime::getSymbol(function));
    };
    if (calls(Export::ReportValue))
      reported.push_back(get(call->getOperand(0)));
    else if (calls(Export::Workspace))
      define(call->getResult(0), {Formula("workspace")});
    else if (calls(Export::Multiprocessors))
      define(call->getResult(0), {Formula("multiprocessors")});
    else if (calls(Export::Mailbox) || calls(Export::Mark))
      define(call->getResult(0), {Formula(0)});
    else
      return success(calls(Export::SetProvisional) || calls(Export::Retain) ||
                     calls(Export::Sweep));
    return success();
  }

  LogicalResult addOp(scf::IfOp op) {
    Formulas names = declare(op.getResults());
    json::Array then, otherwise;
    if (failed(addBlock(*op.thenBlock(), then, names)) ||
        (op.elseBlock() && failed(addBlock(*op.elseBlock(), otherwise, names))))
      return failure();
    if (!then.empty() || !otherwise.empty())
      steps->push_back(json::Object{{"if", get(op.getCondition()).json},
                                    {"then", std::move(then)},
                                    {"else", std::move(otherwise)}});
    return success();
  }

  LogicalResult addOp(scf::IndexSwitchOp op) {
    Formulas names = declare(op.getResults());
    Formula number = giveName(get(op.getArg()));
    json::Array rest;
    if (failed(addBlock(op.getDefaultBlock(), rest, names)))
      return failure();
    for (auto [value, region] :
         llvm::zip_equal(op.getCases(), op.getCaseRegions())) {
      json::Array then;
      if (failed(addBlock(region.front(), then, names)))
        return failure();
      json::Object branch{{"if", Formula("eq", {number, value}).json},
                          {"then", std::move(then)},
                          {"else", std::exchange(rest, {})}};
      rest.push_back(std::move(branch));
    }
    llvm::move(rest, std::back_inserter(*steps));
    return success();
  }

  LogicalResult addOp(scf::WhileOp op) {
    Formulas carried = declare(op.getBeforeArguments());
    for (auto [name, first] : llvm::zip_equal(carried, getAll(op.getInits())))
      assign(name, first);
    // The condition, and then what it passes on.
    Formulas passed = {makeName()};
    llvm::append_range(passed, declare(op.getResults()));
    for (auto [argument, result] :
         llvm::zip_equal(op.getAfterArguments(), op.getResults()))
      define(argument, formulas.at(result));
    assign(passed.front(), 1);
    json::Array before, after;
    if (failed(addBlock(*op.getBeforeBody(), before, passed)) ||
        failed(addBlock(*op.getAfterBody(), after, carried)))
      return failure();
    before.push_back(json::Object{{"if", passed.front().json},
                                  {"then", std::move(after)},
                                  {"else", json::Array()}});
    steps->push_back(json::Object{{"while", passed.front().json},
                                  {"do", std::move(before)}});
    return success();
  }

  LogicalResult addOp(scf::ForOp op) {
    Formula index = declare(op.getInductionVar()).front();
    Formulas names = declare(op.getRegionIterArgs());
    assign(index, get(op.getLowerBound()));
    for (auto [name, first] : llvm::zip_equal(names, getAll(op.getInitArgs())))
      assign(name, first);
    json::Array body;
    if (failed(addBlock(*op.getBody(), body, names)))
      return failure();
    body.push_back(json::Object{{"let", index.json},
                                {"value", (index + get(op.getStep())).json}});
    Formula goesOn(op.getUnsignedCmp() ? StringLiteral("ult")
                                       : StringLiteral("lt"),
                   {index, get(op.getUpperBound())});
    steps->push_back(
        json::Object{{"while", goesOn.json}, {"do", std::move(body)}});
    for (auto [result, carried] :
         llvm::zip_equal(op.getResults(), op.getRegionIterArgs()))
      define(result, formulas.at(carried));
    return success();
  }

  LogicalResult addOp(cf::AssertOp op) {
    steps->push_back(json::Object{
        {"check", get(op.getArg()).json},
        {"message", toUtf8(op.getMsg())},
        {"values", manifest::toArray(std::exchange(reported, {}))}});
    return success();
  }

  LogicalResult addOp(gpu::AllocOp op) {
    MemRefType type = op.getType();
    Formulas parts = {makeName(), Formula(0)};
    for (OpFoldResult size :
         getMixedValues(type.getShape(), op.getDynamicSizes(), op.getContext()))
      parts.push_back(giveName(get(size)));
    Formula bytes =
        appendRowMajorStrides(parts) * getElementSize(op.getMemref());
    json::Object step{{"allocate", parts[0].json}, {"bytes", bytes.json}};
    if (auto name = op->getAttrOfType<FlatSymbolRefAttr>(kConstant)) {
      if (failed(tables.addConstant(op, name)))
        return failure();
      step["constant"] = toUtf8(name.getValue());
    }
    steps->push_back(std::move(step));
    define(op.getMemref(), parts);
    return success(type.getLayout().isIdentity() && !op.getAsyncToken());
  }

  LogicalResult addOp(gpu::DeallocOp op) {
    steps->push_back(json::Object{{"free", get(op.getMemref()).json}});
    return success(!op.getAsyncToken());
  }

  LogicalResult addOp(gpu::LaunchFuncOp op) {
    auto list = [&](gpu::KernelDim3 sizes) {
      return manifest::toArray(getAll({sizes.x, sizes.y, sizes.z}));
    };
    steps->push_back(json::Object{
        {"launch", toUtf8(op.getKernelName())},
        {"grid", list(op.getGridSizeOperandValues())},
        {"block", list(op.getBlockSizeOperandValues())},
        {"parameters", manifest::toArray(getAll(op.getKernelOperands()))}});
    return success(!op.getAsyncToken() && !op.hasClusterSize() &&
                   !op.getDynamicSharedMemorySize() &&
                   llvm::none_of(op.getKernelOperands().getTypes(),
                                 llvm::IsaPred<ShapedType>));
  }

  /// The host's stack holds what it copies to and from the device.
  LogicalResult addOp(memref::AllocaOp op) {
    if (!op.getType().hasStaticShape() ||
        !op.getType().getElementType().isIntOrIndexOrFloat())
      return failure();
    stack[op] = Formulas(op.getType().getNumElements(), Formula(0));
    return success(llvm::all_of(
        op->getUsers(),
        llvm::IsaPred<memref::LoadOp, memref::StoreOp, gpu::MemcpyOp>));
  }

  template <typename OpT>
  Formula *findOnStack(OpT op) {
    auto found = stack.find(op.getMemRef());
    auto indices = getConstantIntValues(getAsOpFoldResult(op.getIndices()));
    if (found == stack.end() || !indices)
      return nullptr;
    size_t place =
        linearize(*indices, computeStrides(op.getMemRefType().getShape()));
    return place < found->second.size() ? &found->second[place] : nullptr;
  }

  LogicalResult addOp(memref::LoadOp op) {
    Formula *element = findOnStack(op);
    if (element)
      define(op, {op.getType().isInteger(1) ? Formula("ult", {0, *element})
                                            : *element});
    return success(element != nullptr);
  }

  LogicalResult addOp(memref::StoreOp op) {
    Formula *element = findOnStack(op);
    if (element)
      *element = get(op.getValue());
    return success(element != nullptr);
  }

  LogicalResult addOp(gpu::MemcpyOp op) {
    bool waits = stack.contains(op.getDst());
    if (waits == stack.contains(op.getSrc()))
      return failure();
    Formulas &elements = stack[waits ? op.getDst() : op.getSrc()];
    if (waits)
      for (Formula &element : elements)
        element = makeName();
    steps->push_back(json::Object{
        {waits ? "wait" : "store", manifest::toArray(elements)},
        {"address", getAddress(waits ? op.getSrc() : op.getDst()).json},
        {"element_bytes", getElementSize(op.getSrc())}});
    return success();
  }

  /// A kernel only stores the address of a message, so any number will do.
  LogicalResult addOp(LLVM::AddressOfOp op) {
    std::optional<int64_t> number = tables.addMessage(op);
    define(op, {number.value_or(0)});
    return success(number.has_value());
  }

  LogicalResult addOp(memref::DimOp op) {
    std::optional<int64_t> dim = op.getConstantIndex();
    if (!dim || static_cast<size_t>(*dim) >= getSizes(op.getSource()).size())
      return failure();
    define(op, {getSizes(op.getSource())[*dim]});
    return success();
  }

  LogicalResult addOp(memref::ReinterpretCastOp op) {
    Formulas parts = {get(op.getSource())};
    for (ArrayRef<OpFoldResult> numbers :
         SmallVector<SmallVector<OpFoldResult>>{
             op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides()})
      for (OpFoldResult number : numbers)
        parts.push_back(get(number));
    define(op, parts);
    return success();
  }

  LogicalResult addOp(memref::ExtractStridedMetadataOp op) {
    Formulas parts = formulas.at(op.getSource());
    define(op.getBaseBuffer(), {parts[0], Formula(0)});
    for (auto [result, part] :
         llvm::drop_begin(llvm::zip_equal(op.getResults(), parts)))
      define(result, {part});
    return success();
  }

  manifest::Tables &tables;
  json::Array *steps = nullptr;
  DenseMap<Value, Formulas> formulas, stack;
  /// The numbers in the message of the next check.
  Formulas reported;
  int64_t numNames = 0;
};
} // namespace

FailureOr<json::Object> manifest::describeFunction(func::FuncOp function,
                                                   Tables &tables) {
  return StepWriter(tables).describe(function);
}
