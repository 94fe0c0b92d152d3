//===- FuseRows.cpp - The pass, and how a chain grows ---------------------===//
//
// A chain grows from a reduction, by the ops near it that share a buffer with
// it. The fused op takes the place of the last of them.
//
//===----------------------------------------------------------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/Loops/Contraction.h"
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

static void eraseUnusedViews(Value buffer) {
  for (Operation *user : llvm::to_vector(buffer.getUsers())) {
    if (!isa<memref::CastOp, memref::ReinterpretCastOp>(user))
      continue;
    eraseUnusedViews(user->getResult(0));
    if (user->use_empty())
      user->erase();
  }
}

static void eraseUnusedBuffer(Value root) {
  if (!root.getDefiningOp<memref::AllocOp>() || !getAccesses(root).empty())
    return;
  eraseUnusedViews(root);
  if (!llvm::all_of(root.getUsers(), llvm::IsaPred<memref::DeallocOp>))
    return;
  for (Operation *free : llvm::to_vector(root.getUsers()))
    free->erase();
  root.getDefiningOp()->erase();
}

namespace {
class RowFuser {
public:
  RowFuser(Block &block, SymbolTableCollection &symbols, bool mayRace)
      : symbols(symbols), mayRace(mayRace) {
    for (Operation &launch : block) {
      SmallVector<Operation *> members = tdk::getMembers(&launch);
      // The maps of a selection run in its own kernel, and a product goes by
      // tiles.
      if (llvm::all_of(members, [](Operation *op) {
            return LoopOp(op) && !isa<tdk::CountOp>(op) && !isContraction(op);
          }))
        llvm::append_range(kernels, members);
    }
  }

