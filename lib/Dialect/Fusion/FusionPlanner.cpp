//===- FusionPlanner.cpp - Which ops of a block share a kernel ------------===//
//
// From the last op to the first, each op that would launch a kernel either
// joins the group of its consumers, with the views between them, or is stored
// and starts a group. No member reads a stored result of its own group, so
// there is no cycle, and no kernel reads what it writes.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Fusion/FusionPlanner.h"

#include "Dialect/Fusion/Staging.h"
#include "TensorDialect/Dialect/Analysis/FusionPlan.h"
#include "TensorDialect/Symbolic/LeafSearch.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::td;

/// These bound a kernel's code and parameters.
static constexpr size_t kMaxGroupOps = 96, kMaxAccesses = 8, kMaxInputs = 32;
/// Siblings share no code, and a schedule divides them among launches.
static constexpr size_t kSiblingsFactor = 4;
/// What the cost model takes a dynamic size to be.
static constexpr int64_t kAssumedSize = 1024;

static double estimateBytes(Value tensor) {
  auto count =
      static_cast<double>(getElementBytes(getElementTypeOrSelf(tensor)));
  for (int64_t size : cast<ShapedType>(tensor.getType()).getShape())
    count *=
        static_cast<double>(ShapedType::isStatic(size) ? size : kAssumedSize);
  return count;
}

/// Only in a group is it unrolled, and so runs in vectors.
static bool isShortReduction(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && structured.getNumReductionLoops() != 0 &&
         !isLongReduction(op);
}

static bool mayGatherAll(OpOperand &use) {
  auto gather = dyn_cast<GatherOp>(use.getOwner());
  return gather && &use == &gather.getSourceMutable() &&
         (!gather.getType().hasStaticShape() ||
          estimateBytes(gather) >= estimateBytes(use.get()));
}

/// As the flat index does that TOSA sums from coordinates.
static bool givesOnlyIndices(Operation *op) {
  return llvm::all_of(op->getUses(), [](OpOperand &use) {
    auto gather = dyn_cast<GatherOp>(use.getOwner());
    return gather && &use != &gather.getSourceMutable();
  });
}

static remark::RemarkOpts named(StringRef name) {
  return remark::RemarkOpts::name(name).category("td-fuse");
}

namespace {

/// Only groups of one kind merge, and those that are alone never do.
enum class GroupKind : uint8_t { Plain, Count, Alone };

struct Group {
  SmallVector<Operation *> ops;
  /// The last op, and the first that uses one of the stored results.
  size_t position, firstUse;
  GroupKind kind;
  size_t inputs;
};

struct Member {
  size_t group;
  /// Names each different place at which one point of a kernel needs the op.
  llvm::SmallSetVector<size_t, 2> accesses;
  /// Whether several points need the same element.
  bool isRepeated = false;
  /// Whether a gather picks its elements, and may pick more than it has.
  bool isGathered = false;
  /// The stored op that it feeds, if only pointwise ops lie between.
  Operation *pointwiseRoot = nullptr;
};

/// Where an op's result goes, through its views.
struct Consumers {
  SmallVector<Operation *> views;
  llvm::SmallSetVector<size_t, 2> groups;
  Member demand{};
};

class Planner {
public:
  Planner(Block &block, const FusionSettings &settings,
          LayoutAnalysis &analysis)
      : block(block), settings(settings), analysis(analysis) {
    for (auto [index, op] : llvm::enumerate(block))
      positions[&op] = index;
    auto function = dyn_cast<FunctionOpInterface>(block.getParentOp());
    for (unsigned result : llvm::seq(function ? function.getNumResults() : 0))
      if (auto number = function.getResultAttrOfType<IntegerAttr>(
              result, TDDialect::kUpdates))
        updated.insert(function.getArgument(number.getValue().getZExtValue()));
  }

  std::vector<SmallVector<Operation *>> plan() {
    for (Operation &op : llvm::reverse(block))
      place(&op);
    if (settings.horizontal) {
      mergeCounts();
      mergeSiblings();
    }
    std::vector<SmallVector<Operation *>> result;
    for (Group &group : groups) {
      // Alone, these take a kernel for each of their parts.
      auto sole =
          group.ops.size() == 1 ? dyn_cast<FusibleOp>(group.ops[0]) : nullptr;
      bool hasParts = sole && sole.hasParts();
      bool isWorthIt = settings.singleton || hasParts ||
                       llvm::any_of(group.ops, isShortReduction);
      if (group.ops.size() < (isWorthIt ? 1U : 2U))
        continue;
      std::ranges::sort(group.ops, {},
                        [&](Operation *op) { return positions[op]; });
      result.push_back(std::move(group.ops));
    }
    return result;
  }

private:
  bool isCertainCopy(Operation *op) {
    return !mayBeView(op) || isRefuted(analysis.getPlacement(op).shares);
  }

