//===- Boundaries.cpp - Tensors that cross calls and control flow ---------===//

#include "Conversion/Bufferize/Boundaries.h"

#include "Conversion/TDToLinalg/Bridges.h"
#include "Dialect/IR/SignatureAttrs.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::bufferization;

/// An argument is dense unless it is described otherwise. A result may be any
/// view.
static FunctionType getBufferizedType(func::FuncOp function) {
  SmallVector<Type> inputs(function.getArgumentTypes());
  SmallVector<Type> results(function.getResultTypes());
  td::SignatureAttrs attrs(function);
  for (auto [index, type] : llvm::enumerate(inputs)) {
    auto tensor = dyn_cast<TensorType>(type);
    if (!tensor)
      continue;
    auto layout = dyn_cast_or_null<MemRefLayoutAttrInterface>(
        attrs.arguments[index].erase(
            BufferizationDialect::kBufferLayoutAttrName));
    type = layout && tensor.hasRank()
               ? MemRefType::get(tensor.getShape(), tensor.getElementType(),
                                 layout)
               : getMemRefTypeWithStaticIdentityLayout(tensor);
  }
  for (Type &type : results)
    if (auto tensor = dyn_cast<TensorType>(type))
      type = getMemRefTypeWithFullyDynamicLayout(tensor);
  return FunctionType::get(function.getContext(), inputs, results);
}

namespace {
/// Which tensors become which block arguments and results.
class ControlFlow {
public:
  explicit ControlFlow(ModuleOp module) {
    module.walk([&](Operation *op) {
      if (auto branch = dyn_cast<BranchOpInterface>(op))
        addEdges(branch);
      else if (auto select = dyn_cast<arith::SelectOp>(op))
        addEdges(select);
      else if (isa<scf::ExecuteRegionOp, scf::ForOp, scf::IfOp,
                   scf::IndexSwitchOp, scf::WhileOp>(op))
        addEdges(cast<RegionBranchOpInterface>(op));
    });
    for (Value value : llvm::make_first_range(sources))
      if (auto argument = dyn_cast<BlockArgument>(value);
          argument &&
          isa<LoopLikeOpInterface>(argument.getOwner()->getParentOp()))
        findUpdates(argument);
  }

  /// In an order that does not vary.
  llvm::MapVector<OpOperand *, SmallVector<Value, 2>> targets;
  llvm::MapVector<Value, SmallVector<OpOperand *, 2>> sources;
  /// The operands that pass on what a loop updates in place.
  DenseSet<OpOperand *> inPlace;

private:
  void addEdge(OpOperand &use, Value target) {
    if (!isa<TensorType>(target.getType()))
      return;
    targets[&use].push_back(target);
    sources[target].push_back(&use);
  }

  /// Upstream turns branches into these, and would then compute each element.
  void addEdges(arith::SelectOp op) {
    if (isa<ShapedType>(op.getCondition().getType()))
      return;
    addEdge(op.getTrueValueMutable(), op);
    addEdge(op.getFalseValueMutable(), op);
  }

  void addEdges(BranchOpInterface op) {
    for (OpOperand &use : op->getOpOperands())
      if (auto target = op.getSuccessorBlockArgument(use.getOperandNumber()))
        addEdge(use, *target);
  }

