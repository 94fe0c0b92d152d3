//===- FuseRows.cpp - The pass, and which ops can move together -----------===//
//
// A chain grows from a reduction, by the ops near it that share a buffer with
// it. The fused op takes the place of the last of them.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/Rows/RowChain.h"
#include "TensorDialect/Dialect/Analysis/Fusibility.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::td {
#define GEN_PASS_DEF_FUSEROWSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;
using Link = RowChain::Link;

/// A chain reaches so many kernels each way, so that the time stays linear.
static constexpr size_t kReach = 32;

static SmallVector<Value> getRoots(ArrayRef<Value> buffers) {
  return llvm::map_to_vector(buffers, getRootBuffer);
}

/// Whether `output` is an allocation that nothing touches before `op`, and
/// that no other kernel writes.
static bool isOnlyWriter(Operation *op, Value output) {
  Value root = getRootBuffer(output);
  Operation *launch = tdk::getLaunch(op);
  if (!root.getDefiningOp<memref::AllocOp>() ||
      root.getParentBlock() != launch->getBlock() ||
      llvm::is_contained(getRoots(LoopOp(op).getReads()), root) ||
      llvm::count(getRoots(LoopOp(op).getWrites()), root) != 1)
    return false;
  return llvm::all_of(getAccesses(root), [&](Operation *user) {
    Operation *ancestor = launch->getBlock()->findAncestorOpInBlock(*user);
    return user == op || (ancestor && launch->isBeforeInBlock(ancestor));
  });
}

/// A map or a reduction of plain buffers, which has no schedule of its own.
static bool canJoin(LoopOp op) {
  auto reduce = dyn_cast<tdk::ReduceOp>(*op);
  auto map = dyn_cast<linalg::LinalgOp>(*op);
  if (!(reduce && reduce.getStart()) &&
      !(map && map.getNumReductionLoops() == 0))
    return false;
  auto isPlain = [](Value operand) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    return type && type.isStrided() && type.getElementType().isIntOrFloat() &&
           getElementBytes(type.getElementType()) != 0 &&
           isa<MemRefType>(getRootBuffer(operand).getType());
  };
  auto isProjection = [](AffineMap indices) {
    return indices.isProjectedPermutation(/*allowZeroInResults=*/true);
  };
  auto isOutOfPlace = [&](Operation *nested) {
    bool isIndex = isa<linalg::IndexOp, tdk::IndexOp>(nested);
    bool isOdd = llvm::any_of(nested->getResultTypes(), [](Type type) {
      return !type.isIntOrIndexOrFloat();
    });
    return WalkResult(
        failure(isOdd || (isIndex && nested->getParentOp() != op)));
  };
  return !op->hasAttr(TDDialect::kSchedule) && !op.getOutputs().empty() &&
         op.getWrites().size() == op.getOutputs().size() &&
         llvm::all_of(op.getInputs(), isPlain) &&
         llvm::all_of(op.getOutputs(), isPlain) &&
         llvm::all_of(op.getMaps(), isProjection) &&
         !op.getBlock().walk(isOutOfPlace).wasInterrupted() &&
         llvm::all_of(op.getOutputs(),
                      [&](Value output) { return isOnlyWriter(op, output); });
}

/// Erases the views, and then the allocation, that nothing needs any more.
static void eraseUnusedBuffer(Value root) {
  if (!getAccesses(root).empty())
    return;
  for (Operation *user : llvm::to_vector(root.getUsers()))
    if (isa<memref::CastOp, memref::ReinterpretCastOp>(user))
      eraseUnusedBuffer(user->getResult(0));
  if (!llvm::all_of(root.getUsers(), llvm::IsaPred<memref::DeallocOp>))
    return;
  for (Operation *free : llvm::to_vector(root.getUsers()))
    free->erase();
  root.getDefiningOp()->erase();
}