  /// A contiguous that may be a view can still end a group: of a tensor that is
  /// never stored, it is always a copy.
  bool mayLaunch(Operation *op) {
    return isCertainCopy(op) || (isa<ContiguousOp>(op) &&
                                 !isProved(analysis.getPlacement(op).shares));
  }

  /// Whether a reshape's sizes have no known relation to its source's. Finding
  /// an element through it would take a division for each dimension, and no
  /// vectors.
  bool hidesIndices(Operation *op) {
    return isa<ReshapeOp>(op) &&
           productOf(analysis.getSizes(op->getOperand(0))) !=
               productOf(analysis.getSizes(op->getResult(0)));
  }

  void place(Operation *op) {
    if ((!isa<CountingOp>(op) &&
         llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>)) ||
        op->use_empty() || matchPattern(op, m_Constant()) ||
        isa<tensor::EmptyOp>(op))
      return;
    if (StringRef obstacle = settings.findObstacle(op); !obstacle.empty()) {
      remark::missed(op->getLoc(), named("NotFused")) << obstacle;
      return;
    }
    if (!mayLaunch(op))
      return;
    Consumers consumers;
    StringRef reason = collectConsumers(op, consumers);
    if (reason.empty())
      reason = weigh(op, consumers);
    if (reason.empty())
      return join(op, consumers);
    remark::missed(op->getLoc(), named("Stored")) << reason;

    size_t firstUse = positions.size();
    for (Operation *user : op->getUsers())
      if (Operation *ancestor = block.findAncestorOpInBlock(*user))
        firstUse = std::min(firstUse, positions[ancestor]);
    Member &member = members[op];
    member.group = groups.size();
    member.accesses.insert(groups.size());
    member.pointwiseRoot = op;
    GroupKind kind = getFusionKind(op) == FusionKind::Count ? GroupKind::Count
                     : endsGroup(op) || !isCertainCopy(op)  ? GroupKind::Alone
                                                            : GroupKind::Plain;
    groups.push_back(
        {{op}, positions[op], firstUse, kind, op->getNumOperands()});
  }

  /// Adds what `use` needs to `consumers`. `path` names the views before it.
  void addDemand(OpOperand &use, size_t path, bool isRepeated,
                 Consumers &consumers) {
    Operation *user = use.getOwner();
    const Member &member = members[user];
    bool keepsPlace = getAccess(use) == Access::SamePlace;
    Operation *root =
        path == 0 && isPointwise(user) ? member.pointwiseRoot : nullptr;
    Operation *&common = consumers.demand.pointwiseRoot;
    common = consumers.groups.empty() || common == root ? root : nullptr;
    for (size_t access : member.accesses)
      consumers.demand.accesses.insert(
          keepsPlace && path == 0
              ? access
              : size_t{llvm::hash_combine(access, path,
                                          keepsPlace ? nullptr : &use)});
    consumers.demand.isRepeated |=
        isRepeated || member.isRepeated || getAccess(use) == Access::Repeated;
    consumers.demand.isGathered |= member.isGathered || mayGatherAll(use);
    consumers.groups.insert(member.group);
  }

  /// Returns why the result must be stored, if it must.
  StringRef collectConsumers(Operation *op, Consumers &consumers) {
    if (StringRef reason = findStoringKind(op); !reason.empty())
      return reason;
    struct Item {
      Value value;
      size_t path;
      bool isRepeated;
    };
    SmallVector<Item> worklist = {{op->getResult(0), 0, false}};
    size_t uses = 0;
    bool mayBeShared = false;
    while (!worklist.empty()) {
      auto [value, path, isRepeated] = worklist.pop_back_val();
      for (OpOperand &use : value.getUses()) {
        Operation *user = use.getOwner();
        if (members.contains(user)) {
          addDemand(use, path, isRepeated, consumers);
          mayBeShared |= !isCertainCopy(user) && !absorbed.contains(user);
          ++uses;
          continue;
        }
        if (user->getBlock() != &block || !mayBeView(user) ||
            user->use_empty() || !settings.findObstacle(user).empty())
          return "it is used by an op that is not fused";
        consumers.views.push_back(user);
        worklist.push_back({user->getResult(0), llvm::hash_combine(path, user),
                            isRepeated || getAccess(use) == Access::Repeated});
        if (consumers.views.size() > kMaxGroupOps)
          return "the group would be too large";
      }
    }
    if (hidesIndices(op) || llvm::any_of(consumers.views, [&](Operation *view) {
          return hidesIndices(view);
        }))
      return "a reshape to sizes that are known only at run time lies between";
    // A stored contiguous becomes a copy, which must be all that anyone can
    // see.
    if (mayBeShared && (uses > 1 || !isCertainCopy(op)))
      return kMayBeShared;
    return "";
  }

