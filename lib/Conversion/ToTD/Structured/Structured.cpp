//===- Structured.cpp - Raising linalg ops by what they do ----------------===//

#include "Conversion/ToTD/Raising.h"

#include "Conversion/ToTD/Structured/Piece.h"
#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::td;

/// Enough for the edges and corners of an image. A branch gets two more.
static constexpr int64_t kMaxCuts = 16;

static bool divides(AffineMap map) {
  return llvm::any_of(map.getResults(), [](AffineExpr index) {
    auto check = [](AffineExpr part) {
      return WalkResult(failure(isa<AffineBinaryOpExpr>(part) &&
                                part.getKind() != AffineExprKind::Add &&
                                part.getKind() != AffineExprKind::Mul));
    };
    return index.walk(check).wasInterrupted();
  });
}

/// Whether two inputs each repeat along a parallel loop that moves the other,
/// as in a matrix product or a convolution. Their schedules take linear maps.
static bool isProduct(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps;
  for (OpOperand *use : op.getDpsInputOperands())
    if (isa<TensorType>(use->get().getType()) &&
        op.payloadUsesValueFromOperand(use))
      maps.push_back(op.getMatchingIndexingMap(use));
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  auto movesAlone = [&](AffineMap moved, AffineMap other) {
    return llvm::any_of(parallel, [&](unsigned loop) {
      return moved.isFunctionOfDim(loop) && !other.isFunctionOfDim(loop);
    });
  };
  return op.getNumReductionLoops() != 0 && maps.size() == 2 &&
         movesAlone(maps[0], maps[1]) && movesAlone(maps[1], maps[0]);
}

/// Whether a map that is not plain can become views.
static bool hasStaticWindows(linalg::LinalgOp op) {
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  for (OpOperand *use : op.getDpsInputOperands())
    for (auto [index, size] : llvm::zip_equal(
             op.getMatchingIndexingMap(use).getResults(), op.getShape(use)))
      for (auto [loop, extent] : llvm::enumerate(extents))
        if (!isa<AffineDimExpr>(index) && index.isFunctionOfDim(loop) &&
            (ShapedType::isDynamic(size) || ShapedType::isDynamic(extent)))
          return false;
  return true;
}

/// An op that only computes, with plain maps, fuses as it is.
static bool isWorthRaising(Operation *op) {
  Block &block = op->getRegion(0).front();
  bool readsInRegion =
      llvm::any_of(block, llvm::IsaPred<tensor::ExtractOp, scf::IfOp>);
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return readsInRegion;
  if (op->getNumResults() == 0 || isa<linalg::FillOp>(op))
    return false;
  SmallVector<AffineMap> maps = structured.getIndexingMapsArray();
  if (llvm::any_of(maps, divides))
    return true;
  if (isProduct(structured) || !hasStaticWindows(structured))
    return false;
  Value yielded = block.getTerminator()->getOperand(0);
  return readsInRegion || op->getNumResults() > 1 ||
         yielded.getParentBlock() != &block || isa<BlockArgument>(yielded) ||
         !maps.back().isProjectedPermutation() ||
         !llvm::all_of(maps, isPlainMap);
}

/// Loops whose kept ones go through all of `output` in row-major order.
static std::optional<Domain> findDomain(Nest &nest,
                                        const Nest::Output &output) {
  Domain domain(nest.extents);
  domain.reduced =
      llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents)));
  while (domain.extents.size() < kMaxRank) {
    Forms forms(nest, domain);
    forms.getAll(output.place);
    if (!forms.wantedSplit)
      break;
    domain = domain.split(forms.wantedSplit->loop, forms.wantedSplit->number);
  }
  Forms forms(nest, domain);
  SmallVector<int64_t> kept;
  for (auto [index, size] :
       llvm::zip_equal(output.place, nest.host.getSizes(output.init))) {
    std::optional<Linear> form = forms.get(index);
    auto loops = form ? domain.findNesting(*form) : std::nullopt;
    if (!form || !loops)
      return std::nullopt;
    // The sizes of a plain index are checked.
    if (auto loop = dyn_cast<BlockArgument>(index); loop && loops->empty())
      loops->push_back(loop.getArgNumber());
    else if (!loop &&
             (form->offset != 0 || domain.getBounds(*form).second != size - 1 ||
              productOf(domain.getExtents(*loops)) != size))
      return std::nullopt;
    for (int64_t loop : *loops) {
      if (llvm::is_contained(kept, loop))
        return std::nullopt;
      kept.push_back(loop);
    }
  }
  llvm::erase_if(domain.reduced, [&](int64_t loop) {
    return llvm::is_contained(kept, loop) || domain.extents[loop] == 1;
  });
  domain.kept = kept;
  return domain;
}

/// Whether a total decides where something is read, which no gather can do.
static bool readsByTotal(Nest &nest) {
  auto isTotal = [&](Value value) {
    return llvm::is_contained(
        llvm::map_range(nest.outputs, std::mem_fn(&Nest::Output::total)),
        value);
  };
  auto check = [&](tensor::ExtractOp read) {
    return WalkResult(failure(nest.dependsOn(read, isTotal)));
  };
  return nest.body.walk(check).wasInterrupted() ||
         llvm::any_of(nest.asserts, [&](cf::AssertOp op) {
           return nest.dependsOn(op.getArg(), isTotal);
         });
}

