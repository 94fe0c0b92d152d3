//===- Leftovers.cpp - The ops that nothing lowers ------------------------===//

#include "Conversion/Bufferize/Leftovers.h"

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

static StringRef findRemedy(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  if (dialect == "tm_tensor")
    return "--convert-to-td takes a scan that adds or multiplies; a scatter of "
           "whole slices that stores, adds, multiplies, or keeps a minimum or "
           "a "
           "maximum; and a sort by one comparison. Lower any other op to "
           "linalg "
           "with torch-mlir first";
  if (dialect == "stablehlo")
    return "--stablehlo-legalize-to-linalg must have run. Of what that leaves, "
           "--convert-to-td takes while, case, a sort by one key, and a "
           "scatter of static sizes that stores, adds, subtracts, multiplies, "
           "or keeps a minimum or a maximum. Write the function without any "
           "other";
  if (dialect == "tosa")
    return "run --td-from-tosa first";
  if (isa<linalg::PackOp, linalg::UnPackOp, tensor::GatherOp,
          tensor::ScatterOp>(op))
    return "run --convert-to-td first, as the tools do when they optimize";
  return "lower it to the dialects linalg, tensor, arith, math and scf first";
}

LogicalResult td::verifyNoLeftovers(ModuleOp module) {
  auto verify = [](Operation *op) -> WalkResult {
    auto isTensor = llvm::IsaPred<TensorType>;
    if ((llvm::none_of(op->getOperandTypes(), isTensor) &&
         llvm::none_of(op->getResultTypes(), isTensor)) ||
        op->hasTrait<OpTrait::IsTerminator>() ||
        (isa<bufferization::BufferizableOpInterface>(op) &&
         !isa<linalg::PackOp, linalg::UnPackOp>(op)) ||
        isOpTriviallyDead(op))
      return success();
    return op->emitOpError("cannot be lowered: ") << findRemedy(op);
  };
  return failure(module.walk<WalkOrder::PreOrder>(verify).wasInterrupted());
}
