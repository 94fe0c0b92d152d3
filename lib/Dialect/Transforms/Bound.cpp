//===- Bound.cpp - Bounded mode: capacities, and padded results -----------===//

#include "Dialect/IR/SignatureAttrs.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"
#include "TensorDialect/Dialect/Transforms/Counts.h"
#include "TensorDialect/Dialect/Transforms/Fuser.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "TensorDialect/Symbolic/Bounds.h"
#include "TensorDialect/Symbolic/ExprEmitter.h"
#include "TensorDialect/Symbolic/LeafSearch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::td {
#define GEN_PASS_DEF_BOUNDPASS
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

static bool isInKernel(Operation *op) {
  return op->getParentOfType<linalg::LinalgOp>() ||
         op->getParentOfType<tensor::GenerateOp>();
}

namespace {
class FunctionBounder {
public:
  FunctionBounder(func::FuncOp function, int64_t capacity)
      : function(function), capacity(capacity),
        b(function.getLoc(), function.getContext()) {}

  LogicalResult run() {
    SmallVector<Operation *> ops;
    function.walk<WalkOrder::PreOrder>(
        [&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops) {
      b.setLoc(op->getLoc());
      b.setInsertionPoint(op);
      if (failed(visit(op)))
        return failure();
    }
    return success();
  }

private:
  /// Whether `value` is a number that follows from a count.
  bool isOnDevice(Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || isa<ShapedType>(value.getType()))
      return false;
    if (auto known = onDevice.find(value); known != onDevice.end())
      return known->second;
    bool follows = isa<CountingOp>(op) ||
                   llvm::any_of(op->getOperands(), [&](Value operand) {
                     return isOnDevice(operand);
                   });
    return onDevice[value] = follows;
  }
  bool isOnDevice(ArrayRef<Expr> exprs) { return deviceLeaves.findsIn(exprs); }

  FailureOr<Value> getBound(Value size) {
    BoundEmitter bounds(
        b, [&](Value value) { return isOnDevice(value); },
        [](Value value) -> Value {
          auto count = value.getDefiningOp<CountingOp>();
          return count ? count.getCapacity() : Value();
        });
    if (Value bound = bounds.getUpperBound(size))
      return bound;
    return emitError(b.getLoc(),
                     "bounded mode cannot tell how large a size here "
                     "can be, from the arithmetic that gives it");
  }

  LogicalResult visit(Operation *op) {
    if (isa<tensor::ExtractOp>(op) && !isInKernel(op))
      return op->emitOpError("makes the host wait, which bounded mode forbids; "
                             "keep the element in a tensor");
    if (auto exit = dyn_cast<func::ReturnOp>(op))
      return padResults(exit);
    if (auto count = dyn_cast<CountOp>(op); count && failed(limit(count)))
      return failure();
    if (auto total = dyn_cast<TotalOp>(op); total && failed(limit(total)))
      return failure();
    if (mayBeView(op))
      decideView(op);
    // In program order, so that no query has to look far back.
    for (Value result : op->getResults())
      if (isSupportedTensor(result.getType()))
        analysis.getInfo(result);
      else
        isOnDevice(result);
    return success();
  }

  LogicalResult limit(CountOp op) {
    Expr most = productOf(analysis.getSizes(op.getSource()));
    if (op.getCapacity())
      most = minimum(most, analysis.importIndex(op.getCapacity()));
    else if (capacity >= 0)
      most = minimum(most, Expr(capacity));
    FailureOr<Value> bound = getBound(exprs.emit(most));
    if (succeeded(bound))
      op.getCapacityMutable().assign(*bound);
    return bound;
  }

  /// Nothing in its operand's type bounds a total.
  LogicalResult limit(TotalOp op) {
    Expr least = op.getAtLeast() ? analysis.importIndex(op.getAtLeast()) : 0;
    if (!op.getCapacity() && capacity < 0 && least == 0)
      return emitError(op.getLoc(),
                       "bounded mode needs a capacity here, since no size "
                       "limits a sum of counts or a number of bins");
    FailureOr<Value> bound =
        getBound(op.getCapacity() ? op.getCapacity()
                                  : exprs.emit(maximum(least, Expr(capacity))));
    if (succeeded(bound))
      op.getCapacityMutable().assign(*bound);
    return bound;
  }

  /// The host cannot choose between a view and a copy of sizes that it lacks.
  void decideView(Operation *op) {
    Placement placement = analysis.getPlacement(op);
    if (placement.shares.isConstant() ||
        !(isOnDevice(placement.shares) || isOnDevice(placement.view.sizes) ||
          isOnDevice(placement.view.strides) ||
          isOnDevice(placement.view.offset)))
      return;
    if (auto reshape = dyn_cast<ReshapeOp>(op))
      reshape.setAliasing(Aliasing::Copy);
    else
      op->setOperand(0, CloneOp::create(b, op->getOperand(0)));
  }