  bool readsUpdatedArgument(Operation *op) {
    return llvm::any_of(getReads(op), [&](Value input) {
      return updated.contains(analysis.getInfo(input).root);
    });
  }

  /// Whether it is a short reduction of several terms, with many results. Only
  /// a map unrolls a pixel, whose elements it then reads once.
  static bool isCostlyToRepeat(Operation *op, bool isInMaps) {
    constexpr int64_t kFewPlanes = 4, kLargePlane = 1 << 14;
    if (!isShortReduction(op))
      return false;
    auto reduction = cast<linalg::LinalgOp>(op);
    auto type = cast<ShapedType>(op->getResult(0).getType());
    SmallVector<int64_t> extents = reduction.getStaticLoopRanges();
    if (!type.hasStaticShape() || type.getNumElements() < kLargePlane ||
        llvm::product_of(extents) <= kFewPlanes * type.getNumElements())
      return false;
    AffineMap kept = reduction.getIndexingMapsArray().back();
    return !isInMaps ||
           llvm::none_of(reduction.getDpsInputOperands(), [&](OpOperand *use) {
             ArrayRef<AffineExpr> indices =
                 reduction.getMatchingIndexingMap(use).getResults();
             return !indices.empty() && isa<AffineDimExpr>(indices.back()) &&
                    !kept.getResultPosition(indices.back());
           });
  }

  /// Returns why storing the result is better than computing it at each use.
  StringRef weigh(Operation *op, const Consumers &consumers) {
    // The pieces of a write kernel share their loads and their arithmetic.
    bool isSelected = counts.findsIn(analysis.getSizes(op->getResult(0)));
    if (consumers.demand.accesses.size() > kMaxAccesses * (isSelected ? 2 : 1))
      return kTooManyPlaces;
    if (getFusionKind(op) == FusionKind::Scan &&
        (!consumers.demand.pointwiseRoot ||
         scanned.contains(consumers.demand.pointwiseRoot)))
      return kAfterScan;

    if (isStaged(op, analysis))
      return "a selection would read its input across the order of memory";

    auto isScatter = [&](size_t group) {
      return isa<ScatterOp>(groups[group].ops.front());
    };
    if (llvm::any_of(consumers.groups, isScatter) && readsUpdatedArgument(op))
      return "it reads an argument that a scatter updates in place";

    bool isRecomputed = consumers.demand.isRepeated ||
                        (consumers.demand.accesses.size() > 1 && !isSelected);
    if (isRecomputed && isCostly(op))
      return "it is costly, and would be computed more than once";
    bool isInMaps = llvm::all_of(consumers.groups, [&](size_t group) {
      return groups[group].kind == GroupKind::Plain;
    });
    if ((consumers.demand.isRepeated && isCostlyToRepeat(op, isInMaps)) ||
        (consumers.demand.isGathered && isShortReduction(op) &&
         !givesOnlyIndices(op)))
      return "it would read all its terms again at each use";
    auto parted = dyn_cast<FusibleOp>(op);
    if (parted && parted.hasParts() && consumers.demand.isRepeated &&
        llvm::any_of(consumers.groups, [&](size_t group) {
          return isLongReduction(groups[group].ops.front());
        }))
      return "a reduction would branch at each of its repeats";
    double read = 0, written = estimateBytes(op->getResult(0));
    for (Value input : getReads(op))
      read += estimateBytes(input);
    if (auto fusible = dyn_cast<FusibleOp>(op);
        fusible && fusible.isSelective())
      read = written;
    auto accesses = static_cast<double>(consumers.demand.accesses.size());
    if (accesses * read > read + (1 + accesses) * written)
      return "storing it moves fewer bytes than computing it at each use";

    Group merged{{},
                 0,
                 positions.size(),
                 groups[consumers.groups.front()].kind,
                 op->getNumOperands()};
    size_t ops = 1 + consumers.views.size();
    for (size_t index : consumers.groups) {
      ops += groups[index].ops.size();
      combine(merged, groups[index]);
    }
    if (ops > kMaxGroupOps ||
        merged.inputs > kMaxInputs + consumers.groups.size())
      return "the group would be too large";
    if (consumers.groups.size() > 1 &&
        !(settings.horizontal && isValid(merged)))
      return "its consumers cannot share a kernel";
    return "";
  }

