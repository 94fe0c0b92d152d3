//===- Accesses.cpp - Loads and stores stay within their memrefs ----------===//

#include "Conversion/Checks/Site.h"

#include "Codegen/Loops/LoopNest.h"
#include "Codegen/Loops/Payload.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "TensorDialect/Kernel/Buffers.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;

static std::string describeMiss(size_t dim) {
  return "the index {} is out of range for dimension " + std::to_string(dim) +
         ", of size {}";
}

/// `index` is a layout over the kernel's loops, all of whose points are used.
static void requireSpan(Site &site, const SymbolicLayout &index, Expr size,
                        size_t dim) {
  Expr low = index.offset, high = low;
  Expr fits = both(isAtMost(0, low), isLess(low, size));
  // One loop at a time, so that no sum can wrap before it is refused.
  for (auto [extent, step] : llvm::zip_equal(index.sizes, index.strides)) {
    Expr down = maximum(0 - step, Expr(0)), up = maximum(step, Expr(0));
    auto getReach = [&](Expr length) {
      return length == 0 || length == 1 ? length * (extent - 1)
                                        : saturatingProduct(extent - 1, length);
    };
    fits = both(fits, both(isAtMost(getReach(down), low),
                           isLess(getReach(up), size - high)));
    if (!step.isConstant())
      fits = both(fits, isAtMost(-kMaxInt, step));
    low = low - getReach(down);
    high = high + getReach(up);
  }
  // A loop that covers the dimension, in either direction, needs no check.
  auto isUnit = [](Expr step) { return step == 1 || step == -1; };
  if (low == 0 && high == size - 1 &&
      llvm::count_if(index.strides, isUnit) == 1 &&
      llvm::count(index.strides, Expr(0)) + 1 == std::ssize(index.strides))
    return;
  site.requireOnHost(either(index.isEmpty(), fits), describeMiss(dim),
                     {choose(isLess(low, 0), low, high), size}, TD_ERROR_INDEX);
}

void td::checkOperands(Site &&site) {
  LoopOp op = site.op;
  // The schedules refuse these.
  if (llvm::any_of(op->getOperandTypes(),
                   llvm::IsaPred<TensorType, VectorType, UnrankedMemRefType>))
    return;
  Exprs extents = getExtents(op, site.host);
  Expr agree = 1;
  for (auto [map, operand] : llvm::zip(op.getMaps(), op->getOperands())) {
    for (auto [dim, index] : llvm::enumerate(map.getResults())) {
      Expr size = site.host.getSizes(operand)[dim];
      SymbolicLayout layout{extents, Exprs(extents.size(), Expr(0))};
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        agree = both(agree, isEqual(size, extents[loop.getPosition()]));
      else if (succeeded(addIndex(index, 1, layout)))
        requireSpan(site, layout, size, dim);
    }
  }
  bool isWriteBack = isUpdatedArgument(getRootBuffer(op->getOperands().back()));
  site.requireOnHost(agree,
                     isWriteBack ? kMisfitUpdate
                                 : "the operands of this op differ in size",
                     {}, TD_ERROR_CHECK);
}

/// `index` as a layout over the kernel's loops, if it is linear in them and the
/// host knows the rest.
static std::optional<SymbolicLayout> findLinearForm(Site &site, Value index) {
  Exprs extents = getExtents(site.kernel, site.host);
  SymbolicLayout layout{extents, Exprs(extents.size(), Expr(0)),
                        site.host.import(index)};
  auto isInKernel = [&](const Atom &leaf) {
    return site.kernel->isAncestor(
        Value(leaf.value).getParentBlock()->getParentOp());
  };
  for (Operation &op : site.kernel.getBlock()) {
    std::optional<unsigned> loop =
        op.getNumResults() == 1 ? getLoopOf(op.getResult(0)) : std::nullopt;
    if (!loop)
      continue;
    Expr position = site.host.import(op.getResult(0));
    ExprContext &context = *position.getPolynomial()->context;
    for (const Term &term : getTerms(layout.offset)) {
      Expr whole = context.getPolynomial(term);
      if (std::optional<Expr> step = divideExactly(whole, position)) {
        layout.strides[*loop] = layout.strides[*loop] + *step;
        layout.offset = layout.offset - whole;
      }
    }
  }
  auto isKnown = [&](Expr part) { return !hasLeaf(part, isInKernel); };
  if (!isKnown(layout.offset) || !llvm::all_of(layout.strides, isKnown))
    return std::nullopt;
  return layout;
}

