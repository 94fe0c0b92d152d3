//===- LayoutAnalysis.cpp - Sizes, strides and storage of values ----------===//

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::td;

LayoutAttr td::getArgumentLayout(FunctionOpInterface function, unsigned index) {
  if (auto layout =
          function.getArgAttrOfType<LayoutAttr>(index, TDDialect::kLayout))
    return layout;
  auto type = cast<RankedTensorType>(function.getArgumentTypes()[index]);
  auto lowered = function.getArgAttrOfType<MemRefLayoutAttrInterface>(
      index, bufferization::BufferizationDialect::kBufferLayoutAttrName);
  if (!lowered || lowered.isIdentity())
    return LayoutAttr::getRowMajor(function.getContext(), type.getRank());
  auto strided = dyn_cast<StridedLayoutAttr>(lowered);
  SmallVector<int64_t> strides(type.getRank(), ShapedType::kDynamic);
  if (strided && strided.getStrides().size() == strides.size())
    llvm::copy(strided.getStrides(), strides.begin());
  return LayoutAttr::get(function.getContext(), /*isOrder=*/false, strides);
}

bool td::isTransparent(Operation *op) {
  if (auto cast = dyn_cast<tensor::CastOp>(op))
    return isSupportedTensor(cast.getSource().getType()) &&
           isSupportedTensor(cast.getType());
  return isa<MoveOp>(op);
}

/// The op that derives `tensor` from its first operand, or null.
static Operation *getTransparentProducer(Value tensor) {
  auto result = dyn_cast<OpResult>(tensor);
  if (result && result.getResultNumber() == 0 &&
      isTransparent(result.getOwner()))
    return result.getOwner();
  return nullptr;
}

/// The tensor that the sizes of `tensor` follow from, or null.
static Value getSizeSource(Value tensor) {
  if (Operation *op = getTransparentProducer(tensor))
    return op->getOperand(0);
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<FusionOp>(op))
    return FusionOp::getYielded(cast<OpResult>(tensor));
  if (!op || !computesFreshTensors(op))
    return {};
  if (isa<CountOp, CumprodOp, CumsumOp, MaskedScatterOp, ScatterOp>(op))
    return op->getOperand(0);
  if (auto search = dyn_cast<SearchsortedOp>(op))
    return search.getValues();
  if (auto writer = dyn_cast<DestinationStyleOpInterface>(op))
    return writer.getTiedOpOperand(cast<OpResult>(tensor))->get();
  if (OpTrait::hasElementwiseMappableTraits(op))
    for (Value operand : op->getOperands())
      if (isa<RankedTensorType>(operand.getType()))
        return operand;
  return {};
}

Expr LayoutAnalysis::importIndex(OpFoldResult index) {
  return context.import(index, [&](Value shaped, unsigned dim) {
    return isa<TensorType>(shaped.getType()) ? getSizes(shaped)[dim]
                                             : context.getSize(shaped, dim);
  });
}

Exprs LayoutAnalysis::importIndices(ArrayRef<OpFoldResult> indices) {
  Exprs exprs;
  for (OpFoldResult index : indices)
    exprs.push_back(importIndex(index));
  return exprs;
}

OpShape LayoutAnalysis::getShape(Operation *op) {
  Exprs source = getSizes(op->getOperand(0));
  if (auto move = dyn_cast<MoveOp>(op))
    return OpShape::get(move, context, source,
                        [&](Value index) { return importIndex(index); });
  OpShape shape{source, {}, source, {}};
  shape.checks.requireShape(shape.sizes,
                            cast<tensor::CastOp>(op).getType().getShape());
  return shape;
}

Exprs LayoutAnalysis::deriveSizes(IndexingOp op, Checks &checks) {
  SmallVector<Exprs, 3> operands;
  for (Value operand : op->getOperands())
    if (operand.getType().isIndex())
      operands.push_back({importIndex(operand)});
    else if (isa<ShapedType>(operand.getType()))
      operands.push_back(getSizes(operand));
  return op.deriveSizes(operands, context, checks);
}

IndexedShape LayoutAnalysis::getIndexedShape(Operation *op) {
  auto get = [&](auto indexing) {
    SmallVector<Exprs, 2> indices;
    for (Value index : indexing.getIndices())
      indices.push_back(getSizes(index));
    Checks ignored;
    return IndexedShape::get(getSizes(op->getOperand(0)), indices,
                             indexing.getDims(), ignored);
  };
  return isa<GatherOp>(op) ? get(cast<GatherOp>(op)) : get(cast<ScatterOp>(op));
}

bool td::isCount(const Atom &leaf) {
  return leaf.kind == AtomKind::Scalar &&
         leaf.value.getDefiningOp<CountingOp>();
}

bool td::dependsOnCount(Expr expr) { return hasLeaf(expr, isCount); }

void LayoutAnalysis::visit(Operation *op) {
  for (Value result : op->getResults())
    if (isSupportedTensor(result.getType()))
      getSizes(result);
}

void LayoutAnalysis::assumeCopies(ArrayRef<Value> tensors) {
  infos.clear();
  for (Value tensor : tensors)
    infos[tensor] = {SymbolicLayout::rowMajor(getSizes(tensor)), tensor,
                     RootKind::Fresh};
}

