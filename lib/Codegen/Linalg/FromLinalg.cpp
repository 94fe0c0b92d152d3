//===- FromLinalg.cpp - Recognizing the tdk ops in plain linalg -----------===//
//
// A mark says what an op was. Other passes may have changed it since, so the
// structure that the tdk op stands for is checked too.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Linalg/Linalg.h"

#include "Codegen/Builder/HostBuilder.h"
#include "Codegen/Linalg/Calls.h"
#include "Codegen/Linalg/Marks.h"
#include "TensorDialect/Conversion/Passes.h"
#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "TensorDialect/Kernel/Attributes.h"
#include "TensorDialect/Kernel/LoopOp.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::td;
using arith::AtomicRMWKind;
using linalg::LinalgOp;

/// `op` takes the place of `old`, and its marks of a group and of a schedule.
static void supersede(Operation *old, Operation *op) {
  for (StringRef name : {marks::kGroup, TDDialect::kSchedule})
    if (Attribute value = old->getAttr(name))
      op->setAttr(name, value);
  old->erase();
}

static bool isReportCall(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  return call && call.getCallee() == marks::kReportValue &&
         call.getNumOperands() == 1 && call.getNumResults() == 0 &&
         call.getOperand(0).getType().isIndex();
}

/// The calls that pass the values of `assertion`: before it, or in a branch
/// before it.
static SmallVector<Operation *> findReports(cf::AssertOp assertion) {
  auto isArithmetic = [](Operation *op) {
    return op->getNumRegions() == 0 && isMemoryEffectFree(op);
  };
  Operation *last = assertion->getPrevNode();
  auto branch = dyn_cast_or_null<scf::IfOp>(last);
  if (branch && !branch.elseBlock())
    last = branch.thenYield();
  SmallVector<Operation *> calls;
  size_t holes = assertion.getMsg().count("{}");
  for (; last && holes != 0 && (isReportCall(last) || isArithmetic(last));
       last = last->getPrevNode())
    if (isReportCall(last))
      calls.insert(calls.begin(), last);
  if (calls.size() != holes || (branch && last))
    calls.clear();
  return calls;
}

static void recognizeCheck(cf::AssertOp assertion) {
  bool continues = assertion->hasAttr(marks::kContinues);
  SmallVector<Operation *> calls = findReports(assertion);
  SmallVector<Value> values;
  for (Operation *call : calls)
    values.push_back(call->getOperand(0));
  Operation *branch = calls.empty() ? nullptr : calls.front()->getParentOp();
  for (Operation *call : calls)
    call->erase();
  if (branch && branch == assertion->getPrevNode()) {
    for (Operation &op : llvm::make_early_inc_range(
             branch->getRegion(0).front().without_terminator()))
      op.moveBefore(branch);
    branch->erase();
  }
  // A kernel cannot stop, so its ops after any assertion are checked too.
  OpBuilder b(assertion);
  tdk::CheckOp::create(b, assertion.getLoc(), assertion.getArg(),
                       assertion.getMsg(), values, getErrorCode(assertion),
                       continues || LoopOp::getAround(assertion),
                       assertion->hasAttr(marks::kSizeLimit));
  assertion.erase();
}

/// The fill that `buffer`, an output of `op`, holds when `op` starts; or null.
/// The ops that have the attribute `skipped` write other elements.
static linalg::FillOp findFill(Operation *op, Value buffer,
                               StringRef skipped = "") {
  Value root = getRootBuffer(buffer);
  if (!root.getDefiningOp<memref::AllocOp>())
    return {};
  SymbolTableCollection symbols;
  HostBuilder host(op, symbols);
  SymbolicLayout own = host.getBuffer(buffer).layout;
  auto coversRoot = [&](const SymbolicLayout &layout) {
    return layout.numElements() == host.getBuffer(root).layout.numElements() &&
           isProved(layout.isRowMajor());
  };
  auto fillsOtherCounter = [&](Operation *user) {
    auto fill = dyn_cast<linalg::FillOp>(user);
    if (!fill || own.rank() != 0)
      return false;
    SymbolicLayout other = host.getBuffer(fill.output()).layout;
    return other.rank() == 0 && isRefuted(isEqual(other.offset, own.offset));
  };
  Operation *last = nullptr;
  for (Operation *user : getAccesses(root)) {
    if (!skipped.empty() &&
        (user->hasAttr(skipped) || isa<tdk::CountOp>(user) ||
         fillsOtherCounter(user)))
      continue;
    user = op->getBlock()->findAncestorOpInBlock(*user);
    if (user && user->isBeforeInBlock(op) &&
        (!last || last->isBeforeInBlock(user)))
      last = user;
  }
  auto fill = dyn_cast_or_null<linalg::FillOp>(last);
  if (!fill || fill.value().getType() != getElementTypeOrSelf(root) ||
      getRootBuffer(fill.output()) != root)
    return {};
  SymbolicLayout filled = host.getBuffer(fill.output()).layout;
  bool isSameCounter =
      own.rank() == 0 && filled.rank() == 0 && filled.offset == own.offset;
  return isSameCounter ||
                 (coversRoot(filled) && (!skipped.empty() || coversRoot(own)))
             ? fill
             : nullptr;
}