  static void combine(Group &into, const Group &from) {
    into.position = std::max(into.position, from.position);
    into.firstUse = std::min(into.firstUse, from.firstUse);
    if (into.kind != from.kind)
      into.kind = GroupKind::Alone;
    into.inputs += from.inputs;
  }
  static bool isValid(const Group &merged) {
    return merged.kind != GroupKind::Alone && merged.position < merged.firstUse;
  }

  void merge(size_t into, size_t from) {
    combine(groups[into], groups[from]);
    for (Operation *op : std::exchange(groups[from].ops, {})) {
      members[op].group = into;
      groups[into].ops.push_back(op);
    }
  }

  void join(Operation *op, Consumers &consumers) {
    size_t index = consumers.groups.front();
    for (size_t other : llvm::drop_begin(consumers.groups))
      merge(index, other);
    consumers.demand.group = index;
    if (getFusionKind(op) == FusionKind::Scan)
      scanned.insert(std::exchange(consumers.demand.pointwiseRoot, nullptr));
    consumers.views.push_back(op);
    for (Operation *joined : consumers.views) {
      members[joined] = consumers.demand;
      absorbed.insert(joined);
      groups[index].ops.push_back(joined);
    }
    groups[index].inputs += std::max<size_t>(getReads(op).size(), 1) - 1;
    remark::passed(op->getLoc(), named("Fused"))
        << "it is computed by its consumers";
  }

  /// The two groups as one, without their ops.
  Group unite(size_t a, size_t b) const {
    Group merged{{}, 0, positions.size(), groups[a].kind, 0};
    combine(merged, groups[a]);
    combine(merged, groups[b]);
    return merged;
  }

  /// However many counts there are, and whatever they read, they share a wait.
  void mergeCounts() {
    std::optional<size_t> open;
    for (CountingOp op : block.getOps<CountingOp>()) {
      if (!members.contains(op) || members[op].group == open)
        continue;
      size_t index = members[op].group;
      if (!open || !isValid(unite(*open, index))) {
        open = index;
        continue;
      }
      remark::passed(op.getLoc(), named("Merged"))
          << "it shares a wait with an earlier count";
      merge(*open, index);
    }
  }

  /// Merges each group with the latest one before it that reads the same
  /// tensor. All flags count as one, so that selections share a write kernel.
  void mergeSiblings() {
    DenseMap<Value, Operation *> readers;
    for (size_t index = groups.size(); index-- > 0;) {
      if (groups[index].kind != GroupKind::Plain)
        continue;
      llvm::SetVector<Value> roots;
      for (Operation *op : groups[index].ops)
        for (Value input : getReads(op))
          roots.insert(input.getDefiningOp<CountOp>()
                           ? Value()
                           : analysis.getInfo(input).root);
      for (Value root : roots) {
        Operation *reader =
            std::exchange(readers[root], groups[index].ops.front());
        size_t other = reader ? members[reader].group : index;
        Group merged = unite(index, other);
        if (other == index || !isValid(merged) ||
            merged.inputs > kSiblingsFactor * kMaxInputs ||
            groups[index].ops.size() + groups[other].ops.size() >
                kSiblingsFactor * kMaxGroupOps)
          continue;
        remark::passed(groups[other].ops.front()->getLoc(), named("Merged"))
            << "it shares a kernel with another reader of its input";
        merge(index, other);
      }
    }
  }

  Block &block;
  const FusionSettings &settings;
  LayoutAnalysis &analysis;
  LeafSearch counts{isCount};
  DenseMap<Operation *, size_t> positions;
  std::vector<Group> groups;
  DenseMap<Operation *, Member> members;
  /// The members whose results are not stored.
  DenseSet<Operation *> absorbed;
  /// The stored ops that compute a running sum.
  DenseSet<Operation *> scanned;
  /// The arguments that results update.
  DenseSet<Value> updated;
};

} // namespace

std::vector<SmallVector<Operation *>>
td::planFusion(Block &block, const FusionSettings &settings,
               LayoutAnalysis &analysis) {
  return Planner(block, settings, analysis).plan();
}
