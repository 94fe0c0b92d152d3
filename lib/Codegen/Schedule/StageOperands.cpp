//===- StageOperands.cpp - Copies of what lies the wrong way --------------===//
//
// The vectors of a kernel run along one loop, which its output decides. An
// input that is far apart along that loop takes a load for each element, and a
// cache line or a sector too. A map turns one such input itself, and so do
// short rows. Any other is first copied to the kernel's order, if a fast
// schedule can do that. Where the inputs outweigh the outputs, the kernel takes
// their order instead, and the outputs are copied afterwards.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/Loops/Contraction.h"
#include "Codegen/Patterns/Interleaving.h"
#include "Codegen/Patterns/Transposition.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::td {
#define GEN_PASS_DEF_STAGEOPERANDSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

/// For fewer points, another kernel costs more than it saves.
static constexpr int64_t kManyPoints = 1 << 15;
/// Shuffles serve a step up to this long.
static constexpr int64_t kLongestShuffledStep = 4;
/// The longest row of which a tile is turned on the stack.
static constexpr int64_t kLongestTurnedRow = 512;
static constexpr int64_t kFullVector = 16;

namespace {
/// The static sizes of a memref or of an op's loops, and a stride for each.
struct Steps {
  SmallVector<int64_t> sizes, strides;

  static std::optional<Steps> get(const SymbolicLayout &layout) {
    Steps steps;
    for (auto [size, stride] : llvm::zip_equal(layout.sizes, layout.strides)) {
      if (!size.isConstant() || !stride.isConstant())
        return std::nullopt;
      steps.sizes.push_back(size.getStatic());
      steps.strides.push_back(size == 1 ? 0 : std::abs(stride.getStatic()));
    }
    return steps;
  }

  int64_t countElements() const {
    int64_t count = 1;
    for (auto [size, stride] : llvm::zip_equal(sizes, strides))
      count = saturatingProduct(count, stride == 0 ? 1 : size);
    return count;
  }
  size_t getFastest() const {
    return std::ranges::min_element(
               strides, {}, [](int64_t x) { return x == 0 ? kMaxInt : x; }) -
           strides.begin();
  }
};

class OperandStager {
public:
  OperandStager(LoopOp op, Operation *launch, ArrayRef<Value> written,
                SymbolTableCollection &symbols)
      : op(op), launch(launch), written(written), host(launch, symbols),
        extents(getExtents(op, host)),
        points(productOf(extents).getConstant().value_or(0)) {}