/// The fill of the counter of `op`, if that has `mark` and starts from 0.
static linalg::FillOp findCounterFill(LinalgOp op, StringRef mark) {
  if (!op->hasAttr(mark) || op.getNumDpsInits() == 0 ||
      op.getNumParallelLoops() != 0)
    return {};
  auto type = cast<MemRefType>(op.getDpsInits().front().getType());
  if (type.getRank() != 0 || !type.getElementType().isSignlessInteger(64))
    return {};
  linalg::FillOp fill = findFill(op, op.getDpsInits().front(), mark);
  return fill && matchPattern(fill.value(), m_Zero()) ? fill : nullptr;
}

namespace {
struct Compaction {
  LinalgOp op;
  linalg::FillOp fill;
  SmallVector<Value> columns = {};
  Value capacity = {};
};
} // namespace

/// Its stores are under `flag`, or `flag & (row < capacity)`.
static std::optional<Compaction> matchCompaction(Operation *user) {
  auto op = dyn_cast<LinalgOp>(user);
  if (!op || op.getNumDpsInputs() != 1 || op.getNumDpsInits() != 1 ||
      !op.getIndexingMapsArray().front().isIdentity())
    return std::nullopt;
  Compaction found{op, findCounterFill(op, marks::kCompaction)};
  auto branches = op.getBlock()->getOps<scf::IfOp>();
  if (!found.fill || !llvm::hasSingleElement(branches) ||
      getAccesses(getRootBuffer(found.fill.output())).size() != 2)
    return std::nullopt;
  scf::IfOp branch = *branches.begin();
  Value row;
  for (auto store : branch.thenBlock()->getOps<memref::StoreOp>()) {
    MemRefType type = store.getMemRefType();
    if (type.getRank() != 1 || !type.getElementType().isSignlessInteger(64))
      return std::nullopt;
    found.columns.push_back(store.getMemref());
    row = store.getIndices().front();
  }
  Value flag = op.getBlock()->getArgument(0);
  if (auto both = branch.getCondition().getDefiningOp<arith::AndIOp>()) {
    auto test = (both.getLhs() == flag ? both.getRhs() : both.getLhs())
                    .getDefiningOp<arith::CmpIOp>();
    if (!test || !llvm::is_contained(both.getOperands(), flag) ||
        test.getPredicate() != arith::CmpIPredicate::slt ||
        test.getLhs() != row || test.getRhs().getParentBlock() == op.getBlock())
      return std::nullopt;
    found.capacity = test.getRhs();
  } else if (branch.getCondition() != flag) {
    return std::nullopt;
  }
  if (!row || found.columns.size() != op.getNumLoops())
    return std::nullopt;
  return found;
}

/// The operation that yields the first output of `op` from its earlier value,
/// if nothing else reads either, but for the other outputs of a scan.
static Operation *findCombiner(LinalgOp op, bool isScan) {
  BlockArgument total = op.getRegionOutputArgs()[0];
  Operation *combiner = LoopOp(op).getYielded().front().getDefiningOp();
  if (!combiner || !llvm::is_contained(combiner->getOperands(), total) ||
      (!isScan && !(total.hasOneUse() && combiner->hasOneUse())))
    return nullptr;
  return llvm::all_of(op.getRegionOutputArgs().drop_front(),
                      std::mem_fn(&BlockArgument::use_empty))
             ? combiner
             : nullptr;
}

static bool storesInRegion(LinalgOp op) {
  return std::ssize(LoopOp(op).getWrites()) != op.getNumDpsInits();
}

