//===- DeferredCounts.cpp - One kernel for a count and its writes ---------===//
//
// In exact mode, one block can count a small mask and write what it selects, if
// the outputs have room for every element. The host then waits after that
// kernel:
//
//   count, unless small
//   rows = small ? total : wait
//   allocate the outputs for `rows`
//   write, which counts first if small
//   size = small ? wait : rows
//
// In bounded mode the outputs' room does not depend on the count, so a mask of
// any size can take a single pass.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Waits/Waits.h"

#include "TensorDialect/Kernel/Attributes.h"
#include "TensorDialect/Support/Recursion.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// `value`, computed at `builder` from what `replaced` gives.
static Value recompute(OpBuilder &builder, Value value, IRMapping &replaced) {
  Operation *op = value.getDefiningOp();
  if (!replaced.contains(value) &&
      isa_and_present<arith::IndexCastOp, arith::AddIOp, arith::MulIOp>(op)) {
    for (Value operand : op->getOperands())
      recurse([&] { return recompute(builder, operand, replaced); });
    builder.clone(*op, replaced);
  }
  return replaced.lookupOrDefault(value);
}

namespace {
/// A count, its first compaction, and the host code between them.
class Selection {
public:
  Selection(Count &count, tdk::CompactOp compaction,
            SymbolTableCollection &symbols)
      : count(count), launch(tdk::getLaunch(compaction)), host(launch, symbols),
        others(tdk::getMembers(launch)),
        writer(Writer::get(host, count, compaction, others)) {
    llvm::erase(others, compaction);
  }

  void chooseSchedule(bool isBounded) {
    Operation *op = count.op;
    bool canDefer = !writer.isEmpty() &&
                    llvm::none_of(others, llvm::IsaPred<tdk::CompactOp>) &&
                    succeeded(readInterval());
    Expr isSmall =
        isAtMost(writer.getTotal(), Segments::getSmallTotal(count.op));
    Schedule singlePass = getSchedule("select_single_pass", op);
    Value room = canDefer && isBounded ? findRoom() : nullptr;
    // The cost of a selection is that of its launches, which these save.
    SmallVector<Candidate, 0> chosen = chooseSchedules(
        writer.op.getLoc(),
        {{getSchedule("select_one_block", op),
          canDefer && !isBounded && canWaitLate() ? isSmall : 0, 1,
          [&] { waitLate(); }},
         {singlePass, room && isIndependent(), 1, [&] { takeOnePass(room); },
          room && readsTwice() &&
              isDense(host.import(room), singlePass["share"])},
         {getSchedule("select", op), 1, 2, [] {}}});
    chosen.front().emit();
  }

private:
  /// Fails unless all of it can either precede the count or follow the writes.
  LogicalResult readInterval() {
    if (count.op->getBlock() != launch->getBlock() ||
        !count.op->isBeforeInBlock(launch))
      return failure();
    for (Operation *op = count.op->getNextNode(); op != launch;
         op = op->getNextNode()) {
      if (auto found = dyn_cast<tdk::SizeOp>(op)) {
        if (size || getRootBuffer(found.getCounters()) !=
                        getRootBuffer(count.getCounter()))
          return failure();
        counted.insert(size = found);
        continue;
      }
      if (!isa<memref::AllocOp, memref::DeallocOp, tdk::CheckOp>(op) &&
          !(isMemoryEffectFree(op) && op->getNumRegions() == 0))
        return failure();
      bool isCounted = llvm::any_of(op->getOperands(), [&](Value operand) {
        return counted.contains(operand);
      });
      if (isa<memref::DeallocOp>(op)) {
        frees.push_back(op);
      } else if (isCounted) {
        counted.insert_range(op->getResults());
        dependent.push_back(op);
      } else if (isa<memref::AllocOp>(op)) {
        fresh.insert(op->getResult(0));
      }
    }
    return success();
  }

  SmallVector<Operation *> getWriterOps() const {
    SmallVector<Operation *> ops = {writer.op};
    for (const Writer::Consumer &consumer : writer.consumers)
      ops.push_back(consumer.op);
    return ops;
  }