  void run() {
    // A product packs its factors itself.
    if (points < kManyPoints || isContraction(op))
      return;
    findLead();
    if (!isInterleaved()) {
      if (isMap() ? followManyInputs() : hasMisorderedTotals())
        stageOutputs();
      for (size_t number : llvm::seq(op.getInputs().size()))
        stageOperand(number);
    }
    op.getBlock().walk<WalkOrder::PreOrder>([&](Operation *nested) {
      if (auto load = dyn_cast<memref::LoadOp>(nested))
        stageLoad(load);
      return isa<LoopLikeOpInterface>(nested) ? WalkResult::skip()
                                              : WalkResult::advance();
    });
  }

private:
  /// Along the op's loops.
  std::optional<Steps> getSteps(size_t number) {
    Value operand = op->getOperand(number);
    AffineMap map = op.getMaps()[number];
    if (!isa<MemRefType>(operand.getType()) ||
        !map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return std::nullopt;
    SymbolicLayout layout{extents, Exprs(extents.size(), Expr(0))};
    for (auto [index, stride] : llvm::zip_equal(
             map.getResults(), host.getBuffer(operand).layout.strides))
      (void)addIndex(index, stride, layout);
    return Steps::get(layout);
  }

  /// The first output that has an element for most points leads; or else
  /// an input that has one for many. A scatter goes in the order of its loops.
  void findLead() {
    size_t inputs = op.getInputs().size(), all = op.getMaps().size();
    for (size_t turn : llvm::seq(isa<tdk::ScatterOp>(*op) ? 0 : all)) {
      size_t number = (inputs + turn) % all;
      std::optional<Steps> steps = getSteps(number);
      if (!steps || steps->countElements() * (number < inputs ? 8 : 2) < points)
        continue;
      if (number >= inputs || fastLoops.empty())
        fastLoops.push_back(steps->getFastest());
      if (lead.sizes.empty())
        lead = *steps;
    }
    if (lead.sizes.empty()) {
      lead = *Steps::get(SymbolicLayout::rowMajor(extents));
      fastLoops.push_back(lead.getFastest());
    }
    along = fastLoops.front();
  }

  bool isMap() const {
    return isa<linalg::LinalgOp>(*op) &&
           llvm::all_of(llvm::seq(op.getNumLoops()),
                        [&](unsigned loop) { return op.isParallel(loop); });
  }
  Computation describe(LoopOp map) {
    Payload body = Payload::whole(map);
    return {LoopNest::get(map, body.getInputs(), host), body, map};
  }
  bool isInterleaved() {
    if (!isMap())
      return false;
    Computation map = describe(op);
    return Interleaving::find(map.nest, map.body).has_value();
  }

  /// Lets the inputs of a map lead, if several lie the same other way.
  bool followManyInputs() {
    constexpr int64_t kManyInputs = 3;
    SmallVector<Steps> across;
    for (size_t number : llvm::seq(op.getInputs().size()))
      if (std::optional<Steps> input = getSteps(number);
          input && input->countElements() >= points / 4 &&
          input->strides[input->getFastest()] == 1 &&
          input->sizes[input->getFastest()] >= kFullVector &&
          input->getFastest() != along &&
          (across.empty() || input->getFastest() == across[0].getFastest()))
        across.push_back(*input);
    auto isUnused = [](Value x) { return x.use_empty(); };
    if (std::ssize(across) < kManyInputs * std::ssize(op.getOutputs()) ||
        !llvm::all_of(
            op.getBlock().getArguments().drop_front(op.getInputs().size()),
            isUnused) ||
        !hasKnownOutputs())
      return false;
    lead = across[0];
    along = lead.getFastest();
    return true;
  }

  bool hasKnownOutputs() {
    return llvm::all_of(
        llvm::seq(op.getInputs().size(), op.getMaps().size()),
        [&](size_t number) { return getSteps(number).has_value(); });
  }

  /// Whether it only stores a total of each row, in another order than its
  /// input's.
  bool hasMisorderedTotals() {
    auto reduce = dyn_cast<tdk::ReduceOp>(*op);
    auto rows = dyn_cast<tdk::RowsOp>(*op);
    auto isIndex = [](Operation &x) { return isa<tdk::IndexOp>(x); };
    if (!((reduce && reduce.getStart()) || (rows && !rows.getReloads())) ||
        op.getOutputs().size() != 1 || op.getWrites().size() != 1 ||
        llvm::any_of(op.getBlock(), isIndex) || !hasKnownOutputs())
      return false;
    Steps totals = *getSteps(op.getInputs().size());
    SmallVector<size_t> loops;
    for (auto [loop, stride] : llvm::enumerate(totals.strides))
      if (stride != 0)
        loops.push_back(loop);
    std::ranges::sort(loops, {},
                      [&](size_t loop) { return totals.strides[loop]; });
    auto getStride = [&](size_t loop) { return lead.strides[loop]; };
    return totals.countElements() <= points / kFullVector &&
           !llvm::is_contained(llvm::map_range(loops, getStride), 0) &&
           !std::ranges::is_sorted(loops, {}, getStride);
  }

  void stageOutputs() {
    HostBuilder after(launch, host.symbols);
    after.setInsertionPointAfter(launch);
    for (size_t number :
         llvm::seq(op.getInputs().size(), op.getMaps().size())) {
      Value output = op->getOperand(number);
      Temporary staged =
          allocate(output, rankDimensions(number, getSteps(number)->strides));
      op->setOperand(number, staged.whole);
      linalg::CopyOp::create(after, staged.distinct, staged.original);
      memref::DeallocOp::create(after, staged.storage);
    }
  }

  /// For `allocate`: the order of the lead. The operand moves along a loop
  /// unless its entry in `strides` is 0.
  SmallVector<int64_t> rankDimensions(size_t number,
                                      ArrayRef<int64_t> strides) {
    auto rank = [&](AffineExpr index) -> int64_t {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop || strides[loop.getPosition()] == 0)
        return 0;
      int64_t stride = lead.strides[loop.getPosition()];
      return stride == 0 ? kMaxInt : stride;
    };
    return llvm::map_to_vector(op.getMaps()[number].getResults(), rank);
  }