  void run() {
    for (size_t position : llvm::seq(kernels.size()))
      if (isa_and_present<tdk::ReduceOp>(kernels[position]))
        growFromReduction(position);
    for (size_t position : llvm::reverse(llvm::seq(kernels.size())))
      if (isa_and_present<linalg::GenericOp>(kernels[position]))
        growFromBroadcast(position);
    for (size_t position : llvm::reverse(llvm::seq(kernels.size())))
      if (isa_and_present<linalg::GenericOp>(kernels[position]))
        growFromMap(position);
    for (size_t position : llvm::seq(kernels.size()))
      if (isa_and_present<tdk::ScatterOp>(kernels[position]))
        growFromScatter(position);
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

  auto getNeighbours(size_t position) const {
    return llvm::seq(position - std::min(position, kReach),
                     std::min(position + kReach, kernels.size()));
  }

  /// The ops that write pieces of one output with the op at `position`, itself
  /// too. None if one of them can join no chain.
  SmallVector<Link, 0> getPieces(size_t position, const RowChain &chain,
                                 HostBuilder &host) const {
    auto getOutput = [](Operation *op) {
      return getRootBuffer(LoopOp(op).getWrites().front());
    };
    Operation *op = kernels[position];
    SmallVector<Link, 0> pieces;
    for (size_t place : getNeighbours(position)) {
      Operation *other = kernels[place];
      if (!other || chain.contains(other) ||
          tdk::getLaunch(other) != tdk::getLaunch(op) ||
          LoopOp(other).getWrites().empty() ||
          getOutput(other) != getOutput(op))
        continue;
      if (!canJoinChain(other))
        return {};
      pieces.push_back(getLink(place, host));
    }
    return pieces;
  }

  void grow(RowChain &chain, HostBuilder &host) const {
    size_t seed = chain.links.front().position;
    auto take = [&](ArrayRef<Link> added) {
      std::optional<RowChain> longer = chain.add(added, host);
      bool fits = longer && canMoveTogether(*longer);
      if (fits)
        chain = std::move(*longer);
      return fits;
    };
    for (size_t count = 0; count != chain.links.size();) {
      count = chain.links.size();
      for (size_t position : getNeighbours(seed)) {
        Operation *other = kernels[position];
        if (!other || chain.contains(other) || !sharesBuffer(other, chain) ||
            !canJoinChain(other) || take(getLink(position, host)))
          continue;
        if (auto pieces = getPieces(position, chain, host); pieces.size() > 1)
          take(pieces);
      }
    }
  }

  /// Calls `grow` with a chain of the op at `seed`, and replaces it on success.
  void tryChain(size_t seed,
                function_ref<bool(RowChain &, HostBuilder &)> extend) {
    Operation *op = kernels[seed];
    if (!canJoinChain(op))
      return;
    HostBuilder host(tdk::getLaunch(op), symbols);
    RowChain chain{{getLink(seed, host)}, isa<linalg::GenericOp>(op), mayRace};
    if (chain.getSpace().getCount() != 0 && extend(chain, host) &&
        chain.links.size() > 1)
      replace(chain, host);
  }

  void growFromReduction(size_t seed) {
    tryChain(seed, [&](RowChain &chain, HostBuilder &host) {
      if (chain.getSpace().numReductions == 0)
        return false;
      grow(chain, host);
      return true;
    });
  }

  void growFromBroadcast(size_t seed) {
    tryChain(seed, [&](RowChain &chain, HostBuilder &host) {
      if (failed(findShortRows(chain.links.front())))
        return false;
      grow(chain, host);
      return llvm::any_of(chain.links, [](const Link &link) {
        return link.isPerRow && readsNeighbours(link);
      });
    });
  }

  /// For unrolled reductions that are not broadcast, and for the pieces of an
  /// update: as one map, they read each old element before they write any.
  void growFromMap(size_t seed) {
    tryChain(seed, [&](RowChain &chain, HostBuilder &host) {
      const Link &first = chain.links.front();
      if (!readsNeighbours(first) || first.nest.numReductions != 0)
        return false;
      bool isUpdate = llvm::any_of(first.nest.inputs, [](const Operand &input) {
        return input.isMemory && isUpdatedArgument(input.getRoot());
      });
      grow(chain, host);
      return isUpdate || chain.passesValues();
    });
  }

  /// Joins it with the map that has read the old values.
  void growFromScatter(size_t seed) {
    tryChain(seed, [&](RowChain &chain, HostBuilder &host) {
      const LoopNest &nest = chain.getSpace();
      Value target = getRootBuffer(chain.links.front().getTarget());
      auto liesAlong = [](const Operand &x) {
        return x.isMemory && x.getInnerStride() == 1;
      };
      auto isTarget = [&](Value x) { return getRootBuffer(x) == target; };
      Operation *gather = seed == 0 ? nullptr : kernels[seed - 1];
      if (nest.numReductions != 1 || nest.rank() == 1 ||
          llvm::none_of(nest.inputs, liesAlong) ||
          !isa_and_present<linalg::GenericOp>(gather) ||
          !canJoinChain(gather) || LoopOp(gather).getOutputs().size() != 1 ||
          llvm::none_of(LoopOp(gather).getReads(), isTarget))
        return false;
      chain.rewritesRows = true;
      std::optional<RowChain> both = chain.add(getLink(seed - 1, host), host);
      if (!both || !both->passesValues() || !canMoveTogether(*both))
        return false;
      chain = std::move(*both);
      return true;
    });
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
      for (Value buffer : LoopOp(link.op).getReads())
        read.insert(getRootBuffer(buffer));
      for (Value buffer : LoopOp(link.op).getWrites())
        written.insert(getRootBuffer(buffer));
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
      if (!kernels[link.position])
        continue;
      auto group = dyn_cast<tdk::GroupOp>(link.op->getParentOp());
      link.op->erase();
      if (group && group.getBody()->empty())
        group.erase();
      kernels[link.position] = nullptr;
    }
    llvm::for_each(written, eraseUnusedBuffer);
  }

  SymbolTableCollection &symbols;
  bool mayRace;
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
      RowFuser(*block, symbols, unorderedStores).run();
  }
};
} // namespace