  /// Leaves the writer's ops in a group of their own before `launch`, and
  /// returns that. What is freed since the count is freed after it.
  Operation *separateWriter() {
    tdk::GroupOp group = tdk::createGroup(writer.op.getOperation());
    if (launch != writer.op)
      group->moveBefore(launch);
    for (const Writer::Consumer &consumer : writer.consumers)
      consumer.op->moveBefore(group.getBody(), group.getBody()->end());
    for (Operation *free : llvm::reverse(frees))
      free->moveAfter(group);
    if (launch != writer.op && others.empty())
      launch->erase();
    return group;
  }

  // Exact mode.

  /// Whether `value` grows with the count, so that a larger one leaves room.
  /// The answer is no for arithmetic that is too deep to follow every path of.
  bool grows(Value value, unsigned levels = 12) {
    Operation *op = value.getDefiningOp();
    if (!counted.contains(value) || op == size)
      return true;
    auto isFit = [&](Value operand) {
      if (isa<arith::MulIOp>(op) && !counted.contains(operand))
        return getLeast(host.import(operand)).value_or(-1) >= 0;
      return levels != 0 && grows(operand, levels - 1);
    };
    bool isSquare = isa<arith::MulIOp>(op) &&
                    counted.contains(op->getOperand(0)) &&
                    counted.contains(op->getOperand(1));
    return isa<arith::IndexCastOp, arith::AddIOp, arith::MulIOp>(op) &&
           !isSquare && llvm::all_of(op->getOperands(), isFit);
  }

  bool canWaitLate() {
    if (llvm::any_of(
            dependent,
            llvm::IsaPred<memref::DimOp, memref::ExtractStridedMetadataOp>))
      return false;
    for (Operation *op : getWriterOps())
      op->walk([&](Operation *nested) {
        for (Value operand : nested->getOperands())
          if (isa<MemRefType>(operand.getType()) &&
              counted.contains(getRootBuffer(operand)))
            outputs.insert(getRootBuffer(operand).getDefiningOp());
      });
    return llvm::all_of(outputs, [&](Operation *output) {
      return isa<memref::AllocOp>(output) &&
             llvm::all_of(output->getOperands(),
                          [&](Value value) { return grows(value); });
    });
  }

  void growOutputs(Val isSmall, Val rows) {
    for (Operation *output : outputs) {
      OpBuilder b(output);
      IRMapping replaced;
      replaced.map(size.getResult(), Value(rows));
      auto sizes = llvm::map_to_vector(output->getOperands(), [&](Value value) {
        return recompute(b, value, replaced);
      });
      auto *place = llvm::find(dependent, output);
      if (Operation *view = growAllocation(cast<memref::AllocOp>(output), sizes,
                                           host.symbols))
        *place = view;
      else
        dependent.erase(place);
      b.setInsertionPointAfter(output);
      if (output->hasAttr(kResult))
        tdk::OversizedOp::create(b, output->getLoc(), output->getResult(0),
                                 Value(isSmall));
    }
  }

  void waitLate() {
    int64_t smallTotal = Segments::getSmallTotal(count.op);
    count.op.setDeferredUpTo(smallTotal);
    Operation *group = separateWriter();
    if (!size)
      return;
    HostBuilder b(size->getNextNode(), host.symbols);
    b.setLoc(size.getLoc());
    Expr total = count.getNest(b).getCount();
    Val isSmall = b.test(isAtMost(total, smallTotal));
    auto wait = [&] {
      return b.wrap(tdk::WaitOp::create(b, size.getType(), size));
    };
    Val rows = b.choose(isSmall, [&] { return b.get(total); }, wait);
    growOutputs(isSmall, rows);

    // The host does again, with the count, what the kernel has done for itself.
    b.setInsertionPointAfter(group);
    IRMapping onHost;
    onHost.map(size.getResult(),
               Value(b.choose(isSmall, wait, [&] { return rows; })));
    SmallVector<Value> guards;
    for (Operation *op : dependent) {
      b.clone(*op, onHost);
      if (auto check = dyn_cast<tdk::CheckOp>(op))
        guards.push_back(check.getCondition());
    }
    DenseSet<Operation *> early(dependent.begin(), dependent.end());
    for (auto [original, known] : onHost.getValueMap())
      Value(original).replaceUsesWithIf(known, [&](OpOperand &use) {
        Operation *user = use.getOwner();
        return !early.contains(user) && !group->isAncestor(user) &&
               !isa<tdk::WaitOp>(user);
      });
    guardLaunch(group, guards);
    for (Operation *op : llvm::reverse(dependent))
      if (op->use_empty())
        op->erase();
  }

  // Bounded mode.