/// Takes the count and all its compactions, or none. Returns the counter's
/// fill.
static linalg::FillOp recognizeCount(LinalgOp op) {
  linalg::FillOp fill = findCounterFill(op, marks::kCount);
  if (!fill || op.getNumDpsInits() != 2 || storesInRegion(op))
    return {};
  Value flags = op.getDpsInits().back(), flag = LoopOp(op).getYielded().back();
  // For a predicate that never holds, the sum has been folded away.
  bool isNever = matchPattern(flag, m_Zero()) &&
                 op.getRegionOutputArgs()[0].hasOneUse() &&
                 op.getRegionOutputArgs()[1].use_empty();
  if (!flag.getType().isSignlessInteger(1) ||
      !(isNever || findCombiner(op, /*isScan=*/false)) ||
      !getRootBuffer(flags).getDefiningOp<memref::AllocOp>())
    return {};
  SmallVector<Compaction, 0> compactions;
  for (Operation *user : getAccesses(getRootBuffer(flags))) {
    if (user == op)
      continue;
    std::optional<Compaction> found = matchCompaction(user);
    if (!found)
      return {};
    compactions.push_back(*found);
  }

  for (Compaction &found : compactions) {
    OpBuilder b(found.op);
    supersede(found.op, tdk::CompactOp::create(b, found.op.getLoc(),
                                               found.op.getDpsInputs().front(),
                                               found.columns, found.capacity));
    found.fill.erase();
  }
  OpBuilder b(op);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.erase(maps.end() - 2);
  auto count = tdk::CountOp::create(
      b, op.getLoc(), op.getDpsInputs(), flags, op.getDpsInits().front(),
      b.getAffineMapArrayAttr(maps), /*deferred_up_to=*/nullptr);
  takeLinalgRegion(count, op->getRegion(0), flag, op.getNumDpsInputs());
  supersede(op, count);
  return fill;
}

static void recognizeSize(memref::LoadOp load) {
  OpBuilder b(load);
  load.replaceAllUsesWith(
      tdk::SizeOp::create(b, load.getLoc(), load.getType(), load.getMemref(),
                          load.getIndices(), load->hasAttr(marks::kBounded))
          .getResult());
  load.erase();
}

/// A fill goes if counts store all that it covers. The host's loads of counters
/// that only counts write are then sizes.
static void recognizeSizes(Value root, ArrayRef<linalg::FillOp> fills) {
  auto type = cast<MemRefType>(root.getType());
  int64_t counts =
      llvm::count_if(getAccesses(root), llvm::IsaPred<tdk::CountOp>);
  for (linalg::FillOp fill : fills)
    if (cast<MemRefType>(fill.output().getType()).getRank() == 0 ||
        (type.hasStaticShape() && type.getNumElements() == counts))
      fill.erase();
  SmallVector<memref::LoadOp> loads;
  for (Operation *user : getAccesses(root)) {
    LoopOp loops = user;
    if (auto load = dyn_cast<memref::LoadOp>(user))
      loads.push_back(load);
    else if (!isa<tdk::CountOp, tdk::SizeOp>(user) &&
             (!loops ||
              llvm::is_contained(
                  llvm::map_range(loops.getWrites(), getRootBuffer), root)))
      return;
  }
  for (memref::LoadOp load : loads) {
    auto isWithin = [](auto pair) {
      std::optional<int64_t> index = getConstantIntValue(std::get<0>(pair));
      return index && *index >= 0 && *index < std::get<1>(pair);
    };
    if (LoopOp::getAround(load) ||
        !llvm::all_of(
            llvm::zip_equal(load.getIndices(), load.getMemRefType().getShape()),
            isWithin))
      continue;
    recognizeSize(load);
  }
}

/// Of the operations for which the order does not matter.
static std::optional<AtomicRMWKind> getKind(Operation *combiner) {
  auto give = [](AtomicRMWKind kind) {
    return [=](Operation *) { return kind; };
  };
  return TypeSwitch<Operation *, std::optional<AtomicRMWKind>>(combiner)
      .Case<arith::AddIOp>(give(AtomicRMWKind::addi))
      .Case<arith::AddFOp>(give(AtomicRMWKind::addf))
      .Case<arith::MulIOp>(give(AtomicRMWKind::muli))
      .Case<arith::MulFOp>(give(AtomicRMWKind::mulf))
      .Case<arith::AndIOp>(give(AtomicRMWKind::andi))
      .Case<arith::OrIOp>(give(AtomicRMWKind::ori))
      .Case<arith::XOrIOp>(give(AtomicRMWKind::xori))
      .Case<arith::MaxSIOp>(give(AtomicRMWKind::maxs))
      .Case<arith::MinSIOp>(give(AtomicRMWKind::mins))
      .Case<arith::MaxUIOp>(give(AtomicRMWKind::maxu))
      .Case<arith::MinUIOp>(give(AtomicRMWKind::minu))
      .Case<arith::MaximumFOp>(give(AtomicRMWKind::maximumf))
      .Case<arith::MinimumFOp>(give(AtomicRMWKind::minimumf))
      .Case<arith::MaxNumFOp>(give(AtomicRMWKind::maxnumf))
      .Case<arith::MinNumFOp>(give(AtomicRMWKind::minnumf))
      .Default(std::nullopt);
}