namespace {
class RowFuser {
public:
  RowFuser(Block &block, SymbolTableCollection &symbols, bool turnsOutputs)
      : symbols(symbols), turnsOutputs(turnsOutputs) {
    for (Operation &launch : block) {
      SmallVector<Operation *> members = tdk::getMembers(&launch);
      // The maps of a selection run in its own kernel.
      if (llvm::all_of(members, [](Operation *op) {
            return LoopOp(op) && !isa<tdk::CountOp>(op);
          }))
        llvm::append_range(kernels, members);
    }
  }

  void run() {
    for (size_t position : llvm::seq(kernels.size()))
      if (isa_and_present<tdk::ReduceOp>(kernels[position]))
        growFrom(position);
    for (size_t position : llvm::reverse(llvm::seq(kernels.size())))
      if (isa_and_present<linalg::GenericOp>(kernels[position]))
        growFrom(position);
  }

private:
  Link getLink(size_t position, HostBuilder &host) const {
    Operation *op = kernels[position];
    Payload body = Payload::whole(op);
    LoopNest nest =
        LoopNest::get(op, body.getInputs(), host, /*keepsOrder=*/false);
    // The order of a row's loops follows an input that has all of them.
    const Operand *full = llvm::find_if(nest.inputs, [](const Operand &input) {
      return input.isMemory && !llvm::is_contained(input.getStrides(), Expr(0));
    });
    auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(nest.extents)));
    if (full != nest.inputs.end())
      full->sortByStride(MutableArrayRef(order).take_back(nest.numReductions));
    nest.reorder(order);
    return {{nest, body, op}, position};
  }

  /// Whether the map reads a buffer at several places that are a constant
  /// apart, as an unrolled reduction does.
  static bool readsNeighbours(const Link &link) {
    return llvm::any_of(link.nest.inputs, [&](const Operand &a) {
      return a.isMemory &&
             llvm::any_of(link.nest.inputs, [&](const Operand &b) {
               return a.getRoot() == b.getRoot() &&
                      a.getStrides() == b.getStrides() &&
                      a.buffer.layout.offset != b.buffer.layout.offset;
             });
    });
  }

  /// If a map broadcasts a kernel's result along short loops, makes those its
  /// rows.
  LogicalResult findShortRows(Link &map) const {
    LoopNest &nest = map.nest;
    for (const Operand &input : nest.inputs) {
      if (!input.isMemory || !input.buffer.isAllocation)
        continue;
      SmallVector<int64_t> order, along;
      for (auto [loop, stride] : llvm::enumerate(input.getStrides()))
        (stride == 0 ? along : order).push_back(static_cast<int64_t>(loop));
      int64_t length = productOf(input.buffer.layout.permuted(along).sizes)
                           .getConstant()
                           .value_or(0);
      if (length < 2 || length > kMaxFusedReduction || order.empty())
        continue;
      order.append(along);
      nest.reorder(order);
      nest.numReductions = along.size();
      return success();
    }
    return failure();
  }

  /// Whether each op of `chain` can wait for the last.
  bool canMoveTogether(const RowChain &chain) const {
    Operation *last = tdk::getLaunch(chain.links.back().op);
    for (const Link &link : chain.links)
      for (const Operand &output : link.nest.outputs)
        for (Operation *user : getAccesses(output.getRoot()))
          if (!chain.contains(user) &&
              last->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(
                  last))
            return false;

    SmallVector<Value> read;
    auto isHarmless = [&](Operation *op) {
      if (chain.contains(op)) {
        read.append(getRoots(LoopOp(op).getReads()));
        return true;
      }
      if (!LoopOp(op) || isa<tdk::CountOp>(op))
        return isa<memref::AllocOp, memref::DeallocOp, tdk::CheckOp>(op) ||
               (isMemoryEffectFree(op) && op->getNumRegions() == 0);
      return llvm::all_of(getRoots(LoopOp(op).getWrites()), [&](Value root) {
        return llvm::all_of(read, [&](Value x) { return areApart(root, x); });
      });
    };
    for (Operation *launch = tdk::getLaunch(chain.links.front().op);
         launch != last->getNextNode(); launch = launch->getNextNode())
      if (!llvm::all_of(tdk::getMembers(launch), isHarmless))
        return false;
    return true;
  }

  static bool sharesBuffer(LoopOp op, const RowChain &chain) {
    auto isUsed = [&](Value operand) {
      return isa<MemRefType>(operand.getType()) &&
             llvm::any_of(chain.links, [&](const Link &link) {
               return llvm::any_of(
                   link.nest.getOperands(), [&](const Operand &x) {
                     return x.getRoot() == getRootBuffer(operand);
                   });
             });
    };
    return llvm::any_of(op->getOperands(), isUsed);
  }

  void growFrom(size_t seed) {
    Operation *op = kernels[seed];
    if (!canJoin(op))
      return;
    HostBuilder host(tdk::getLaunch(op), symbols);
    RowChain chain{{getLink(seed, host)}, !isa<tdk::ReduceOp>(op)};
    Link &first = chain.links.front();
    if (chain.isUnrolled ? failed(findShortRows(first))
                         : first.nest.numReductions == 0)
      return;
    if (first.nest.getCount() == 0)
      return;
    for (size_t count = 0; count != chain.links.size();) {
      count = chain.links.size();
      for (size_t position :
           llvm::seq(seed - std::min(seed, kReach),
                     std::min(seed + kReach, kernels.size()))) {
        Operation *other = kernels[position];
        if (!other || chain.contains(other) || !sharesBuffer(other, chain) ||
            !canJoin(other))
          continue;
        std::optional<RowChain> longer =
            chain.add(getLink(position, host), turnsOutputs);
        if (longer && canMoveTogether(*longer))
          chain = std::move(*longer);
      }
    }
    auto reduces = [&](const Link &link) {
      return !chain.isUnrolled || (link.isPerRow && readsNeighbours(link));
    };
    if (chain.links.size() > 1 && llvm::any_of(chain.links, reduces))
      replace(chain, host);
  }

  void replace(const RowChain &chain, HostBuilder &host) {
    Operation *first = tdk::getLaunch(chain.links.front().op),
              *last = tdk::getLaunch(chain.links.back().op);
    // The rest of a group may need its results, and it needs none of theirs.
    host.setInsertionPoint(last);
    Operation *fused = createFusedOp(chain, host);
    if (!fused)
      return;
    Operation *start = first == last ? fused : first;
    llvm::SetVector<Value> read, written;
    for (const Link &link : chain.links) {
      read.insert_range(getRoots(LoopOp(link.op).getReads()));
      written.insert_range(getRoots(LoopOp(link.op).getWrites()));
    }
    for (Operation &op : llvm::make_early_inc_range(
             llvm::make_range(start->getIterator(), fused->getIterator()))) {
      auto mayBeFreed = [&](Value root) {
        return !areApart(root, getRootBuffer(op.getOperand(0)));
      };
      if (isa<memref::DeallocOp>(op) &&
          llvm::any_of(llvm::concat<const Value>(read, written), mayBeFreed))
        op.moveAfter(fused);
    }
    for (const Link &link : chain.links) {
      auto group = dyn_cast<tdk::GroupOp>(link.op->getParentOp());
      link.op->erase();
      if (group && group.getBody()->empty())
        group.erase();
      kernels[link.position] = nullptr;
    }
    llvm::for_each(written, eraseUnusedBuffer);
  }

  SymbolTableCollection &symbols;
  bool turnsOutputs;
  /// In the order of the block; null for those that have been fused.
  SmallVector<Operation *> kernels;
};

struct FuseRows : td::impl::FuseRowsPassBase<FuseRows> {
  using Base::Base;

  void runOnOperation() override {
    // Its launches are settled.
    if (getOperation()->hasAttr(tdk::TDKDialect::kWaitsPlaced))
      return;
    llvm::SetVector<Block *> blocks;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!tdk::isKernelOp(op))
        return WalkResult::advance();
      blocks.insert(tdk::getLaunch(op)->getBlock());
      return WalkResult::skip();
    });
    SymbolTableCollection symbols;
    for (Block *block : blocks)
      RowFuser(*block, symbols, turnsOutputs).run();
  }
};
} // namespace