  bool isTurnedByKernel(const Steps &input) {
    if (isMap())
      return !std::exchange(hasTurnedInput, true);
    size_t fastest = input.getFastest();
    if (!isa<tdk::RowsOp>(*op) || input.strides[fastest] != 1)
      return false;
    if (llvm::is_contained(fastLoops, fastest))
      return true;
    int64_t length = 1;
    for (auto [loop, size] : llvm::enumerate(lead.sizes))
      length *= op.isParallel(loop) ? 1 : size;
    if (op.isParallel(fastest) == op.isParallel(along))
      return !op.isParallel(along);
    return length <= kLongestTurnedRow;
  }

  /// The loop that would make a short fastest one long, if all operands
  /// continued along it.
  std::optional<size_t> findContinuation() const {
    size_t next =
        llvm::find(lead.strides, lead.strides[along] * lead.sizes[along]) -
        lead.strides.begin();
    bool countsSteps = llvm::any_of(op.getBlock(), [&](Operation &nested) {
      return nested.getNumResults() == 1 &&
             getLoopOf(nested.getResult(0)) == along;
    });
    if (lead.sizes[along] >= kFullVector || next == lead.sizes.size() ||
        countsSteps || op.isParallel(next) != op.isParallel(along))
      return std::nullopt;
    return next;
  }

  void stageOperand(size_t number) {
    std::optional<Steps> input = getSteps(number);
    if (!input || op.getBlock().getArgument(number).use_empty())
      return;
    SmallVector<int64_t> &strides = input->strides;
    std::optional<size_t> next = findContinuation();
    bool breaksRuns = next && isa<tdk::RowsOp, tdk::ScanOp>(*op) &&
                      input->countElements() >= points / kFullVector &&
                      strides[*next] != strides[along] * lead.sizes[along];
    bool isRepeated = input->countElements() <= points / (2 * kFullVector);
    // Under a short repeat, no schedule turns it.
    size_t loop = next && isMap() && strides[along] == 0 ? *next : along;
    if (!breaksRuns &&
        (strides[loop] <= kLongestShuffledStep ||
         (!isRepeated && (input->getFastest() == loop ||
                          (loop == along && isTurnedByKernel(*input))))))
      return;
    if (breaksRuns)
      strides[along] = strides[*next] = 1;
    SmallVector<int64_t> ranks = rankDimensions(number, strides);
    if (Value staged =
            copy(op->getOperand(number), ranks, breaksRuns || isRepeated))
      op->setOperand(number, staged);
  }

  bool variesAlong(Value index) {
    llvm::SetVector<Value> sources(llvm::from_range, ValueRange(index));
    for (size_t next = 0; next < sources.size(); ++next) {
      Value value = sources[next];
      auto argument = dyn_cast<BlockArgument>(value);
      if (argument && argument.getOwner() == &op.getBlock()) {
        std::optional<Steps> steps =
            argument.getArgNumber() < op.getInputs().size()
                ? getSteps(argument.getArgNumber())
                : std::nullopt;
        if (!steps || steps->strides[along] != 0)
          return true;
      } else if (getLoopOf(value) == along) {
        return true;
      } else if (!argument && op->isProperAncestor(value.getDefiningOp())) {
        value.getDefiningOp()->walk(
            [&](Operation *x) { sources.insert_range(x->getOperands()); });
      }
    }
    return false;
  }

  void stageLoad(memref::LoadOp load) {
    Value source = load.getMemref();
    std::optional<Steps> steps = Steps::get(host.getBuffer(source).layout);
    if (!steps || steps->countElements() / 2 > points ||
        lead.sizes[along] < kFullVector / 2)
      return;
    SmallVector<size_t> moving;
    for (auto [dim, index] : llvm::enumerate(load.getIndices()))
      if (steps->strides[dim] != 0 && variesAlong(index))
        moving.push_back(dim);
    if (moving.size() != 1 || steps->strides[moving[0]] == 1)
      return;
    SmallVector<int64_t> ranks = steps->strides;
    ranks[moving[0]] = -1;
    auto [known, isNew] = copies.try_emplace({source, moving[0]});
    if (isNew)
      known->second = copy(source, ranks, /*isForced=*/false);
    if (known->second)
      load.getMemrefMutable().assign(known->second);
  }

