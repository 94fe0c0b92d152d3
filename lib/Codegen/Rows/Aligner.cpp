//===- Aligner.cpp - Which loops of two ops are the same ------------------===//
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

/// Each takes a division to find its coordinate.
static constexpr size_t kMaxLoops = 12;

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

std::optional<RowChain> RowChain::align(const Link &link,
                                        size_t attempt) const {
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
        bool areFull = hasAllPoints(ours) && orderLoops(theirs).second == 0;
        if (isPassed || (isShared && areFull))
          (areFull ? sure : partial).emplace_back(&theirs, &ours);
      }
  sure.truncate(std::min(sure.size(), kAttempts / 2));
  sure.append(partial);
  if (attempt >= sure.size())
    return std::nullopt;
  return Aligner(*this, link).run(*sure[attempt].first, *sure[attempt].second);
}
