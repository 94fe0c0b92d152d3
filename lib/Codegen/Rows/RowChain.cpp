//===- RowChain.cpp - Loop ops that work on the same rows -----------------===//

#include "Codegen/Rows/RowChain.h"

#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace mlir::td;
using Link = RowChain::Link;

/// These bound a kernel's code, its parameters and its registers.
static constexpr size_t kMaxLinks = 24, kMaxTotals = 8;
static constexpr int64_t kMaxOps = 2048, kMaxRowParts = 8;
/// A GPU turns squares of at most so many elements a side.
static constexpr int64_t kTurnedSide = 16;

Value Link::getTarget() const {
  return isa<tdk::ScatterOp>(op) ? LoopOp(op).getWrites().front() : Value();
}

SmallVector<Link, 0> Link::cut(int64_t length) const {
  SmallVector<Link, 0> parts;
  for (int64_t first = 0;
       first < (isPerRow ? 1 : nest.extents.back().getStatic());
       first += length) {
    LoopNest &part = parts.emplace_back(*this).nest;
    part.extents.back() = length;
    for (Operand &operand : part.getOperands()) {
      SymbolicLayout &layout = operand.buffer.layout;
      layout.sizes.back() = length;
      layout.offset = layout.offset + layout.strides.back() * first;
    }
    if (length == 1)
      part.reorder(
          llvm::to_vector(llvm::seq<int64_t>(std::ssize(part.extents) - 1)));
  }
  return parts;
}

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

bool RowChain::passesValues() const {
  return llvm::any_of(links, [&](const Link &link) {
    return llvm::any_of(link.nest.inputs, [&](const Operand &input) {
      return writes(input.getRoot());
    });
  });
}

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
  Operation *previous = nullptr;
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
    // The parts of a reduction must agree on what a row is.
    if (std::exchange(previous, step.op) == step.op &&
        isa<tdk::ReduceOp>(step.op) &&
        step.nest.outputs[0].getDistanceFrom(written.back()) != 0)
      return false;
    written.append(step.nest.outputs);
    ops += step.body.getNumOps();
  }
  return ops <= kMaxOps;
}

