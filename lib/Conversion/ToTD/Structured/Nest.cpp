//===- Nest.cpp - A linalg op as a function of its loops ------------------===//

#include "Conversion/ToTD/Structured/Nest.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::td;

/// The analyses recurse along a region's ops.
static constexpr int kMaxRegionOps = 2048;
/// So many ops that compute an input from coordinates are looked through.
static constexpr int kMaxInlinedProducerOps = 96;
/// With this, no bound of an index overflows.
static constexpr int64_t kMaxExtent = int64_t{1} << 36;

Nest::Nest(Raiser &host)
    : host(host), builder(host.getLoc(), host.getContext()) {
  builder.setInsertionPointToEnd(&body);
}

bool Nest::contains(Value value) {
  Block *block = value.getParentBlock();
  Operation *parent = block->getParentOp();
  return block == &body || (parent && body.findAncestorOpInBlock(*parent));
}

SmallVector<Value> Nest::getInputs(Operation *op) {
  SmallVector<Value> inputs;
  op->walk([&](Operation *nested) {
    for (Value operand : nested->getOperands())
      if (Operation *parent = operand.getParentBlock()->getParentOp();
          !parent || !op->isAncestor(parent))
        inputs.push_back(operand);
  });
  return inputs;
}

bool Nest::dependsOn(Value value, function_ref<bool(Value)> test) {
  llvm::SetVector<Value> values;
  values.insert(value);
  for (size_t next = 0; next < values.size(); ++next) {
    Value current = values[next];
    if (test(current))
      return true;
    if (contains(current) && current.getDefiningOp())
      values.insert_range(getInputs(current.getDefiningOp()));
  }
  return false;
}

tensor::ExtractOp Nest::asRead(Value value) {
  auto read = value.getDefiningOp<tensor::ExtractOp>();
  return read && contains(value) && !contains(read.getTensor()) &&
                 isMovable(read.getTensor().getType())
             ? read
             : nullptr;
}

Value Nest::readOperand(Value tensor, ValueRange indices) {
  auto read = tensor::ExtractOp::create(builder, tensor, indices);
  operandReads.insert(read);
  return read;
}

bool Nest::isKnownInRange(tensor::ExtractOp read, size_t dim) const {
  return operandReads.contains(read) &&
         isa<BlockArgument>(read.getIndices()[dim]);
}

void Nest::requireSizes() {
  host.require(sizesAgree, "the operands of a linalg op must have equal sizes "
                           "along each of its loops");
}

Value Nest::expand(AffineExpr index, ValueRange dims, ValueRange symbols) {
  if (auto dim = dyn_cast<AffineDimExpr>(index))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(index))
    return symbols[symbol.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return host.emit(constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(index);
  Value x = expand(binary.getLHS(), dims, symbols);
  Value y = expand(binary.getRHS(), dims, symbols);
  if (index.getKind() == AffineExprKind::Add)
    return arith::AddIOp::create(builder, x, y);
  if (index.getKind() == AffineExprKind::Mul)
    return arith::MulIOp::create(builder, x, y);
  if (index.getKind() == AffineExprKind::CeilDiv)
    return arith::CeilDivSIOp::create(builder, x, y);
  Value quotient = arith::FloorDivSIOp::create(builder, x, y);
  if (index.getKind() == AffineExprKind::FloorDiv)
    return quotient;
  return arith::SubIOp::create(builder, x,
                               arith::MulIOp::create(builder, quotient, y));
}

SmallVector<Value> Nest::expand(AffineMap map, ValueRange dims) {
  return llvm::map_to_vector(
      map.getResults(), [&](AffineExpr index) { return expand(index, dims); });
}

SmallVector<Value> Nest::copyBlock(Block &block, ValueRange arguments,
                                   ValueRange coordinates, IRMapping &mapping) {
  mapping.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    copyOp(&op, coordinates, mapping);
  return llvm::map_to_vector(
      block.getTerminator()->getOperands(),
      [&](Value yielded) { return mapping.lookupOrDefault(yielded); });
}

void Nest::copyOp(Operation *op, ValueRange coordinates, IRMapping &mapping) {
  SmallVector<Value> operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) {
        return mapping.lookupOrDefault(operand);
      });
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return mapping.map(index.getResult(), coordinates[index.getDim()]);
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return mapping.map(
        apply.getResult(),
        expand(apply.getMap().getResult(0), operands,
               ValueRange(operands).drop_front(apply.getMap().getNumDims())));
  // JAX wraps each number of a reduction's region in a tensor.
  if (isa<tensor::ExtractOp>(op) && operands.size() == 1)
    if (Value element = host.findSplat(operands.front()))
      return mapping.map(op->getResult(0), element);

  bool isUniform =
      op->hasTrait<OpTrait::ConstantLike>() ||
      (op->getNumResults() == 1 && op->getResult(0).getType().isIntOrIndex() &&
       op->getNumRegions() == 0 && isPure(op) && !isa<tensor::ExtractOp>(op) &&
       llvm::none_of(operands, [&](Value value) { return contains(value); }));
  Operation *copy =
      (isUniform ? host : builder).cloneWithoutRegions(*op, mapping);
  if (auto check = dyn_cast<cf::AssertOp>(copy))
    asserts.push_back(check);
  OpBuilder::InsertionGuard guard(builder);
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), copy->getRegions())) {
    for (Block &block : from) {
      Block *made = builder.createBlock(
          &to, {}, block.getArgumentTypes(),
          SmallVector(block.getNumArguments(), op->getLoc()));
      copyBlock(block, made->getArguments(), coordinates, mapping);
      builder.clone(*block.getTerminator(), mapping);
    }
  }
}

