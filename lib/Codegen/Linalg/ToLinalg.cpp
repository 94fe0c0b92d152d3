//===- ToLinalg.cpp - The tdk ops as loops that run in order --------------===//

#include "Codegen/Linalg/Linalg.h"

#include "Codegen/Linalg/Calls.h"
#include "Codegen/Linalg/Marks.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "TensorDialect/Kernel/LoopOp.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;
using linalg::GenericOp;
using utils::IteratorType;

static void fillBeforeLaunch(Operation *op, Value value, Value buffer) {
  OpBuilder b(tdk::getLaunch(op));
  linalg::FillOp::create(b, op->getLoc(), value, buffer);
}

static void clearBeforeLaunch(Operation *op, Value counter) {
  OpBuilder b(tdk::getLaunch(op));
  fillBeforeLaunch(op, arith::ConstantIntOp::create(b, op->getLoc(), 0, 64),
                   counter);
}

static Value increment(ImplicitLocOpBuilder &b, Value counter, Value flag) {
  return arith::AddIOp::create(b, counter,
                               arith::ExtUIOp::create(b, b.getI64Type(), flag));
}

/// Takes over the region of `op`, with an argument for each of the `outputs`.
/// Leaves `b` at its terminator.
static GenericOp createGeneric(ImplicitLocOpBuilder &b, LoopOp op,
                               ValueRange outputs, ArrayRef<AffineMap> maps) {
  SmallVector<IteratorType> iterators;
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    iterators.push_back(op.isParallel(loop) || isa<tdk::SortOp>(*op)
                            ? IteratorType::parallel
                            : IteratorType::reduction);
  auto generic = GenericOp::create(b, op.getInputs(), outputs, maps, iterators);
  generic->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  generic.getRegion().takeBody(op->getRegion(0));
  Block *block = generic.getBody();
  for (Value output :
       generic->getOperands().drop_front(block->getNumArguments()))
    block->addArgument(getElementTypeOrSelf(output), b.getLoc());
  block->walk([&](tdk::IndexOp index) {
    b.setInsertionPoint(index);
    index.replaceAllUsesWith(
        linalg::IndexOp::create(b, index.getLoop()).getResult());
    index.erase();
  });
  Operation *old = block->getTerminator();
  b.setInsertionPoint(old);
  b.setInsertionPoint(linalg::YieldOp::create(b, old->getOperands()));
  old->erase();
  return generic;
}

static void convertCount(ImplicitLocOpBuilder &b, tdk::CountOp op) {
  clearBeforeLaunch(op, op.getCounter());
  LoopOp loops = op.getOperation();
  SmallVector<AffineMap> maps = loops.getMaps();
  maps.insert(maps.end() - 1,
              AffineMap::get(loops.getNumLoops(), 0, b.getContext()));
  GenericOp generic =
      createGeneric(b, loops, {op.getCounter(), op.getFlags()}, maps);
  Operation *yield = generic.getBody()->getTerminator();
  yield->insertOperands(
      0, increment(b, generic.getRegionOutputArgs()[0], yield->getOperand(0)));
  generic->setAttr(marks::kCount, b.getUnitAttr());
}

/// Upstream cannot lower an atomic multiplication.
static void expandProduct(memref::AtomicRMWOp op) {
  if (op.getKind() != arith::AtomicRMWKind::mulf &&
      op.getKind() != arith::AtomicRMWKind::muli)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value old = memref::LoadOp::create(b, op.getMemref(), op.getIndices());
  Value product =
      arith::getReductionOp(op.getKind(), b, b.getLoc(), old, op.getValue());
  memref::StoreOp::create(b, product, op.getMemref(), op.getIndices())
      ->setAttr(marks::kProduct, b.getUnitAttr());
  op.replaceAllUsesWith(old);
  op.erase();
}

static void convertAccumulation(ImplicitLocOpBuilder &b, LoopOp op,
                                arith::AtomicRMWKind kind, Value start) {
  if (start)
    fillBeforeLaunch(op, start, op.getOutputs().front());
  GenericOp generic = createGeneric(b, op, op.getOutputs(), op.getMaps());
  Operation *yield = generic.getBody()->getTerminator();
  yield->setOperand(0, arith::getReductionOp(kind, b, b.getLoc(),
                                             generic.getRegionOutputArgs()[0],
                                             yield->getOperand(0)));
}

static void convertCompaction(ImplicitLocOpBuilder &b, tdk::CompactOp op) {
  OpBuilder early(tdk::getLaunch(op));
  Value counter = memref::AllocOp::create(early, op.getLoc(),
                                          MemRefType::get({}, b.getI64Type()));
  clearBeforeLaunch(op, counter);
  size_t rank = op.getColumns().size();
  auto build = [&](OpBuilder &builder, Location loc, ValueRange arguments) {
    ImplicitLocOpBuilder body(loc, builder);
    Value isStored = arguments[0], before = arguments[1];
    Value row = arith::IndexCastOp::create(body, body.getIndexType(), before);
    if (op.getCapacity())
      isStored = arith::AndIOp::create(
          body, isStored,
          arith::CmpIOp::create(body, arith::CmpIPredicate::slt, row,
                                op.getCapacity()));
    SmallVector<Value> coordinates;
    for (size_t dim : llvm::seq(rank))
      coordinates.push_back(arith::IndexCastOp::create(
          body, body.getI64Type(), linalg::IndexOp::create(body, dim)));
    auto branch = scf::IfOp::create(body, isStored);
    linalg::YieldOp::create(body, increment(body, before, arguments[0]));
    body.setInsertionPointToStart(branch.thenBlock());
    for (auto [coordinate, column] :
         llvm::zip_equal(coordinates, op.getColumns()))
      memref::StoreOp::create(body, coordinate, column, row);
  };
  GenericOp::create(
      b, Value(op.getFlags()), counter,
      ArrayRef<AffineMap>{b.getMultiDimIdentityMap(rank),
                          AffineMap::get(rank, 0, b.getContext())},
      SmallVector(rank, IteratorType::reduction), build)
      ->setAttr(marks::kCompaction, b.getUnitAttr());
}

