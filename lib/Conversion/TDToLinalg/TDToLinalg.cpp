//===- TDToLinalg.cpp - The pass, and the boundaries of functions ---------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Linalg/Linalg.h"
#include "Conversion/TDToLinalg/OpLowering.h"
#include "Dialect/IR/SignatureAttrs.h"
#include "Dialect/Transforms/UpstreamRewrites.h"
#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"
#include "TensorDialect/Dialect/Transforms/Counts.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/RuntimeOpVerification.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Transforms/RuntimeOpVerification.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONVERTTDTOLINALGPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

static constexpr StringLiteral kBufferLayout =
    bufferization::BufferizationDialect::kBufferLayoutAttrName;

/// Says in upstream's terms how an argument lies in memory. One that another
/// function passes may be a view, and so has an offset.
static void describeArgument(FunctionOpInterface function, unsigned index,
                             NamedAttrList &attributes) {
  LayoutAttr layout = getArgumentLayout(function, index);
  auto type = cast<ShapedType>(function.getArgumentTypes()[index]);
  MLIRContext *context = function.getContext();
  SmallVector<int64_t> strides(layout.getValues());
  if (layout.getIsOrder()) {
    int64_t stride = 1;
    for (int64_t dim : llvm::reverse(layout.getValues())) {
      strides[dim] = stride;
      stride = ShapedType::isDynamic(stride) || type.isDynamicDim(dim)
                   ? ShapedType::kDynamic
                   : stride * std::max<int64_t>(type.getDimSize(dim), 1);
    }
    attributes.set(abi::kOrder,
                   DenseI64ArrayAttr::get(context, layout.getValues()));
  }
  attributes.set(kBufferLayout, StridedLayoutAttr::get(
                                    context, ShapedType::kDynamic, strides));
}

/// Each use of a constant has storage of its own. Where that can be seen from
/// outside, it takes a copy.
static void copyEscapingConstants(Operation *root) {
  EscapeCounts escapes;
  SmallVector<OpOperand *> uses;
  root->walk([&](arith::ConstantOp constant) {
    if (!isMovable(constant.getType()))
      return;
    for (OpOperand &use : constant->getUses()) {
      Operation *user = use.getOwner();
      UseKind kind = classifyUse(use);
      if (kind == UseKind::Views ? escapes.get(user->getResult(0)) != 0
                                 : kind == UseKind::Escapes &&
                                       !isa<DestinationStyleOpInterface>(user))
        uses.push_back(&use);
    }
  });
  for (OpOperand *use : uses) {
    OpBuilder builder(use->getOwner());
    use->set(CloneOp::create(builder, use->get().getLoc(), use->get()));
  }
}

/// `--canonicalize` leaves such constants, which no verifier refuses.
static LogicalResult verifyConstants(Operation *root) {
  auto verify = [](arith::ConstantOp op) -> WalkResult {
    auto type = dyn_cast<TensorType>(op.getType());
    if (!type || type.hasStaticShape())
      return success();
    return op.emitOpError(
        "has dynamic sizes; MLIR's --canonicalize folds `x < x` "
        "and the like to such a constant, and --td-optimize does not");
  };
  return failure(root->walk(verify).wasInterrupted());
}

/// The schedules start a reduction from the value of a fill. A constant would
/// take a kernel to copy.
static void fillStartsOfReductions(Operation *root) {
  root->walk([](linalg::LinalgOp op) {
    SplatElementsAttr splat;
    if (!isLongReduction(op) || isa<FusionOp>(op->getParentOp()) ||
        !matchPattern(op.getDpsInits().front(), m_Constant(&splat)) ||
        !splat.getElementType().isSignlessIntOrFloat())
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    Value start =
        arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
    Value empty = tensor::EmptyOp::create(b, splat.getType(), ValueRange());
    op.setDpsInitOperand(0,
                         linalg::FillOp::create(b, start, empty).getResult(0));
  });
}