/// The sizes of the loops of `op`, and whether its operands agree on them.
static std::pair<Exprs, Expr> findExtents(Raiser &b, linalg::LinalgOp op) {
  SmallVector<std::optional<Expr>> found(op.getNumLoops());
  Expr agree = 1;
  for (OpOperand &use : llvm::reverse(op->getOpOperands())) {
    if (!isa<TensorType>(use.get().getType()))
      continue;
    for (auto [index, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&use).getResults(),
                         b.getSizes(use.get()))) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop)
        continue;
      std::optional<Expr> &extent = found[loop.getPosition()];
      agree = both(agree, isEqual(extent.value_or(size), size));
      if (!extent || size.isConstant())
        extent = size;
    }
  }
  Exprs extents;
  for (std::optional<Expr> extent : found)
    extents.push_back(extent.value_or(0));
  return {extents, agree};
}

Value Nest::computeGeneric(linalg::LinalgOp op, ValueRange indices,
                           int &budget) {
  if (op.getNumDpsInits() != 1 ||
      !op.getIndexingMapsArray().back().isIdentity() ||
      op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)))
    return {};
  for (Operation &nested : *op.getBlock())
    if (--budget < 0 || nested.getNumRegions() != 0 ||
        !isMemoryEffectFree(&nested) || isa<tensor::ExtractOp>(nested))
      return {};
  if (!isProved(findExtents(host, op).second))
    return {};
  SmallVector<Value> arguments;
  for (OpOperand *use : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(use);
    if (!isPlainMap(map) || !arguments.emplace_back(compute(
                                use->get(), expand(map, indices), budget)))
      return {};
  }
  arguments.push_back(op.getRegionOutputArgs().front());
  IRMapping mapping;
  return copyBlock(*op.getBlock(), arguments, indices, mapping).front();
}

Value Nest::compute(Value tensor, ValueRange indices, int &budget) {
  if (!isa<TensorType>(tensor.getType()))
    return tensor;
  if (Value element = host.findSplat(tensor))
    return element;
  Operation *op = tensor.getDefiningOp();
  if (!op || --budget < 0 || !isMovable(tensor.getType()))
    return {};
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return computeGeneric(generic, indices, budget);
  if (!isTransparent(op))
    return {};
  Exprs from = host.getSizes(op->getOperand(0)), to = host.getSizes(tensor);
  SmallVector<Value> inner(from.size(), host.emit(0));
  if (auto permute = dyn_cast<PermuteOp>(op)) {
    for (auto [dim, index] : llvm::zip_equal(permute.getPermutation(), indices))
      inner[dim] = index;
  } else if (isa<CloneOp, ContiguousOp, ExpandOp, ReshapeOp, tensor::CastOp>(
                 op)) {
    // From the last dimension on. A reshape may only add and drop ones.
    bool isReshape = isa<ReshapeOp>(op);
    size_t next = to.size();
    for (size_t dim = from.size(); dim-- > 0;) {
      if (from[dim] == 1) {
        next -= isReshape ? 0 : 1;
        continue;
      }
      while (isReshape && next != 0 && to[next - 1] == 1)
        --next;
      if (next == 0 || to[--next] != from[dim])
        return {};
      inner[dim] = indices[next];
    }
  } else {
    return {};
  }
  return compute(op->getOperand(0), inner, budget);
}