/// For a tensor whose sizes follow from no single other one.
Exprs LayoutAnalysis::getOwnSizes(Value tensor) {
  Exprs own = context.getSizes(tensor), derived = own;
  Operation *op = tensor.getDefiningOp();
  // Each step here is a recursion, and may branch.
  if (!op || depth == (horizon == kUnbounded ? kMaxDepth : 1))
    return own;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (auto indexing = dyn_cast<IndexingOp>(op)) {
    Checks ignored;
    derived = deriveSizes(indexing, ignored);
  } else if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
    for (auto [size, given] : llvm::zip_equal(derived, empty.getMixedSizes()))
      size = importIndex(given);
  } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    derived = getSizes(concat.getInputs().front());
    Expr &sum = derived[concat.getDim()];
    for (Value input : concat.getInputs().drop_front())
      sum = sum + getSizes(input)[concat.getDim()];
  } else if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    derived = getSizes(pad.getSource());
    for (auto [size, low, high] :
         llvm::zip_equal(derived, pad.getMixedLowPad(), pad.getMixedHighPad()))
      size = size + importIndex(low) + importIndex(high);
  } else if (isa<tensor::SplatOp, tensor::GenerateOp>(op)) {
    auto given = op->operand_begin() + (isa<tensor::SplatOp>(op) ? 1 : 0);
    for (Expr &size : derived)
      if (!size.isConstant())
        size = importIndex(*given++);
  }
  for (auto [size, better] : llvm::zip_equal(own, derived))
    if (!size.isConstant() && !isProved(isLess(better, 0)))
      size = better;
  return own;
}

Exprs LayoutAnalysis::getSizes(Value tensor) {
  // Chains can be long, so walk back with a list and not by recursion.
  SmallVector<Value> chain;
  for (Value value = tensor; !sizes.contains(value);) {
    Value source = horizon > chain.size() ? getSizeSource(value) : Value();
    if (!source) {
      Exprs own = getOwnSizes(value);
      sizes.try_emplace(value, std::move(own));
      break;
    }
    chain.push_back(value);
    value = source;
  }
  for (Value value : llvm::reverse(chain)) {
    Operation *op = getTransparentProducer(value);
    Exprs derived = op ? getShape(op).sizes : getSizes(getSizeSource(value));
    // An op that is certain to fail has no sizes but those of its type.
    if (llvm::any_of(derived,
                     [](Expr size) { return isProved(isLess(size, 0)); }))
      derived = context.getSizes(value);
    for (auto [size, declared] :
         llvm::zip(derived, cast<ShapedType>(value.getType()).getShape()))
      if (ShapedType::isStatic(declared))
        size = declared;
    sizes.try_emplace(value, std::move(derived));
  }
  return sizes[tensor];
}

Placement LayoutAnalysis::getPlacement(Operation *op) {
  return Placement::get(op, getShape(op), getInfo(op->getOperand(0)).layout);
}

TensorInfo LayoutAnalysis::getRootInfo(Value tensor) {
  if (tensor.getDefiningOp<FusionOp>() && depth < kMaxDepth) {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    return getInfo(FusionOp::getYielded(cast<OpResult>(tensor)));
  }
  TensorInfo info{SymbolicLayout::rowMajor(getSizes(tensor)), tensor};
  auto unknownStride = [&](unsigned dim) {
    return context.getLeaf(AtomKind::Stride, tensor, dim);
  };
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    Block *block = argument.getOwner();
    auto function = dyn_cast<FunctionOpInterface>(block->getParentOp());
    if (function && block->isEntryBlock()) {
      info.rootKind = RootKind::Argument;
      info.layout.strides = getArgumentLayout(function, argument.getArgNumber())
                                .getStrides(info.layout.sizes, unknownStride);
      info.layout.offset = context.getLeaf(AtomKind::Offset, tensor);
      return info;
    }
  } else if (Operation *op = tensor.getDefiningOp();
             matchPattern(op, m_Constant())) {
    info.rootKind = RootKind::Constant;
    return info;
  } else if (computesFreshTensors(op) ||
             (isa<MoveOp>(op) && !getTransparentProducer(tensor))) {
    info.rootKind = RootKind::Fresh;
    return info;
  }
  for (auto [dim, stride] : llvm::enumerate(info.layout.strides))
    stride = unknownStride(dim);
  info.layout.offset = context.getLeaf(AtomKind::Offset, tensor);
  return info;
}

TensorInfo LayoutAnalysis::getInfo(Value tensor) {
  SmallVector<Operation *> chain;
  for (Value value = tensor; !infos.contains(value);) {
    Operation *op =
        horizon > chain.size() ? getTransparentProducer(value) : nullptr;
    if (!op) {
      TensorInfo root = getRootInfo(value);
      infos.try_emplace(value, std::move(root));
      break;
    }
    chain.push_back(op);
    // Nothing before a certain copy matters.
    if (!mayBeView(op))
      break;
    value = op->getOperand(0);
  }
  for (Operation *op : llvm::reverse(chain)) {
    Value result = op->getResult(0);
    TensorInfo info = infos.lookup(op->getOperand(0));
    OpShape shape = getShape(op);
    shape.sizes = getSizes(result);
    Placement placement = Placement::get(op, shape, info.layout);
    if (isRefuted(placement.shares))
      info = {{}, result, RootKind::Fresh};
    else if (!isProved(placement.shares))
      info.isCertain = false;
    info.layout = placement.getLayout();
    infos.try_emplace(result, std::move(info));
  }
  return infos[tensor];
}
