//===- InsertChecks.cpp - What upstream's ops leave undefined -------------===//
//
// An op that could touch foreign memory, trap or never end gets a check, unless
// that is proved to pass. It works on buffers, where all of upstream's ways to
// index a tensor have become a few ops.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/Linalg/Linalg.h"
#include "Codegen/Loops/Payload.h"
#include "Conversion/Checks/Site.h"
#include "Conversion/SCFToCF/LowerControlFlow.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::td {
#define GEN_PASS_DEF_INSERTCHECKSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

static unsigned getWidth(Value value) {
  return ConstantIntRanges::getStorageBitwidth(value.getType());
}

/// The lowest number over -1 wraps, as its negation does.
static void checkDivision(Site &&site, Ranges &ranges) {
  Operation *op = site.op;
  Val dividend = site.here.wrap(op->getOperand(0)),
      divisor = site.here.wrap(op->getOperand(1));
  unsigned width = getWidth(divisor);
  if (divisor.getType().isIndex() &&
      getLeast(site.host.import(Value(divisor))).value_or(0) > 0)
    return;
  if (ranges.mayBe(divisor, APInt::getZero(width))) {
    Val isZero = divisor.equals(0);
    site.require(site.here.isAny(isZero).equals(0), "division by zero");
    if (site.kernel)
      op->setOperand(1, isZero.select(divisor.like(1), divisor));
  }

  bool isRemainder = isa<arith::RemSIOp, index::RemSOp>(op);
  bool isSigned = isRemainder ||
                  isa<arith::DivSIOp, arith::CeilDivSIOp, arith::FloorDivSIOp,
                      index::DivSOp, index::CeilDivSOp, index::FloorDivSOp>(op);
  if (!isSigned || !ranges.mayBe(divisor, APInt::getAllOnes(width)) ||
      !ranges.mayBe(dividend, APInt::getSignedMinValue(width)))
    return;
  Val negates = divisor.equals(-1);
  op->setOperand(
      1, negates.select(divisor.like(1), site.here.wrap(op->getOperand(1))));
  if (!isRemainder)
    op->setOperand(0, negates.select(dividend.like(0) - dividend, dividend));
}

/// It would never end.
static void checkStep(Site &&site, Ranges &ranges) {
  auto loop = cast<scf::ForOp>(site.op);
  Val step = site.here.wrap(loop.getStep());
  if (ranges.get(step).smin().isStrictlyPositive())
    return;
  Val advances = loop.getUnsignedCmp() ? step.differs(0) : step > 0;
  site.require(advances, "the step of this loop is not positive");
  if (site.kernel)
    loop.getUpperBoundMutable().set(
        advances.select(site.here.wrap(loop.getUpperBound()),
                        site.here.wrap(loop.getLowerBound())));
}

/// Past the last turn the counter could wrap, and the loop would go on. Such a
/// loop counts its turns instead.
static void avoidWrapping(scf::ForOp loop, Ranges &ranges) {
  ConstantIntRanges ends = ranges.get(loop.getUpperBound()),
                    steps = ranges.get(loop.getStep());
  bool isUnsigned = loop.getUnsignedCmp(), wraps = false;
  if (isUnsigned)
    (void)ends.umax().uadd_ov(steps.umax() - 1, wraps);
  else
    (void)ends.smax().sadd_ov(steps.smax() - 1, wraps);
  if (!wraps)
    return;
  CodeBuilder code(loop.getLoc());
  code.setInsertionPoint(loop);
  Val first = code.wrap(loop.getLowerBound()),
      end = code.wrap(loop.getUpperBound()), step = code.wrap(loop.getStep());
  Val runs = code.wrap(arith::CmpIOp::create(
      code, isUnsigned ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt,
      first, end));
  Val turns = code.wrap(arith::DivUIOp::create(
      code, end - first - 1, runs.select(step, step.like(1))));
  loop.setUpperBound(runs.select(turns + 1, turns.like(0)));
  loop.setLowerBound(first.like(0));
  loop.setStep(step.like(1));
  loop.setUnsignedCmp(true);

  Value turn = loop.getInductionVar();
  code.setInsertionPointToStart(loop.getBody());
  auto offset = arith::MulIOp::create(code, turn, step);
  turn.replaceAllUsesExcept(arith::AddIOp::create(code, first, offset), offset);
}

static bool isValidQuery(memref::DimOp query) {
  auto type = dyn_cast<MemRefType>(query.getSource().getType());
  int64_t dim = query.getConstantIndex().value_or(-1);
  return type && dim >= 0 && dim < type.getRank();
}

