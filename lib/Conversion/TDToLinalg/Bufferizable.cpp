//===- Bufferizable.cpp - td ops in one-shot bufferization ----------------===//
//
// An op is lowered on its own, for operands of any strides. So upstream's pass
// gets the same views and the same checks as ours.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Dialect/Registration/ExternalModels.h"
#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Dialect/Analysis/Uses.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Kernel/KernelOps.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::td;
using bufferization::AnalysisState;

/// A function that holds only a copy of `op`.
static func::FuncOp isolateOp(Operation *op, ModuleOp module) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), module.getBody());
  auto function = func::FuncOp::create(
      b, "op", b.getFunctionType(op->getOperandTypes(), op->getResultTypes()));
  b.setInsertionPointToStart(function.addEntryBlock());
  for (BlockArgument argument : function.getArguments())
    if (auto type = dyn_cast<RankedTensorType>(argument.getType()))
      function.setArgAttr(
          argument.getArgNumber(), TDDialect::kLayout,
          LayoutAttr::get(
              b.getContext(), /*isOrder=*/false,
              SmallVector<int64_t>(type.getRank(), ShapedType::kDynamic)));
  Operation *copy = b.clone(*op);
  copy->setOperands(function.getArguments());
  func::ReturnOp::create(b, copy->getResults());
  return function;
}

static LogicalResult lowerInPlace(Operation *op, RewriterBase &rewriter) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(op->getLoc());
  func::FuncOp function = isolateOp(op, *module);
  if (failed(convertTDToLinalg(*module)))
    return failure();
  IRMapping values;
  values.map(function.getArguments(), op->getOperands());
  for (Operation &lowered : function.front().without_terminator())
    rewriter.clone(lowered, values);
  rewriter.replaceOp(
      op,
      llvm::map_to_vector(function.front().getTerminator()->getOperands(),
                          [&](Value result) { return values.lookup(result); }));
  return success();
}

static bool isAlwaysView(Operation *op) {
  auto reshape = dyn_cast<ReshapeOp>(op);
  return reshape ? reshape.getAliasing() == Aliasing::View : isa<ViewOp>(op);
}

namespace {
template <typename OpT>
struct BufferizableModel
    : bufferization::BufferizableOpInterface::ExternalModel<
          BufferizableModel<OpT>, OpT> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &,
                              const AnalysisState &) const {
    return !isAlwaysView(op) && !isa<MetadataOp>(op);
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }
  bool bufferizesToAllocation(Operation *op, Value) const {
    return !mayBeView(op);
  }
  /// Elements that a view repeats share their memory.
  bool isWritable(Operation *op, Value, const AnalysisState &) const {
    return !isa<ViewOp>(op) ||
           getAccess(op->getOpOperand(0)) != Access::Repeated;
  }
  bufferization::AliasingValueList
  getAliasingValues(Operation *op, OpOperand &, const AnalysisState &) const {
    if (!mayBeView(op))
      return {};
    return {{op->getResult(0), bufferization::BufferRelation::Unknown,
             isAlwaysView(op)}};
  }
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const bufferization::BufferizationOptions &,
                          bufferization::BufferizationState &) const {
    return lowerInPlace(op, rewriter);
  }
};
} // namespace

void td::registerBufferizableOpInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TDDialect *) {
    attachToOps<BufferizableModel>(*context);
    // A pass that runs on several threads could not load them.
    context->loadDialect<
        bufferization::BufferizationDialect, cf::ControlFlowDialect,
        complex::ComplexDialect, func::FuncDialect, linalg::LinalgDialect,
        memref::MemRefDialect, scf::SCFDialect, tdk::TDKDialect>();
  });
}