  /// The `room` of a capacity of min(count, room); or null.
  Value findRoom() {
    Value capacity = writer.op.getCapacity();
    auto least = size && size.getBounded() && capacity
                     ? capacity.getDefiningOp<arith::MinSIOp>()
                     : nullptr;
    for (unsigned side = 0; side < 2 && least; ++side) {
      auto cast = least->getOperand(side).getDefiningOp<arith::IndexCastOp>();
      Value other = least->getOperand(1 - side);
      if (cast && cast.getIn() == size.getResult() && !counted.contains(other))
        return other;
    }
    return {};
  }

  bool readsTwice() {
    DenseSet<Value> tested;
    for (const Operand &input : count.getNest(host).inputs)
      if (input.isMemory && input.getInnerStride() != 0)
        tested.insert(input.getRoot());
    return llvm::any_of(
        writer.consumers, [&](const Writer::Consumer &consumer) {
          return llvm::any_of(consumer.body.getLoadedBuffers(),
                              [&](Value buffer) {
                                return tested.contains(getRootBuffer(buffer));
                              });
        });
  }

  bool isDense(Expr room, int64_t share) const {
    return room == writer.getTotal() ||
           isProved(isAtMost(writer.getTotal(), room * share));
  }

  /// Whether the writer is the only one, needs no count, and leaves the
  /// predicate's inputs alone.
  bool isIndependent() const {
    auto isCounted = [&](Expr expr) {
      return hasLeaf(
          expr, [&](const Atom &leaf) { return counted.contains(leaf.value); });
    };
    auto isFixed = [&](const Operand &operand) {
      return !isCounted(operand.buffer.getAddress()) &&
             llvm::none_of(operand.getStrides(), isCounted);
    };
    auto isFresh = [&](const Operand &output) {
      return isFixed(output) && fresh.contains(output.getRoot());
    };
    auto isCountedNumber = [&](Value value) {
      return counted.contains(value) && !isa<MemRefType>(value.getType());
    };
    auto isFit = [&](const Writer::Consumer &consumer) {
      for (auto [input, dim] :
           llvm::zip_equal(consumer.nest.inputs, consumer.dims))
        if (dim < 0 && (!isFixed(input) ||
                        (input.isMemory && input.getStrides().front() != 0)))
          return false;
      return !consumer.body.storesOrAdds() &&
             llvm::all_of(consumer.nest.outputs, isFresh) &&
             llvm::none_of(consumer.op->getOperands(), isCountedNumber) &&
             llvm::none_of(consumer.body.getCaptures(), [&](Value value) {
               return counted.contains(value);
             });
    };
    // Any other check on the count is what makes the writes safe.
    auto canFollow = [](Operation *op) {
      auto check = dyn_cast<tdk::CheckOp>(op);
      return !check || check.getContinues() || check.getSizeLimit();
    };
    return getAccesses(count.flags).size() == 2 &&
           llvm::all_of(dependent, canFollow) &&
           llvm::all_of(llvm::make_second_range(writer.columns), isFresh) &&
           llvm::all_of(writer.consumers, isFit);
  }

  void takeOnePass(Value room) {
    count.op.setSinglePass(true);
    writer.op.getCapacityMutable().assign(room);
    Operation *group = separateWriter();
    for (Operation *op : llvm::reverse(dependent))
      if (isa<tdk::CheckOp>(op))
        op->moveAfter(group);
  }

  Count &count;
  Operation *launch;
  HostBuilder host;
  /// The ops of the launch that are not the writer's.
  SmallVector<Operation *> others;
  Writer writer;

  /// Null if nothing needs the count before the writes.
  tdk::SizeOp size;
  /// What follows from it, in order.
  DenseSet<Value> counted;
  SmallVector<Operation *> dependent, frees;
  /// The allocations that the predicate cannot read.
  DenseSet<Value> fresh;
  /// Those of the writer whose size follows from the count.
  llvm::SetVector<Operation *> outputs;
};
} // namespace

void cuda::deferCounts(func::FuncOp function, bool isBounded,
                       SymbolTableCollection &symbols) {
  SmallVector<tdk::CompactOp> compactions;
  function.walk([&](tdk::CompactOp op) { compactions.push_back(op); });
  for (tdk::CompactOp op : compactions) {
    Count count(op.getCountOp());
    Selection(count, op, symbols).chooseSchedule(isBounded);
  }
}