static Value raiseOutput(Nest &nest, const Nest::Output &output,
                         bool keepsAsserts) {
  std::optional<Domain> domain = findDomain(nest, output);
  if (!domain)
    return {};
  Raising raising{nest, kMaxCuts};
  nest.body.walk([&](scf::IfOp) { raising.cutsLeft += 2; });
  auto uses = [&](const Nest::Output &other) {
    return nest.dependsOn(output.value,
                          [&](Value value) { return value == other.total; });
  };
  for (const Nest::Output &other : nest.outputs)
    if (&other != &output && uses(other))
      return nest.outputs.size() == 2 &&
                     other.place.size() == output.place.size() &&
                     Forms(nest, *domain).getAll(other.place) ==
                         Forms(nest, *domain).getAll(output.place)
                 ? raiseArgmax(raising, *domain, other, output)
                 : Value();
  if (Value totals = raiseRunningTotal(nest, *domain, output))
    return totals;
  bool hasTotal = uses(output) || !domain->reduced.empty();
  return Piece::build(raising, *domain,
                      {output.value, hasTotal ? output.total : Value(),
                       output.init, keepsAsserts});
}

/// A linalg op gives storage of its own.
static Value makeFresh(Raiser &b, Value tensor) {
  Operation *op = tensor.getDefiningOp();
  bool isNew = tensor.use_empty();
  while (isNew && isa_and_present<ReshapeOp>(op) &&
         op->getOperand(0).hasOneUse())
    op = op->getOperand(0).getDefiningOp();
  if (isNew && op && (computesFreshTensors(op) || isa<TileOp>(op)))
    return tensor;
  return CloneOp::create(b, tensor);
}

static LogicalResult raiseResults(Raiser &b, Operation *op) {
  Operation *before = op->getPrevNode();
  std::unique_ptr<Nest> nest = Nest::get(b, op);
  if (!nest || readsByTotal(*nest))
    return failure();
  bool isEmpty = llvm::is_contained(nest->extents, Expr(0));
  nest->requireSizes();
  SmallVector<Value> results;
  bool keepsAsserts = true;
  for (auto [result, output] :
       llvm::zip_equal(op->getResults(), nest->outputs)) {
    if (result.use_empty() && !op->use_empty()) {
      results.emplace_back();
      continue;
    }
    Value tensor = isEmpty ? output.init
                           : raiseOutput(*nest, output,
                                         std::exchange(keepsAsserts, false));
    if (!tensor) {
      b.discardSince(before);
      return failure();
    }
    results.push_back(makeFresh(b, b.reshape(tensor, b.getSizes(output.init))));
  }
  b.replace(op, results);
  return success();
}

/// No schedule takes a map that divides, but a region can read anywhere. What
/// is left of the input tells the extents of the loops.
static void readInRegion(Raiser &b, linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  ImplicitLocOpBuilder body(op.getLoc(), &op.getBody()->front());
  for (auto [use, map] : llvm::zip(op.getDpsInputOperands(), maps)) {
    if (!divides(map) || !isMovable(use->get().getType()))
      continue;
    SmallVector<Value> loops, indices;
    for (unsigned loop : llvm::seq(op.getNumLoops()))
      loops.push_back(linalg::IndexOp::create(body, loop));
    SmallVector<AffineExpr> plain;
    Exprs sizes;
    for (auto [index, size] :
         llvm::zip_equal(map.getResults(), b.getSizes(use->get()))) {
      indices.push_back(affine::AffineApplyOp::create(
          body, AffineMap::get(loops.size(), 0, index), loops));
      if (isa<AffineDimExpr>(index)) {
        plain.push_back(index);
        sizes.push_back(size);
      }
    }
    op.getMatchingBlockArgument(use).replaceAllUsesWith(
        tensor::ExtractOp::create(body, use->get(), indices));
    use->set(b.empty(sizes, getElementTypeOrSelf(use->get())));
    map = AffineMap::get(loops.size(), 0, plain, b.getContext());
  }
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  op->removeDiscardableAttr(
      linalg::LinalgDialect::kMemoizedIndexingMapsAttrName);
}

void td::raiseStructured(Raiser &b, Operation *op) {
  if (isWorthRaising(op) && failed(raiseResults(b, op)) &&
      isa<linalg::GenericOp>(op))
    readInRegion(b, cast<linalg::GenericOp>(op));
}

bool td::isIota(Raiser &b, Value tensor, int64_t dim) {
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  std::unique_ptr<Nest> nest =
      op && op.getNumResults() == 1 &&
              op.getIndexingMapsArray().back().isIdentity()
          ? Nest::get(b, op)
          : nullptr;
  if (!nest || dim >= std::ssize(nest->extents))
    return false;
  Domain domain(nest->extents);
  return Forms(*nest, domain).get(nest->outputs.front().value) ==
         domain.coordinates[dim];
}