static void recognizeAccumulation(LinalgOp op) {
  if (op.getNumDpsInits() == 0 || op.getNumReductionLoops() == 0)
    return;
  bool isScan = op.getNumDpsInits() > 1;
  Operation *combiner = findCombiner(op, isScan);
  std::optional<AtomicRMWKind> kind =
      combiner ? getKind(combiner) : std::nullopt;
  BlockArgument total = op.getRegionOutputArgs()[0];
  // A short reduction keeps its order, as it does when it is fused.
  if (!kind || !total.getType().isIntOrFloat() || storesInRegion(op) ||
      !(isScan || isLongReduction(op)))
    return;
  Value term = combiner->getOperand(combiner->getOperand(0) == total ? 1 : 0);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap kept = maps[op.getNumDpsInputs()];
  if (dependsOn(term, total) || !kept.isProjectedPermutation() ||
      !llvm::all_of(ArrayRef(maps).take_back(op.getNumDpsInits() - 1),
                    std::mem_fn(&AffineMap::isPermutation)))
    return;
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (kept.isFunctionOfDim(loop) != LoopOp(op).isParallel(loop))
      return;
  Value totals = op.getDpsInits().front();
  linalg::FillOp fill = findFill(op, totals);
  // The parts of a scan all need its start, while the last one stores its
  // total.
  if (isScan && !fill)
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value start = fill ? fill.value() : nullptr;
  Operation *sums =
      isScan ? tdk::ScanOp::create(b, *kind, op.getDpsInputs(), totals,
                                   op.getDpsInits().drop_front(), start,
                                   b.getAffineMapArrayAttr(maps))
                   .getOperation()
             : tdk::ReduceOp::create(b, *kind, op.getDpsInputs(), totals, start,
                                     b.getAffineMapArrayAttr(maps));
  SmallVector<Value> yielded = LoopOp(op).getYielded();
  yielded.front() = term;
  takeLinalgRegion(sums, op->getRegion(0), yielded,
                   op.getNumDpsInputs() + (isScan ? 1 : 0));
  supersede(op, sums);
  if (fill)
    fill.erase();
}

/// Interrupts where another pass has changed the product. It then runs in
/// order.
static WalkResult restoreProduct(memref::StoreOp store) {
  if (!store->hasAttr(marks::kProduct))
    return WalkResult::advance();
  Operation *product = store.getValue().getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product) ||
      !product->hasOneUse())
    return WalkResult::interrupt();
  auto old = product->getOperand(0).getDefiningOp<memref::LoadOp>();
  if (!old || !old->hasOneUse() || old.getMemref() != store.getMemref() ||
      !llvm::equal(old.getIndices(), store.getIndices()))
    return WalkResult::interrupt();
  ImplicitLocOpBuilder b(store.getLoc(), store);
  memref::AtomicRMWOp::create(
      b,
      isa<arith::MulFOp>(product) ? AtomicRMWKind::mulf : AtomicRMWKind::muli,
      product->getOperand(1), store.getMemref(), store.getIndices());
  store.erase();
  product->erase();
  old.erase();
  return WalkResult::advance();
}

static void recognizeScatter(LinalgOp op) {
  if (op.getNumDpsInits() != 0 || op.getNumDpsInputs() == 0 ||
      LoopOp(op).getWrites().size() != 1)
    return;
  if (op->walk(restoreProduct).wasInterrupted())
    return;
  SmallVector<int64_t> distinct;
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (LoopOp(op).isParallel(loop))
      distinct.push_back(loop);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto scatter = tdk::ScatterOp::create(b, op.getDpsInputs(), distinct,
                                        op.getIndexingMaps());
  takeLinalgRegion(scatter, op->getRegion(0), {}, op.getNumDpsInputs());
  supersede(op, scatter);
}

