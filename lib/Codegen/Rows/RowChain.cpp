//===- RowChain.cpp - Loop ops that work on the same rows -----------------===//
//
// Each op has merged and ordered its loops in its own way. A buffer that two
// ops share, the anchor, tells which of their loops are the same.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Rows/RowChain.h"

using namespace mlir;
using namespace mlir::td;
using Link = RowChain::Link;
using Loops = SmallVector<int64_t>;

/// These bound a kernel's code, its parameters and its registers.
static constexpr size_t kMaxLinks = 24, kMaxTotals = 8, kMaxLoops = 12;
static constexpr int64_t kMaxOps = 2048;
/// A GPU turns squares of at most so many elements a side.
static constexpr int64_t kTurnedSide = 16;

bool RowChain::contains(Operation *op) const {
  return llvm::any_of(links, [&](const Link &link) { return link.op == op; });
}

bool RowChain::writes(Value root) const {
  return llvm::any_of(links, [&](const Link &link) {
    return llvm::any_of(link.nest.outputs, [&](const Operand &output) {
      return output.getRoot() == root;
    });
  });
}

/// Whether it has an element of its own for each point.
static bool isFull(const Operand &operand) {
  return operand.isMemory && !llvm::is_contained(operand.getStrides(), Expr(0));
}

/// The loops along which `anchor` stays, in their order; and then the others,
/// in the order of its memory. Also returns the number of the former.
static std::pair<Loops, size_t> orderLoops(const Operand &anchor) {
  Loops staying, moving;
  for (auto [loop, stride] : llvm::enumerate(anchor.getStrides()))
    if (anchor.buffer.layout.sizes[loop] != 1)
      (stride == 0 ? staying : moving).push_back(static_cast<int64_t>(loop));
  anchor.sortByStride(moving);
  size_t count = staying.size();
  staying.append(moving);
  return {staying, count};
}

namespace {
/// Splits the loops of a chain and of a new link until they are the same.
class Aligner {
public:
  Aligner(RowChain chain, Link added)
      : chain(std::move(chain)), added(std::move(added)) {}

  /// The anchor is `theirs` in the chain, and `ours` in the link.
  std::optional<RowChain> run(const Operand &theirs, const Operand &ours) {
    size_t theirStaying = 0, ourStaying = 0;
    std::tie(open[0], theirStaying) = orderLoops(theirs);
    std::tie(open[1], ourStaying) = orderLoops(ours);
    added.isPerRow = ourStaying == 0 && theirStaying != 0;
    if (failed(pairLoops(theirStaying, ourStaying)) ||
        (!added.isPerRow && failed(pairLoops(0, 0))) ||
        chain.getSpace().rank() > kMaxLoops)
      return std::nullopt;

    const LoopNest &space = chain.getSpace();
    Loops order;
    for (auto [loop, extent] : llvm::enumerate(space.extents)) {
      const int64_t *pair = llvm::find(paired[0], static_cast<int64_t>(loop));
      if (pair != paired[0].end()) {
        order.push_back(paired[1][pair - paired[0].begin()]);
        continue;
      }
      order.push_back(std::ssize(added.nest.extents));
      added.nest.insertLoop(added.nest.rank(), extent);
    }
    added.nest.reorder(order);
    added.nest.numReductions = space.numReductions;
    chain.links.insert(std::ranges::upper_bound(chain.links, added.position, {},
                                                &Link::position),
                       added);
    return chain;
  }

private:
  /// Pairs the open loops from the last, until so many are left on each side.
  LogicalResult pairLoops(size_t theirRest, size_t ourRest) {
    while (open[0].size() > theirRest && open[1].size() > ourRest) {
      std::array<Expr, 2> extents = {chain.getSpace().extents[open[0].back()],
                                     added.nest.extents[open[1].back()]};
      if (extents[0] == extents[1]) {
        for (size_t side : {0, 1})
          paired[side].push_back(open[side].pop_back_val());
      } else if (failed(split(0, extents[0], extents[1])) &&
                 failed(split(1, extents[1], extents[0]))) {
        return failure();
      }
    }
    return success(open[0].size() == theirRest && open[1].size() == ourRest);
  }

  /// Of the last open loop of the chain, which is side 0, or of the link.
  LogicalResult split(size_t side, Expr extent, Expr inner) {
    std::optional<Expr> outer = divideExactly(extent, inner);
    if (!outer)
      return failure();
    int64_t loop = open[side].back();
    for (Link &link :
         side == 0 ? MutableArrayRef(chain.links) : MutableArrayRef(added))
      link.nest.split(loop, *outer, inner);
    for (int64_t &other : llvm::concat<int64_t>(open[side], paired[side]))
      other += other > loop ? 1 : 0;
    open[side].push_back(loop + 1);
    return success();
  }

  RowChain chain;
  Link added;
  std::array<Loops, 2> open, paired;
};
} // namespace

SmallVector<Link, 0> RowChain::getSteps() const {
  if (!isUnrolled)
    return links;
  const LoopNest &space = getSpace();
  auto rowLoops = llvm::to_vector(
      llvm::seq<int64_t>(std::ssize(space.getParallelExtents())));
  SmallVector<Link, 0> steps;
  for (const Link &link : links) {
    int64_t count = link.isPerRow ? 1 : space.getReducedCount().getStatic();
    for (int64_t point : llvm::seq(count)) {
      LoopNest &nest = steps.emplace_back(link).nest;
      for (size_t loop :
           llvm::reverse(llvm::seq(rowLoops.size(), space.rank()))) {
        int64_t extent = space.extents[loop].getStatic();
        for (Operand &operand : nest.getOperands())
          operand.buffer.layout.offset =
              operand.buffer.layout.offset +
              operand.getStrides()[loop] * (point % extent);
        point /= extent;
      }
      nest.reorder(rowLoops);
      nest.numReductions = 0;
    }
  }
  return steps;
}