  struct Temporary {
    Value storage;
    /// Its view with all of the sizes; that without broadcasts; and the same of
    /// the memref that it stands for.
    Value whole, distinct, original;
  };

  /// Dense, with the dimensions of `like` in the order of `ranks`, the least
  /// one innermost. Those of rank 0 are broadcast.
  Temporary allocate(Value like, ArrayRef<int64_t> ranks) {
    SymbolicLayout from = host.getBuffer(like).layout,
                   whole{from.sizes, Exprs(ranks.size(), Expr(0))};
    auto order = llvm::to_vector(llvm::seq(ranks.size()));
    std::ranges::sort(order, {},
                      [&](size_t dim) { return std::pair(ranks[dim], dim); });
    Expr count = 1;
    for (size_t dim : order) {
      if (ranks[dim] == 0)
        from.sizes[dim] = 1;
      else
        whole.strides[dim] = std::exchange(count, count * from.sizes[dim]);
    }
    Value storage = memref::AllocOp::create(
        host, MemRefType::get(count.getStatic(), getElementTypeOrSelf(like)));
    return {storage, host.createView(storage, whole),
            host.createView(storage, {from.sizes, whole.strides}),
            host.createView(getRootBuffer(like), from)};
  }

  /// A view like `source`, of such a copy. Null if the launch writes the
  /// source; or if the copy is slow, unless `isForced`.
  Value copy(Value source, ArrayRef<int64_t> ranks, bool isForced) {
    Value root = getRootBuffer(source);
    if (!llvm::all_of(written, [&](Value x) { return areApart(x, root); }))
      return {};
    Temporary staged = allocate(source, ranks);
    auto copying =
        linalg::CopyOp::create(host, staged.original, staged.distinct);
    Computation map = describe(copying.getOperation());
    std::optional<Transposition> turn = Transposition::find(map.nest);
    if (!isForced && !(turn && isProved(turn->hasLongRuns())) &&
        !Interleaving::find(map.nest, map.body)) {
      copying->erase();
      for (Value unused : {staged.whole, staged.distinct, staged.storage})
        unused.getDefiningOp()->erase();
      return {};
    }
    OpBuilder after(launch->getBlock(), std::next(launch->getIterator()));
    memref::DeallocOp::create(after, op->getLoc(), staged.storage);
    return staged.whole;
  }

  LoopOp op;
  Operation *launch;
  ArrayRef<Value> written;
  HostBuilder host;
  Exprs extents;
  int64_t points;
  /// The operand whose order the kernel follows, and its fastest loop.
  Steps lead;
  size_t along = 0;
  /// That loop, and those of the other large outputs.
  SmallVector<size_t> fastLoops;
  bool hasTurnedInput = false;
  /// Of what is loaded, by the dimension that is made the fastest.
  DenseMap<std::pair<Value, size_t>, Value> copies;
};

struct StageOperands : td::impl::StageOperandsPassBase<StageOperands> {
  void runOnOperation() override {
    // Its launches are settled.
    if (getOperation()->hasAttr(tdk::TDKDialect::kWaitsPlaced))
      return;
    SmallVector<Operation *> launches;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isa<tdk::GroupOp>(op) && !tdk::isKernelOp(op))
        return WalkResult::advance();
      launches.push_back(op);
      return WalkResult::skip();
    });
    SymbolTableCollection symbols;
    for (Operation *launch : launches) {
      SmallVector<Operation *> members = tdk::getMembers(launch);
      // These give their rows to the other members as they find them.
      if (llvm::any_of(
              members,
              llvm::IsaPred<tdk::CompactOp, tdk::SortOp, tdk::CountOp>))
        continue;
      llvm::erase_if(members, [](Operation *op) { return !LoopOp(op); });
      llvm::SetVector<Value> written;
      for (LoopOp member : members)
        written.insert_range(
            llvm::map_range(member.getWrites(), getRootBuffer));
      for (LoopOp member : members)
        OperandStager(member, launch, written.getArrayRef(), symbols).run();
    }
  }
};
} // namespace