/// Runs `op` only where `condition` holds. Elsewhere it gives 0.
static void predicate(CodeBuilder &code, Operation *op, Val condition) {
  auto branch = scf::IfOp::create(code, op->getResultTypes(), condition,
                                  /*withElseRegion=*/op->getNumResults() != 0);
  op->replaceAllUsesWith(branch);
  op->moveBefore(branch.thenBlock(), branch.thenBlock()->begin());
  if (op->getNumResults() == 0)
    return;
  code.setInsertionPointAfter(op);
  scf::YieldOp::create(code, op->getResults());
  code.setInsertionPointToStart(branch.elseBlock());
  Type type = op->getResult(0).getType();
  Val zero = code.constant(code.getIntegerType(8 * getElementBytes(type)), 0);
  scf::YieldOp::create(code, fromRaw(code, zero, type));
}

namespace {
struct MemoryAccess {
  Value memref;
  ValueRange indices;
  /// How many elements it takes along the last dimension.
  int64_t length = 1;
};
} // namespace

static std::optional<MemoryAccess> findAccess(Operation *op) {
  return TypeSwitch<Operation *, std::optional<MemoryAccess>>(op)
      .Case<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp,
            memref::GenericAtomicRMWOp>([](auto access) {
        return MemoryAccess{access.getMemref(), access.getIndices()};
      })
      .Case<vector::LoadOp, vector::StoreOp>(
          [](auto access) -> std::optional<MemoryAccess> {
            if (isa<VectorType>(access.getMemRefType().getElementType()))
              return MemoryAccess{access.getBase(), access.getIndices()};
            VectorType type = access.getVectorType();
            if (type.getRank() != 1 || access.getIndices().empty())
              return std::nullopt;
            return MemoryAccess{access.getBase(), access.getIndices(),
                                type.getNumElements()};
          })
      .Default(std::nullopt);
}

static bool isConstantBuffer(Value memref, SymbolTableCollection &symbols) {
  auto use = getRootBuffer(memref).getDefiningOp<memref::GetGlobalOp>();
  auto global = use ? symbols.lookupNearestSymbolFrom<memref::GlobalOp>(
                          use, use.getNameAttr())
                    : nullptr;
  return global && global.getConstant();
}

LogicalResult td::checkAccess(Site &&site, Ranges &ranges) {
  Operation *op = site.op;
  std::optional<MemoryAccess> access = findAccess(op);
  if (!access)
    return op->emitOpError(
        "cannot be compiled: its accesses cannot be checked");
  if (!isa<memref::LoadOp, vector::LoadOp>(op) &&
      isConstantBuffer(access->memref, site.host.symbols))
    return op->emitOpError("writes to a constant");
  // The schedules refuse these.
  if (site.kernel &&
      (!getAccessedBuffer(op) ||
       getElementBytes(getElementTypeOrSelf(access->memref)) == 0 ||
       site.kernel->isAncestor(access->memref.getParentBlock()->getParentOp())))
    return success();

  CodeBuilder &code = site.here;
  Exprs sizes = site.host.getSizes(access->memref);
  std::optional<Val> isWithin;
  for (auto [dim, index, size] : llvm::enumerate(access->indices, sizes)) {
    int64_t length = dim + 1 == sizes.size() ? access->length : 1;
    ConstantIntRanges range = ranges.get(index);
    if (range.smin().isNonNegative() &&
        range.smax().sle(getLeast(size).value_or(0) - length))
      continue;
    bool isAlwaysRun = site.kernel && op->getParentOp() == site.kernel;
    if (auto linear =
            isAlwaysRun ? findLinearForm(site, index) : std::nullopt) {
      requireSpan(site, *linear, size, dim);
      continue;
    }
    Val limit = site.host.get(size), position = code.fromIndex(index);
    Val fits = (position > -1) & (position < code.wrap(limit) - (length - 1));
    Value last =
        length == 1
            ? index
            : code.toIndex(
                  (position < 0).select(position, position + (length - 1)));
    site.require(fits, describeMiss(dim), {last, site.host.toIndex(limit)},
                 TD_ERROR_INDEX);
    isWithin = isWithin ? *isWithin & fits : fits;
  }
  if (!isWithin)
    return success();
  op->setAttr(kInBounds, code.getUnitAttr());
  if (site.kernel)
    predicate(code, op, *isWithin);
  return success();
}