/// Whether its outputs have an element for each row, if it is that kind of op,
/// and else for each point.
static bool hasRightOutputs(const Link &link) {
  const LoopNest &nest = link.nest;
  bool isPerRow = link.isPerRow || isa<tdk::ReduceOp>(link.op);
  for (const Operand &output : nest.outputs)
    for (auto [loop, stride] : llvm::enumerate(output.getStrides()))
      if (nest.extents[loop] != 1 &&
          (stride == 0) !=
              (isPerRow && loop + nest.numReductions >= nest.rank()))
        return false;
  return true;
}

static bool readsOnlyOwnElements(const RowChain &chain) {
  SmallVector<Operand> written;
  int64_t ops = 0;
  for (const Link &step : chain.getSteps()) {
    for (const Operand &input : step.nest.inputs)
      if (input.isMemory && chain.writes(input.getRoot()) &&
          llvm::none_of(written, [&](const Operand &output) {
            return input.getDistanceFrom(output) == 0;
          }))
        return false;
    for (Value buffer : step.body.getLoadedBuffers())
      if (chain.writes(getRootBuffer(buffer)))
        return false;
    written.append(step.nest.outputs);
    ops += step.body.getNumOps();
  }
  return ops <= kMaxOps;
}

/// The schedules move vectors along one of a row's loops, and along one of the
/// others. A transposition of any other two is faster in a kernel of its own.
static bool fitsSchedules(const RowChain &chain, bool turnsOutputs) {
  const LoopNest &space = chain.getSpace();
  auto canTurn = [&](size_t loop) {
    return !isRefuted(both(isMultipleOf(space.extents[loop], kTurnedSide),
                           isMultipleOf(space.extents.back(), kTurnedSide)));
  };
  llvm::SmallDenseSet<size_t> across, turned;
  for (const Link &link : chain.links) {
    for (auto [number, operand] : llvm::enumerate(link.nest.getOperands())) {
      size_t loop = llvm::find(operand.getStrides(), Expr(1)) -
                    operand.getStrides().begin();
      if (!isFull(operand) || loop + 1 >= space.rank() ||
          space.extents[loop] == 1)
        continue;
      if (loop + space.numReductions < space.rank())
        across.insert(loop);
      else if (turnsOutputs && number >= link.nest.inputs.size() &&
               canTurn(loop))
        turned.insert(loop);
      else
        return false;
    }
  }
  return across.size() + turned.size() <= 1;
}

/// Whether an input is the same along a row only by a stride of 0 in its
/// buffer, which has no element if the row has none.
static bool readsThroughZeroStride(const LoopNest &nest) {
  return llvm::any_of(nest.inputs, [&](const Operand &input) {
    if (!input.isMemory ||
        llvm::any_of(ArrayRef(input.getStrides()).take_back(nest.numReductions),
                     [](Expr stride) { return stride != 0; }))
      return false;
    auto type = dyn_cast<MemRefType>(input.getRoot().getType());
    return type && llvm::is_contained(type.getStridesAndOffset().first, 0);
  });
}

static bool isValid(const RowChain &chain, bool turnsOutputs) {
  size_t totals = llvm::count_if(chain.links, [](const Link &link) {
    return isa<tdk::ReduceOp>(link.op);
  });
  // What is the same along a row is done even for an empty one.
  bool mayBeEmpty =
      getLeast(chain.getSpace().getReducedCount()).value_or(0) < 1;
  auto isSafe = [&](const Link &link) {
    return link.isPerRow || !mayBeEmpty ||
           (link.body.isVectorizable() && !readsThroughZeroStride(link.nest));
  };
  return totals <= (chain.isUnrolled ? 0 : kMaxTotals) &&
         llvm::all_of(chain.links, hasRightOutputs) &&
         llvm::all_of(chain.links, isSafe) && readsOnlyOwnElements(chain) &&
         (chain.isUnrolled || fitsSchedules(chain, turnsOutputs));
}

std::optional<RowChain> RowChain::add(const Link &link,
                                      bool turnsOutputs) const {
  if (links.size() == kMaxLinks)
    return std::nullopt;
  // An anchor that moves along every loop leaves nothing to guess.
  SmallVector<std::pair<const Operand *, const Operand *>> sure, partial;
  for (const Link &member : links)
    for (const Operand &theirs : member.nest.getOperands())
      for (auto [number, ours] : llvm::enumerate(link.nest.getOperands())) {
        if (!ours.isMemory || ours.getRoot() != theirs.getRoot())
          continue;
        bool isPassed =
            number >= link.nest.inputs.size() || writes(ours.getRoot());
        bool isShared =
            ours.buffer.layout.offset == theirs.buffer.layout.offset;
        bool areFull = isFull(ours) && orderLoops(theirs).second == 0;
        if (isPassed || (isShared && areFull))
          (areFull ? sure : partial).emplace_back(&theirs, &ours);
      }
  constexpr size_t kMaxTries = 3;
  for (ArrayRef anchors : {ArrayRef(sure), ArrayRef(partial)})
    for (auto [theirs, ours] : anchors.take_front(kMaxTries))
      if (std::optional<RowChain> longer =
              Aligner(*this, link).run(*theirs, *ours);
          longer && isValid(*longer, turnsOutputs))
        return longer;
  return std::nullopt;
}