LogicalResult Nest::addLinalgOp(linalg::LinalgOp op) {
  auto isKnown = [](Type type) {
    return isMovable(type) || getElementBytes(type) != 0;
  };
  if (!op.hasPureTensorSemantics() ||
      !llvm::all_of(op->getOperandTypes(), isKnown) ||
      op.getBlock()->getNumArguments() != op->getNumOperands())
    return failure();
  std::tie(extents, sizesAgree) = findExtents(host, op);
  SmallVector<Value> coordinates, arguments;
  for (size_t loop = 0; loop < extents.size(); ++loop)
    coordinates.push_back(body.addArgument(host.getIndexType(), op.getLoc()));
  for (OpOperand *use : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(use);
    SmallVector<Value> indices = expand(map, coordinates);
    int budget = kMaxInlinedProducerOps;
    // Other maps can leave the operand, which is an error.
    Value element =
        isPlainMap(map) ? compute(use->get(), indices, budget) : Value();
    arguments.push_back(element ? element : readOperand(use->get(), indices));
  }
  for (OpOperand &use : op.getDpsInitsMutable()) {
    arguments.push_back(
        body.addArgument(getElementTypeOrSelf(use.get()), op.getLoc()));
    outputs.push_back({expand(op.getMatchingIndexingMap(&use), coordinates),
                       Value(), arguments.back(), use.get()});
  }
  IRMapping mapping;
  for (auto [output, value] : llvm::zip_equal(
           outputs, copyBlock(*op.getBlock(), arguments, coordinates, mapping)))
    output.value = value;
  return success();
}

static bool isSimpleRegion(Operation *op) {
  int count = 0;
  auto check = [&](Operation *nested) {
    bool isSimple =
        nested == op ||
        (isa<cf::AssertOp>(nested) && nested->getParentOp() == op) ||
        (++count <= kMaxRegionOps && isMemoryEffectFree(nested) &&
         !isa<linalg::LinalgOp>(nested) &&
         llvm::all_of(nested->getRegions(), [](Region &region) {
           return region.empty() || (region.hasOneBlock() &&
                                     region.front().mightHaveTerminator());
         }));
    return WalkResult(success(isSimple));
  };
  return !op->walk(check).wasInterrupted();
}

std::unique_ptr<Nest> Nest::get(Raiser &b, Operation *op) {
  if (op->getNumResults() == 0 ||
      !llvm::all_of(op->getResultTypes(), isMovable) || !isSimpleRegion(op))
    return nullptr;
  std::unique_ptr<Nest> nest(new Nest(b));
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    if (failed(nest->addLinalgOp(structured)))
      return nullptr;
  } else {
    nest->extents = b.getSizes(op->getResult(0));
    SmallVector<Value> place;
    for (size_t dim = 0; dim < nest->extents.size(); ++dim)
      place.push_back(nest->body.addArgument(b.getIndexType(), op->getLoc()));
    IRMapping mapping;
    nest->outputs.push_back(
        {place,
         nest->copyBlock(op->getRegion(0).front(), place, place, mapping)[0],
         Value(),
         b.empty(nest->extents, getElementTypeOrSelf(op->getResult(0)))});
  }
  if (isRefuted(nest->sizesAgree) ||
      llvm::any_of(nest->extents, [](Expr extent) {
        return extent.getConstant() > kMaxExtent;
      }))
    return nullptr;
  return nest;
}