/// The schedules move vectors along one of a row's loops, and along one of the
/// others. A transposition of any other two is faster in a kernel of its own.
static bool fitsSchedules(const RowChain &chain) {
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
      if (!hasAllPoints(operand) || loop + 1 >= space.rank() ||
          space.extents[loop] == 1)
        continue;
      if (loop + space.numReductions < space.rank())
        across.insert(loop);
      else if (number >= link.nest.inputs.size() && canTurn(loop))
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

/// For each loop that tells the rows apart, the dimension in which `access`
/// takes that loop's coordinate, and the coordinate's strides. None unless each
/// has one: the rows then touch different elements.
static std::optional<SmallVector<std::pair<size_t, Exprs>>>
findOwnDims(const Link &link, Operation *access) {
  const LoopNest &nest = link.nest;
  auto rank = cast<MemRefType>(getAccessedBuffer(access).getType()).getRank();
  SmallVector<std::pair<size_t, Exprs>> own;
  for (auto [dim, index] :
       llvm::enumerate(access->getOperands().take_back(rank))) {
    ArrayRef<Value> inputs = link.body.getInputs();
    if (!getLoopOf(index))
      continue;
    const Operand &coordinate =
        nest.inputs[llvm::find(inputs, index) - inputs.begin()];
    if (coordinate.buffer.layout.offset == 0 &&
        llvm::all_of(
            ArrayRef(coordinate.getStrides()).take_back(nest.numReductions),
            [](Expr stride) { return stride == 0; }))
      own.emplace_back(dim, coordinate.getStrides());
  }
  for (auto [loop, extent] : llvm::enumerate(nest.getParallelExtents()))
    if (extent != 1 && llvm::all_of(own, [&](const auto &found) {
          return found.second[loop] == 0;
        }))
      return std::nullopt;
  return own;
}

static SmallVector<Operation *> findAccesses(const Link &link, Value root) {
  SmallVector<Operation *> found;
  link.op->walk([&](Operation *nested) {
    if (Value buffer = getAccessedBuffer(nested);
        buffer && getRootBuffer(buffer) == root)
      found.push_back(nested);
  });
  return found;
}

/// Whether each row of `gather` reads only where that row of `scatter` writes.
static bool readsOwnRows(const Link &gather, const Link &scatter,
                         HostBuilder &host) {
  Value target = scatter.getTarget(), root = getRootBuffer(target);
  SymbolicLayout written = host.getBuffer(target).layout;
  auto own = findOwnDims(scatter, findAccesses(scatter, root).back());
  auto isOwn = [&](Operation *load) {
    SymbolicLayout read = host.getBuffer(getAccessedBuffer(load)).layout;
    return read.strides == written.strides && read.offset == written.offset &&
           read.sizes == written.sizes && findOwnDims(gather, load) == own;
  };
  return own && !gather.isPerRow && !scatter.isPerRow &&
         llvm::all_of(findAccesses(gather, root), isOwn) &&
         llvm::none_of(gather.nest.inputs,
                       [&](const Operand &x) { return x.getRoot() == root; });
}

static bool canScatter(const RowChain &chain, const Link &scatter,
                       HostBuilder &host) {
  Value root = getRootBuffer(scatter.getTarget());
  Operation *store = findAccesses(scatter, root).back();
  // A sum needs each point, also where nothing that it reads differs.
  bool hasPoints = scatter.isPerRow || isa<memref::StoreOp>(store) ||
                   llvm::any_of(scatter.nest.inputs, [&](const Operand &input) {
                     return !input.isMemory && input.getInnerStride() != 0;
                   });
  bool isInOrder = scatter.nest.numReductions == 1 &&
                   findOwnDims(scatter, store) &&
                   llvm::count_if(chain.links, [&](const Link &link) {
                     return link.op == scatter.op;
                   }) == 1;
  if (chain.isUnrolled || !hasPoints || !(chain.mayRace || isInOrder))
    return false;
  for (const Link &link : chain.links) {
    SmallVector<Value> touched = LoopOp(link.op).getReads();
    if (link.op != scatter.op)
      touched.append(LoopOp(link.op).getWrites());
    for (Value other : llvm::map_range(touched, getRootBuffer))
      if (!areApart(root, other) &&
          !(chain.rewritesRows && other == root && link.op != scatter.op &&
            readsOwnRows(link, scatter, host)))
        return false;
  }
  return true;
}

/// Whether the map's operands lie along its last loop, in pixels at worst. An
/// unrolled chain without rows has no other rule against transpositions.
static bool hasShortStrides(const Link &link) {
  return link.body.isVectorizable() &&
         llvm::all_of(link.nest.getOperands(), [](const Operand &operand) {
           int64_t stride = operand.getInnerStride().getConstant().value_or(-1);
           return stride >= 0 && stride <= kMaxFusedReduction;
         });
}

static bool isValid(const RowChain &chain, HostBuilder &host) {
  llvm::SmallDenseSet<Operation *> ops;
  for (const Link &link : chain.links)
    ops.insert(link.op);
  size_t totals = llvm::count_if(ops, llvm::IsaPred<tdk::ReduceOp>);
  // What is the same along a row is done even for an empty one.
  bool mayBeEmpty =
      getLeast(chain.getSpace().getReducedCount()).value_or(0) < 1;
  auto isSafe = [&](const Link &link) {
    // Its term would count once for each point.
    if (link.isPerRow && isa<tdk::ReduceOp>(link.op))
      return false;
    if (link.getTarget() && !canScatter(chain, link, host))
      return false;
    if (chain.getSpace().numReductions == 0)
      return hasShortStrides(link);
    return link.isPerRow || !mayBeEmpty ||
           (link.body.isVectorizable() && !readsThroughZeroStride(link.nest));
  };
  return ops.size() <= kMaxLinks &&
         totals <= (chain.isUnrolled ? 0 : kMaxTotals) &&
         llvm::all_of(chain.links, hasRightOutputs) &&
         llvm::all_of(chain.links, isSafe) && readsOnlyOwnElements(chain) &&
         (chain.isUnrolled || fitsSchedules(chain));
}

static std::optional<RowChain>
alignAll(const RowChain &chain, ArrayRef<Link> added, HostBuilder &host) {
  for (size_t attempt : llvm::seq(RowChain::kAttempts)) {
    std::optional<RowChain> longer = chain;
    for (const Link &link : added)
      longer = longer ? longer->align(link, attempt) : std::nullopt;
    if (longer && isValid(*longer, host))
      return longer;
  }
  return std::nullopt;
}

static int64_t getLastExtent(const Link &link) {
  return link.nest.extents.back().getConstant().value_or(0);
}

/// Cuts the row and the `added` links into parts of one length.
static std::optional<RowChain> addInParts(RowChain chain, ArrayRef<Link> added,
                                          HostBuilder &host) {
  int64_t length = getLastExtent(chain.links.front()), longest = length;
  for (const Link &link : added) {
    auto liesAlong = [](const Operand &operand) {
      return operand.getInnerStride() == 0 || operand.getInnerStride() == 1;
    };
    if (length == 0 || getLastExtent(link) == 0 ||
        !llvm::all_of(link.nest.getOperands(), liesAlong))
      return std::nullopt;
    length = std::gcd(length, getLastExtent(link));
    longest = std::max(longest, getLastExtent(link));
  }
  constexpr int64_t kLeastLength = 8;
  if (length < kLeastLength || length == longest ||
      longest > length * kMaxRowParts)
    return std::nullopt;
  SmallVector<Link, 0> parts;
  for (const Link &link : std::exchange(chain.links, {}))
    chain.links.append(link.cut(length));
  for (const Link &link : added)
    parts.append(link.cut(length));
  auto isOfFirst = [&](const Link &link) {
    return link.op == chain.links.front().op;
  };
  if (llvm::count_if(chain.links, isOfFirst) > kMaxRowParts)
    return std::nullopt;
  return alignAll(chain, parts, host);
}

std::optional<RowChain> RowChain::add(ArrayRef<Link> added,
                                      HostBuilder &host) const {
  if (std::optional<RowChain> longer = alignAll(*this, added, host))
    return longer;
  if (!isUnrolled)
    return rewritesRows ? std::nullopt : addInParts(*this, added, host);
  if (getSpace().numReductions != 0)
    return std::nullopt;
  SmallVector<Link, 0> steps;
  for (const Link &link : added) {
    bool isShort = link.nest.getCount() != getSpace().getCount() &&
                   getLastExtent(link) > 1 &&
                   getLastExtent(link) <= kMaxFusedReduction;
    steps.append(isShort ? link.cut(1) : SmallVector<Link, 0>{link});
  }
  return steps.size() == added.size() ? std::nullopt
                                      : alignAll(*this, steps, host);
}
