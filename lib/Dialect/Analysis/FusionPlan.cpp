//===- FusionPlan.cpp - What the kernels of one group store ---------------===//

#include "TensorDialect/Dialect/Analysis/FusionPlan.h"

using namespace mlir;
using namespace mlir::td;

StringRef td::findStoringKind(Operation *op) {
  if (endsGroup(op))
    return "an element of it needs more than a few others";
  return getFusionKind(op) == FusionKind::StoredMap ? "it has too many parts"
                                                    : "";
}

namespace {
/// What it takes to compute an op wherever a kernel needs it. The fuser keeps
/// within these bounds; in another's group, an op that passes them is stored.
struct Demand {
  int64_t depth = 0, places = 1;

  static Demand get(Operation *op, const DenseMap<Operation *, Demand> &known) {
    Demand demand{0, 0};
    int64_t pointwise = 0;
    for (Operation *user : op->getUsers()) {
      Demand above = known.lookup(user);
      demand.depth = std::max(demand.depth, above.depth + 1);
      if (isPointwise(user))
        pointwise = std::max(pointwise, above.places);
      else
        demand.places += above.places;
    }
    demand.places += pointwise;
    return demand;
  }
  bool isTooHigh() const { return depth > 128 || places > 256; }
};
} // namespace

FusionPlan::FusionPlan(ArrayRef<Operation *> ops, LayoutAnalysis &analysis,
                       EscapeCounts &escapes) {
  for (Operation *op : ops) {
    if (StringRef obstacle = findFusionObstacle(op); obstacle.empty())
      members.push_back(op);
    else
      violations[op] = obstacle;
  }
  isIndependent = violations.empty();
  DenseSet<Operation *> inside(members.begin(), members.end()), computed;
  auto isInside = [&](Operation *op) { return inside.contains(op); };
  // A stored op gets fresh row-major storage. A contiguous that might be a view
  // may too, if it is all that is seen of the group's own storage.
  auto computesOperands = [&](Operation *op) {
    if (computed.contains(op) || !mayBeView(op) ||
        isRefuted(analysis.getPlacement(op).shares))
      return true;
    TensorInfo info = analysis.getInfo(op->getResult(0));
    return isa<ContiguousOp>(op) && info.rootKind == RootKind::Fresh &&
           isInside(info.root.getDefiningOp()) &&
           escapes.get(info.root) == escapes.get(op->getResult(0));
  };

  // The stored op that an op feeds, if only pointwise ops lie between.
  DenseMap<Operation *, Operation *> roots;
  DenseMap<Operation *, Demand> demands;
  for (Operation *op : llvm::reverse(members)) {
    bool isYielded = op->use_empty() || !llvm::all_of(op->getUsers(), isInside);
    Demand demand = Demand::get(op, demands);
    Operation *root = isYielded ? nullptr : roots.lookup(*op->user_begin());
    for (Operation *user : op->getUsers())
      if (!isPointwise(user) || roots.lookup(user) != root)
        root = nullptr;
    bool isScan = getFusionKind(op) == FusionKind::Scan;

    StringRef reason = findStoringKind(op);
    if (reason.empty() && !isYielded)
      reason = demand.isTooHigh() ? kTooManyPlaces
               : !llvm::all_of(op->getUsers(), computesOperands) ? kMayBeShared
               : isScan && (!root || scans.contains(root)) ? kAfterScan
                                                           : StringLiteral("");
    if (!isYielded && reason.empty()) {
      computed.insert(op);
      unstored.push_back(op->getResult(0));
      demands[op] = demand;
      if (isScan)
        scans[root] = op;
      else
        roots[op] = root;
      continue;
    }
    if (isScan)
      scans[op] = op;
    else
      roots[op] = op;
    if (!isYielded)
      violations[op] = reason;
    isIndependent &= getFusionKind(op) != FusionKind::Root &&
                     llvm::none_of(op->getUsers(), isInside);
  }
}