/// Where another pass has parted the ops, or made them depend on each other,
/// they stay apart.
static void recognizeGroup(Operation *first) {
  auto takeMark = [](Operation *op) -> ArrayRef<int64_t> {
    auto mark =
        op ? op->getAttrOfType<DenseI64ArrayAttr>(marks::kGroup) : nullptr;
    return mark ? mark.asArrayRef() : ArrayRef<int64_t>();
  };
  ArrayRef<int64_t> mark = takeMark(first);
  SmallVector<Operation *> ops;
  for (Operation *op = first;
       mark.size() == 2 &&
       takeMark(op) == ArrayRef<int64_t>{std::ssize(ops), mark[1]} &&
       tdk::isKernelOp(op);
       op = op->getNextNode())
    ops.push_back(op);
  first->removeAttr(marks::kGroup);
  if (!ops.empty() && std::ssize(ops) == mark[1] &&
      first == tdk::getLaunch(first) && tdk::findGroupObstacle(ops).empty())
    tdk::createGroup(ops);
}

/// The ops of the host code for which `test` holds, and those in their regions.
template <typename OpT>
static SmallVector<OpT> collect(ModuleOp module, function_ref<bool(OpT)> test) {
  SmallVector<OpT> ops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto found = dyn_cast<OpT>(op); found && test(found))
      ops.push_back(found);
    return isa<gpu::GPUModuleOp, LLVM::LLVMFuncOp>(op) ? WalkResult::skip()
                                                       : WalkResult::advance();
  });
  return ops;
}

static void recognizeCalls(ModuleOp module) {
  SymbolTableCollection symbols;
  llvm::SetVector<Operation *> functions;
  module.walk([&](func::CallOp call) {
    auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    if (!callee || !(recognizeSort(call, callee, symbols) ||
                     recognizeSuppression(call, callee)))
      return;
    call.erase();
    functions.insert(callee);
  });
  for (Operation *function : functions)
    if (cast<func::FuncOp>(function).isPrivate() &&
        SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
      function->erase();
}

void td::convertLinalgToKernels(ModuleOp module) {
  if (module->hasAttr(abi::kOnDevice))
    return;
  llvm::for_each(
      collect<cf::AssertOp>(module, [](cf::AssertOp) { return true; }),
      recognizeCheck);
  recognizeCalls(module);

  auto isPlain = [](LinalgOp op) {
    auto isStrided = [](Type type) {
      auto memref = dyn_cast<MemRefType>(type);
      return memref ? memref.isStrided() : !isa<ShapedType>(type);
    };
    return !LoopOp::getAround(op) && op.getOperation() == tdk::getLaunch(op) &&
           !isa<linalg::FillOp>(op) &&
           isa<linalg::YieldOp>(op.getBlock()->getTerminator()) &&
           op.getBlock()->getNumArguments() == op->getNumOperands() &&
           llvm::all_of(op->getOperandTypes(), isStrided);
  };
  llvm::MapVector<Value, llvm::SmallSetVector<linalg::FillOp, 1>> counters;
  for (LinalgOp op : collect<LinalgOp>(module, [&](LinalgOp op) {
         return op->hasAttr(marks::kCount) && isPlain(op);
       }))
    if (linalg::FillOp fill = recognizeCount(op))
      counters[getRootBuffer(fill.output())].insert(fill);
  for (auto count :
       collect<tdk::CountOp>(module, [](tdk::CountOp) { return true; }))
    if (Value root = getRootBuffer(count.getCounter());
        root.getDefiningOp<memref::AllocOp>())
      counters.try_emplace(root);
  for (auto &[root, fills] : counters)
    recognizeSizes(root, fills.getArrayRef());

  for (LinalgOp op : collect<LinalgOp>(module, isPlain))
    (op->hasAttr(marks::kUnordered) ? recognizeScatter
                                    : recognizeAccumulation)(op);
  // What the sum of some counts has stored.
  for (memref::LoadOp load :
       collect<memref::LoadOp>(module, [](memref::LoadOp load) {
         return load->hasAttr(marks::kBounded) && !LoopOp::getAround(load) &&
                load.getType().isSignlessInteger(64) &&
                getRootBuffer(load.getMemref())
                    .getDefiningOp<memref::AllocOp>();
       }))
    recognizeSize(load);
  SmallVector<Operation *> marked;
  module.walk([&](Operation *op) {
    if (op->hasAttr(marks::kGroup))
      marked.push_back(op);
  });
  llvm::for_each(marked, recognizeGroup);
}