  void addEdges(RegionBranchOpInterface op) {
    RegionBranchSuccessorMapping mapping;
    op.getSuccessorOperandInputMapping(mapping);
    auto add = [&](Operation *from) {
      for (OpOperand &use : from->getOpOperands())
        for (Value target : mapping.lookup(&use))
          addEdge(use, target);
    };
    add(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        add(block.getTerminator());
  }

  /// Follows destinations back from the end of an iteration. All ways must lead
  /// to `carried`, and none may also leave as another value.
  void findUpdates(BlockArgument carried) {
    Operation *loop = carried.getOwner()->getParentOp();
    llvm::SmallSetVector<Value, 8> chain;
    chain.insert(carried);
    llvm::SmallDenseSet<OpOperand *> uses;
    bool writes = false;
    for (size_t next = 0; next < chain.size(); ++next) {
      Value value = chain[next];
      if (!loop->isAncestor(value.getParentBlock()->getParentOp()))
        return;
      if (auto writer = value.getDefiningOp<DestinationStyleOpInterface>()) {
        chain.insert(writer.getTiedOpOperand(cast<OpResult>(value))->get());
        writes = true;
        continue;
      }
      auto *found = sources.find(value);
      if (found == sources.end() || !canPassInPlace(value, carried))
        return;
      for (OpOperand *use : found->second) {
        uses.insert(use);
        if (use->getOwner() != loop)
          chain.insert(use->get());
      }
    }
    for (Value value : chain)
      for (OpOperand &use : value.getUses())
        if (targets.contains(&use) && !uses.contains(&use))
          return;
    if (writes)
      inPlace.insert_range(uses);
  }

  static bool canPassInPlace(Value value, BlockArgument carried) {
    auto argument = dyn_cast<BlockArgument>(value);
    if (!argument)
      return !value.getDefiningOp<arith::SelectOp>();
    return argument == carried || (argument.getOwner() != carried.getOwner() &&
                                   argument.getOwner()->isEntryBlock());
  }
};

class Boundaries {
public:
  void run(ModuleOp module) {
    convertFunctions(module);
    convertControlFlow(module);
    td::freezeTensors(getTensors(bridges));
    td::keepOutOfViews(getTensors(results));
  }

private:
  static SmallVector<Value> getTensors(ArrayRef<ToBufferOp> ops) {
    return llvm::map_to_vector(
        ops, [](ToBufferOp op) -> Value { return op.getTensor(); });
  }

  static Type getAnyBuffer(Value tensor) {
    return getMemRefTypeWithFullyDynamicLayout(
        cast<TensorType>(tensor.getType()));
  }

  static void receive(Value value, Type type) {
    Type tensorType = value.getType();
    if (tensorType == type)
      return;
    value.setType(type);
    OpBuilder builder(value.getContext());
    builder.setInsertionPointAfterValue(value);
    auto tensor = ToTensorOp::create(builder, value.getLoc(), tensorType, value,
                                     /*restrict=*/true, /*writable=*/false);
    value.replaceAllUsesExcept(tensor, tensor);
  }

  void pass(OpOperand &use, Type type) {
    Operation *op = use.getOwner();
    if (use.get().getType() == type)
      return;
    OpBuilder builder(op);
    auto bridge = ToBufferOp::create(builder, op->getLoc(), type, use.get(),
                                     /*read_only=*/true);
    use.set(bridge);
    (isa<func::ReturnOp>(op) ? results : bridges).push_back(bridge);
  }

  void convertFunctions(ModuleOp module) {
    module.walk([](func::FuncOp function) {
      function.setType(getBufferizedType(function));
      if (function.isExternal())
        return;
      for (auto [argument, type] : llvm::zip_equal(function.getArguments(),
                                                   function.getArgumentTypes()))
        receive(argument, type);
    });
    SymbolTableCollection symbols;
    auto passAll = [&](Operation *op, TypeRange types) {
      for (auto [use, type] : llvm::zip_equal(op->getOpOperands(), types))
        pass(use, type);
    };
    module.walk([&](Operation *op) {
      if (auto exit = dyn_cast<func::ReturnOp>(op))
        passAll(exit, exit.getParentOp().getResultTypes());
      if (auto call = dyn_cast<func::CallOp>(op)) {
        auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
            call, call.getCalleeAttr());
        passAll(call, callee.getArgumentTypes());
        for (auto [result, type] :
             llvm::zip_equal(call.getResults(), callee.getResultTypes()))
          receive(result, type);
      }
    });
  }

  void convertControlFlow(ModuleOp module) {
    ControlFlow flow(module);
    for (OpOperand *use : llvm::make_first_range(flow.targets))
      if (!flow.inPlace.contains(use))
        pass(*use, getAnyBuffer(use->get()));
    for (auto &[value, uses] : flow.sources)
      if (!flow.inPlace.contains(uses.front()))
        receive(value, getAnyBuffer(value));
  }

  /// Of the buffers that may be read later.
  SmallVector<ToBufferOp> bridges;
  /// Of those that a function returns, after which nothing writes.
  SmallVector<ToBufferOp> results;
};
} // namespace

void td::bufferizeBoundaries(ModuleOp module) { Boundaries().run(module); }