static void checkDimension(Site &&site) {
  auto query = cast<memref::DimOp>(site.op);
  if (isValidQuery(query))
    return;
  CodeBuilder &code = site.here;
  Val dim = code.wrap(query.getIndex());
  Val rank = code.wrap(code.createOrFold<memref::RankOp>(query.getSource()));
  site.require((dim > -1) & (dim < rank),
               "there is no dimension {} in a rank of {}", {dim, rank});
}

/// LLVM's poison would let it drop any check that such a value reaches.
static void avoidPoison(Operation *op, Ranges &ranges) {
  CodeBuilder code(op->getLoc());
  code.setInsertionPoint(op);
  if (auto wraps = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
    op->setAttr(wraps.getIntegerOverflowAttrName(),
                code.getAttr<arith::IntegerOverflowFlagsAttr>(
                    arith::IntegerOverflowFlags::none));
  if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp, index::ShlOp,
          index::ShrSOp, index::ShrUOp>(op)) {
    Val amount = code.wrap(op->getOperand(1));
    if (ranges.get(amount).umax().uge(getWidth(amount)))
      op->setOperand(1, arith::MinUIOp::create(
                            code, amount, amount.like(getWidth(amount) - 1)));
  } else if (isa<arith::FPToSIOp, arith::FPToUIOp>(op)) {
    code.setInsertionPointAfter(op);
    auto frozen = LLVM::FreezeOp::create(code, op->getResult(0));
    op->getResult(0).replaceAllUsesExcept(frozen, frozen);
  }
}

static bool needsAccessCheck(Operation *op) {
  bool accesses =
      isa<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp,
          memref::GenericAtomicRMWOp>(op) ||
      (isa_and_present<vector::VectorDialect>(op->getDialect()) &&
       !isMemoryEffectFree(op) &&
       llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>));
  if (!accesses || op->hasAttr(kInBounds))
    return false;
  // A scatter's indices are within bounds.
  return isa<memref::LoadOp>(op) || !(op->getParentOfType<tdk::ScatterOp>() ||
                                      op->getParentOfType<tdk::RowsOp>());
}

/// A kernel has addresses and no memrefs, so the host reads their sizes.
static void hoistSizeQuery(memref::DimOp query) {
  LoopOp kernel = LoopOp::getAround(query);
  if (!kernel || !isValidQuery(query) ||
      kernel->isAncestor(query.getSource().getParentBlock()->getParentOp()))
    return;
  ImplicitLocOpBuilder b(query.getLoc(), tdk::getLaunch(kernel));
  query.replaceAllUsesWith(
      memref::DimOp::create(b, query.getSource(),
                            query.getConstantIndex().value_or(0))
          .getResult());
  query.erase();
}

namespace {
struct InsertChecks : td::impl::InsertChecksPassBase<InsertChecks> {
  void runOnOperation() override {
    // Its checks are in place, and the host could not test new ones.
    if (getOperation()->hasAttr(tdk::TDKDialect::kWaitsPlaced))
      return;
    convertLinalgToKernels(getOperation());
    if (failed(lowerParallelLoops(getOperation())))
      return signalPassFailure();
    getOperation().walk(hoistSizeQuery);
    SmallVector<Operation *> ops;
    SmallVector<scf::ForOp> loops;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      // What a schedule has written is past this stage.
      if (isa<gpu::GPUModuleOp, LLVM::LLVMFuncOp>(op))
        return WalkResult::skip();
      ops.push_back(op);
      if (auto loop = dyn_cast<scf::ForOp>(op))
        loops.push_back(loop);
      return WalkResult::advance();
    });
    Ranges ranges;
    SymbolTableCollection symbols;
    for (Operation *op : ops)
      if (failed(check(op, ranges, symbols)))
        return signalPassFailure();
    // Last, since the checks reason from the bounds of the loops around them.
    for (scf::ForOp loop : loops)
      avoidWrapping(loop, ranges);
  }

  static LogicalResult check(Operation *op, Ranges &ranges,
                             SymbolTableCollection &symbols) {
    avoidPoison(op, ranges);
    if (needsAccessCheck(op))
      return checkAccess(Site(op, symbols), ranges);
    if (isDivision(op)) {
      checkDivision(Site(op, symbols), ranges);
    } else if (isa<scf::ForOp>(op)) {
      checkStep(Site(op, symbols), ranges);
    } else if (isa<memref::DimOp>(op)) {
      checkDimension(Site(op, symbols));
    } else if (LoopOp(op)) {
      checkOperands(Site(op, symbols));
    }
    return success();
  }
};
} // namespace