  /// Adds the sizes that the host lacks to `trueSizes`.
  LogicalResult pad(OpOperand &result, NamedAttrList &attributes) {
    Value tensor = result.get();
    Exprs sizes = analysis.getSizes(tensor);
    SmallVector<int64_t> places;
    SmallVector<OpFoldResult> own;
    SmallVector<Value> bounds;
    auto type = cast<RankedTensorType>(tensor.getType());
    for (auto [size, declared] : llvm::zip_equal(sizes, type.getShape())) {
      places.push_back(-1);
      if (ShapedType::isStatic(declared)) {
        own.push_back(b.getIndexAttr(declared));
        continue;
      }
      Value number = exprs.emit(size);
      FailureOr<Value> bound = getBound(number);
      if (failed(bound))
        return failure();
      own.push_back(number);
      bounds.push_back(*bound);
      if (isOnDevice(number)) {
        auto [known, isNew] =
            placeOfSize.try_emplace(number, std::ssize(trueSizes));
        if (isNew)
          trueSizes.push_back(number);
        places.back() = known->second;
      }
    }
    SmallVector<OpFoldResult> zeros(own.size(), b.getIndexAttr(0));
    SmallVector<OpFoldResult> ones(own.size(), b.getIndexAttr(1));
    // No op can insert into a tensor that is certainly empty.
    Value padded = tensor::EmptyOp::create(b, type, bounds);
    if (llvm::is_contained(sizes, Expr(0))) {
      result.set(padded);
    } else {
      auto insert =
          tensor::InsertSliceOp::create(b, tensor, padded, zeros, own, ones);
      insert->setAttr(abi::kFits, b.getUnitAttr());
      result.set(insert);
    }
    attributes.set(abi::kTrueSizes, b.getDenseI64ArrayAttr(places));
    return success();
  }

  Value collectTrueSizes() {
    auto type = RankedTensorType::get({std::ssize(trueSizes)}, b.getI64Type());
    return tensor::GenerateOp::create(
        b, type, ValueRange(), [&](OpBuilder &, Location, ValueRange place) {
          Value size = trueSizes.front();
          for (int64_t other : llvm::seq<int64_t>(1, std::ssize(trueSizes))) {
            Value isHere =
                arith::CmpIOp::create(b, arith::CmpIPredicate::eq, place[0],
                                      arith::ConstantIndexOp::create(b, other));
            size = arith::SelectOp::create(b, isHere, trueSizes[other], size);
          }
          tensor::YieldOp::create(
              b, arith::IndexCastOp::create(b, b.getI64Type(), size));
        });
  }

  LogicalResult padEachResult(func::ReturnOp exit) {
    SignatureAttrs attrs(function);
    for (OpOperand &result : exit->getOpOperands()) {
      unsigned index = result.getOperandNumber();
      if (isOnDevice(result.get()))
        return exit.emitOpError() << "result " << index
                                  << " is a number that follows from a count, "
                                  << "which bounded mode keeps on the device; "
                                     "return it in a tensor";
      if (!isSupportedTensor(result.get().getType()))
        continue;
      SymbolicLayout layout = analysis.getInfo(result.get()).layout;

      if (isOnDevice(layout.sizes)) {
        if (failed(pad(result, attrs.results[index])))
          return failure();
      } else if (isOnDevice(layout.strides) || isOnDevice(layout.offset)) {
        result.set(CloneOp::create(b, result.get()));
      } else {
        continue;
      }
      attrs.results[index].erase(TDDialect::kAliases);
      attrs.results[index].erase(TDDialect::kMayAlias);
    }
    return success();
  }

  LogicalResult padResults(func::ReturnOp exit) {
    if (failed(padEachResult(exit)))
      return failure();
    if (trueSizes.empty())
      return success();
    if (!function.getBody().hasOneBlock() ||
        !function.symbolKnownUseEmpty(function->getParentOp()))
      return function.emitOpError(
          "has results whose sizes depend on a count; for bounded mode it must "
          "have one block and no callers, so inline it");
    Value sizes = collectTrueSizes();
    exit.getOperandsMutable().append(sizes);
    return function.insertResult(function.getNumResults(), sizes.getType(), {});
  }

  func::FuncOp function;
  int64_t capacity;
  LayoutAnalysis analysis;
  ImplicitLocOpBuilder b;
  ExprEmitter exprs{b};
  DenseMap<Value, bool> onDevice;
  LeafSearch deviceLeaves{
      [this](const Atom &leaf) { return isOnDevice(leaf.value); }};
  SmallVector<Value> trueSizes;
  DenseMap<Value, int64_t> placeOfSize;
};

struct Bound : td::impl::BoundPassBase<Bound> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (capacity < -1) {
      emitError(module.getLoc())
          << "the capacity " << capacity.getValue() << " is negative";
      return signalPassFailure();
    }
    inlineFusions(module);
    decomposeComposites(module);
    separateCounts(module, /*shares=*/true);
    bypassSizeQueries(module);
    auto bound = [&](func::FuncOp function) {
      return WalkResult(FunctionBounder(function, capacity).run());
    };
    if (module.walk(bound).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