/// Erases the views and arithmetic that turned out to have no user.
static void eraseUnused(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

namespace {
class ModuleLowering {
public:
  explicit ModuleLowering(ModuleOp module) : module(module) {}

  LogicalResult run(const ConvertTDToLinalgPassOptions &options) {
    if (failed(verifyConstants(module)))
      return failure();
    decomposeSoftmax(module);
    decomposeComposites(module);
    fillStartsOfReductions(module);
    SmallVector<SmallVector<Operation *>> groups = dissolveGroups();
    describeArguments();
    copyEscapingConstants(module);
    if (failed(
            lowerOps(groups, options.reportValues || options.keepsKernelOps)))
      return failure();
    removeAttributes();
    if (!options.keepsKernelOps &&
        failed(convertKernelsToLinalg(module, options.reportValues)))
      return failure();
    eraseUnused(module);
    return success();
  }

private:
  /// Returns the ops of each group, with the counts that its selections need.
  SmallVector<SmallVector<Operation *>> dissolveGroups() {
    SmallVector<SmallVector<Operation *>> groups;
    DenseMap<Operation *, size_t> groupOf;
    module.walk([&](FusionOp group) {
      for (Operation *op : groups.emplace_back(group.dissolve()))
        groupOf[op] = groups.size() - 1;
    });
    separateCounts(
        module, /*shares=*/false, [&](Operation *added, Operation *selection) {
          if (auto group = groupOf.find(selection); group != groupOf.end())
            groups[group->second].push_back(added);
        });
    for (SmallVector<Operation *> &ops : groups)
      std::ranges::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
    return groups;
  }

  /// The function that `op` calls, or null.
  FunctionOpInterface getCallee(Operation *op) {
    auto call = dyn_cast<CallOpInterface>(op);
    return dyn_cast_or_null<FunctionOpInterface>(
        call ? call.resolveCallableInTable(&symbols) : nullptr);
  }

  /// Calls `visit` for each operand of `op` that must have a certain layout.
  void forEachRequirement(Operation *op,
                          function_ref<void(OpOperand &, LayoutAttr)> visit) {
    if (FunctionOpInterface callee = getCallee(op)) {
      for (auto [index, use] :
           llvm::enumerate(cast<CallOpInterface>(op).getArgOperandsMutable()))
        if (isMovable(use.get().getType()) &&
            (described.contains(callee) || callee.isExternal()))
          visit(use, getArgumentLayout(callee, index));
    }
    auto function = dyn_cast<FunctionOpInterface>(op->getParentOp());
    if (!function || !op->hasTrait<OpTrait::ReturnLike>())
      return;
    for (OpOperand &use : op->getOpOperands())
      if (auto layout = function.getResultAttrOfType<LayoutAttr>(
              use.getOperandNumber(), TDDialect::kLayout))
        visit(use, layout);
  }

  void describeArguments() {
    DenseSet<Operation *> called;
    module.walk([&](Operation *op) { called.insert(getCallee(op)); });
    module.walk([&](FunctionOpInterface function) {
      SignatureAttrs attrs(function);
      for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
        bool hasLayout =
            function.getArgAttr(index, TDDialect::kLayout) != nullptr;
        // An argument that is described already has been through this pass.
        bool isPassed = called.contains(function) && !function.isExternal() &&
                        !function.getArgAttr(index, kBufferLayout);
        if (isMovable(type) && (hasLayout || isPassed)) {
          describeArgument(function, index, attrs.arguments[index]);
          described.insert(function);
        }
      }
    });
  }

  LogicalResult lowerOps(ArrayRef<SmallVector<Operation *>> groups,
                         bool checksUpstream) {
    SmallVector<Operation *> ops;
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op != module)
        ops.push_back(op);
    });
    OpLowering lowering(module.getLoc());
    lowering.analyze(ops, groups);
    for (Operation *op : ops) {
      // For stock tools, upstream's ops stay as upstream defines them.
      bool isValid = lowering.handles(op)
                         ? succeeded(lowering.lower(op))
                         : !checksUpstream || succeeded(lowering.check(op));
      forEachRequirement(op, [&](OpOperand &use, LayoutAttr layout) {
        isValid = isValid && succeeded(lowering.conform(use, layout));
      });
      if (!isValid)
        return failure();
    }
    lowering.finish();
    return success();
  }

  void removeAttributes() {
    module.walk([&](FunctionOpInterface function) {
      SignatureAttrs attrs(function);
      for (NamedAttrList &argument : attrs.arguments)
        argument.erase(TDDialect::kLayout);
      for (NamedAttrList &result : attrs.results) {
        for (StringRef name :
             {TDDialect::kLayout, TDDialect::kAliases, TDDialect::kMayAlias})
          result.erase(name);
        if (Attribute argument = result.erase(TDDialect::kUpdates))
          result.set(abi::kUpdates, argument);
      }
    });
  }

  ModuleOp module;
  SymbolTableCollection symbols;
  DenseSet<Operation *> described;
};

struct ConvertTDToLinalg
    : td::impl::ConvertTDToLinalgPassBase<ConvertTDToLinalg> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    memref::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
    tensor::registerRuntimeVerifiableOpInterfaceExternalModels(registry);
  }

  void runOnOperation() override {
    if (failed(
            ModuleLowering(getOperation()).run({reportValues, keepsKernelOps})))
      signalPassFailure();
  }
};
} // namespace

LogicalResult td::convertTDToLinalg(ModuleOp module) {
  return ModuleLowering(module).run({});
}
