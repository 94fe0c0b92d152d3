//===- FusionModels.cpp - How the ops of the tensor dialect fuse ----------===//

#include "TensorDialect/Dialect/IR/TDOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::td;

namespace {
template <typename OpT>
struct MapModel : FusibleOp::ExternalModel<MapModel<OpT>, OpT> {};

struct ConcatModel : FusibleOp::ExternalModel<ConcatModel, tensor::ConcatOp> {
  /// Each part is a branch.
  FusionKind getFusionKind(Operation *op) const {
    // A longer sum of unknown sizes does not tell where a kernel can be cut.
    constexpr unsigned kMaxParts = 32, kMaxDynamicParts = 16;
    auto concat = cast<tensor::ConcatOp>(op);
    bool isDynamic = concat.getType().isDynamicDim(concat.getDim());
    return op->getNumOperands() > (isDynamic ? kMaxDynamicParts : kMaxParts)
               ? FusionKind::StoredMap
               : FusionKind::Map;
  }
  bool hasParts(Operation *) const { return true; }
};

struct PadModel : FusibleOp::ExternalModel<PadModel, tensor::PadOp> {
  bool hasParts(Operation *) const { return true; }
};

struct InsertSliceModel
    : FusibleOp::ExternalModel<InsertSliceModel, tensor::InsertSliceOp> {
  bool hasParts(Operation *) const { return true; }
  StringRef findObstacle(Operation *op) const {
    return cast<tensor::InsertSliceOp>(op).hasUnitStride()
               ? ""
               : "its strides are not 1";
  }
};
} // namespace

void TDDialect::attachFusionModels() {
  MLIRContext &context = *getContext();
  tensor::CastOp::attachInterface<MapModel<tensor::CastOp>>(context);
  tensor::ConcatOp::attachInterface<ConcatModel>(context);
  tensor::GenerateOp::attachInterface<MapModel<tensor::GenerateOp>>(context);
  tensor::InsertSliceOp::attachInterface<InsertSliceModel>(context);
  tensor::PadOp::attachInterface<PadModel>(context);
  tensor::SplatOp::attachInterface<MapModel<tensor::SplatOp>>(context);
}