static void declareReportValue(Operation *user,
                               SymbolTableCollection &symbols) {
  SymbolTable &table =
      symbols.getSymbolTable(SymbolTable::getNearestSymbolTable(user));
  if (table.lookup(marks::kReportValue))
    return;
  Builder b(user->getContext());
  auto function = func::FuncOp::create(user->getLoc(), marks::kReportValue,
                                       b.getFunctionType(b.getIndexType(), {}));
  function.setPrivate();
  table.insert(function, table.getOp()->getRegion(0).front().begin());
}

static void convertCheck(tdk::CheckOp op, SymbolTableCollection &symbols) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (!op.getValues().empty()) {
    declareReportValue(op, symbols);
    Value fails = arith::XOrIOp::create(b, op.getCondition(),
                                        arith::ConstantIntOp::create(b, 1, 1));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(scf::IfOp::create(b, fails).thenBlock());
    for (Value value : op.getValues())
      func::CallOp::create(b, marks::kReportValue, TypeRange(), value);
  }
  auto assertion = cf::AssertOp::create(b, op.getCondition(), op.getMessage());
  if (op.getCode() != TD_ERROR_CHECK)
    assertion->setAttr(kErrorCode, op.getCodeAttr());
  if (op.getContinues())
    assertion->setAttr(marks::kContinues, b.getUnitAttr());
  if (op.getSizeLimit())
    assertion->setAttr(marks::kSizeLimit, b.getUnitAttr());
  op.erase();
}

static void dissolveGroup(tdk::GroupOp group) {
  SmallVector<Operation *> ops = tdk::getMembers(group);
  for (auto [index, op] : llvm::enumerate(ops)) {
    op->moveBefore(group);
    op->setAttr(
        marks::kGroup,
        DenseI64ArrayAttr::get(op->getContext(),
                               {static_cast<int64_t>(index), std::ssize(ops)}));
  }
}

/// Whether it has replaced `op`.
static bool convertKernelOp(Operation *op, SymbolTableCollection &symbols) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  bool isReplaced = true;
  TypeSwitch<Operation *>(op)
      .Case([&](tdk::CountOp count) { convertCount(b, count); })
      .Case(
          [&](tdk::CompactOp compaction) { convertCompaction(b, compaction); })
      .Case<tdk::ReduceOp, tdk::ScanOp>([&](auto sums) {
        convertAccumulation(b, op, sums.getKind(), sums.getStart());
      })
      .Case([&](tdk::ScatterOp) {
        op->walk(expandProduct);
        createGeneric(b, op, {}, LoopOp(op).getMaps())
            ->setAttr(marks::kUnordered, b.getUnitAttr());
      })
      .Case([&](tdk::SortOp sort) {
        Value elements = callSort(sort, symbols);
        SmallVector<AffineMap> maps = LoopOp(op).getMaps();
        unsigned loops = LoopOp(op).getNumLoops();
        maps.push_back(b.getMultiDimIdentityMap(loops));
        createGeneric(b, op, elements, maps);
      })
      .Case([&](tdk::SuppressOp work) { callSuppression(work, symbols); })
      .Case([&](tdk::SizeOp size) {
        auto load =
            memref::LoadOp::create(b, size.getCounters(), size.getIndices());
        if (size.getBounded())
          load->setAttr(marks::kBounded, b.getUnitAttr());
        size.replaceAllUsesWith(load.getResult());
      })
      .Case(dissolveGroup)
      .Default([&](Operation *) { isReplaced = false; });
  return isReplaced;
}

void td::convertChecksToAsserts(ModuleOp module) {
  SymbolTableCollection symbols;
  module.walk([&](tdk::CheckOp check) { convertCheck(check, symbols); });
}

LogicalResult td::convertKernelsToLinalg(ModuleOp module, bool reportValues) {
  if (module->hasAttr(tdk::TDKDialect::kWaitsPlaced))
    return emitError(module.getLoc(),
                     "this module is prepared for a GPU already, "
                     "and cannot become plain linalg");
  if (!reportValues)
    module.walk([](tdk::CheckOp check) {
      check.dropValues([](Value) { return true; });
    });
  convertChecksToAsserts(module);
  // A call can be no member of a group.
  module.walk([](Operation *op) {
    if (isa<tdk::SortOp, tdk::SuppressOp>(op) && tdk::getLaunch(op) != op)
      op->moveBefore(tdk::getLaunch(op));
  });
  SymbolTableCollection symbols;
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    auto group = dyn_cast<tdk::GroupOp>(op);
    if (isa<tdk::WaitOp, tdk::OversizedOp, tdk::RowsOp>(op) ||
        (group && group.getGuard()))
      return op->emitOpError("has no form in plain linalg");
    if (convertKernelOp(op, symbols))
      op->erase();
    return success();
  });
  return failure(result.wasInterrupted());
}
