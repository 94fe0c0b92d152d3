//===- Rows.cpp - Reductions along rows, and their uses -------------------===//
//
// A block takes a tile of rows, and has `depth` threads for each: one, some of
// a warp, or all of the block. Where memory is contiguous from row to row,
// neighbouring threads take neighbouring rows.
//
// A resident row is loaded into registers once. A longer one is read in each
// sweep. If there are too few of those to fill the device, they are cut into
// parts, and each stage has blocks of its own. Those are handed out in the
// order in which blocks start, so every block that another waits for is
// running.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Loops/Schedules.h"

#include "Codegen/GPU/Loops/RowsPlan.h"
#include "TensorDialect/Dialect/IR/TDOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Among the tickets: the blocks that have started, those that have ended, and
/// for each tile, the parts that have published their totals.
static constexpr int64_t kBegun = 0, kEnded = 1, kFirstTile = 2;

namespace {
/// One vector of a row.
struct Item {
  Vals at;
  /// If not, it stands at a place that does.
  Val exists;
  llvm::MapVector<Value, Val> loaded = {};
};

class RowsThread {
public:
  RowsThread(const RowsPlan &plan, GpuKernelBuilder &k, Value partials)
      : plan(plan), nest(plan.nest), k(k), partials(partials),
        isCut(k.test(isLess(1, plan.parts))) {
    Val turn = k.choose(
        isCut,
        [&] {
          return k.broadcast(
              [&] { return k.getTicket(k.i32(kBegun)).fetchAndAdd(k.i32(1)); });
        },
        [&] { return k.block; });
    pass = part = k.i32(0);
    tile = turn;
    if (plan.parts != 1) {
      Vals inGrid = k.delinearize(
          turn, {Expr(std::ssize(plan.stages)), plan.parts, plan.tiles});
      std::tie(pass, part, tile) = std::tie(inGrid[0], inGrid[1], inGrid[2]);
    }
    // All three are powers of two.
    Val minor = k.get(plan.minor, 32), depth = k.get(plan.depth, 32);
    Val inRow = k.divide(k.thread, plan.minor);
    level = inRow & (depth - 1);
    column = k.divide(inRow, plan.depth) * minor + (k.thread & (minor - 1));
  }

  void emit() {
    if (plan.isResident)
      return emitResident();
    enterTile();
    k.when(isCut & (pass > 0), [&] { waitForEarlierPasses(); });
    emitFrom(0, 0);
    k.when(isCut, [&] { resetTickets(); });
  }

private:
  void enterTile() {
    IndexWidth width = IndexWidth::get(plan.rows);
    unsigned bits = isProved(width.suffices) ? width.bits : 64;
    Val index = tile.to(bits) * k.get(plan.width, bits) + column.to(bits);
    hasRow = isProved(isEqual(plan.tiles * plan.width, plan.rows))
                 ? k.test(1)
                 : index < k.get(plan.rows, bits);
    row = k.delinearize(index.min(k.get(plan.rows, bits) - 1),
                        nest.getParallelExtents());
  }

  Val hide(Val vector) const {
    if (vector.getBits() >= 32 || vector.getLanes() * vector.getBits() < 32)
      return vector;
    Vals words = toWords(k, vector);
    for (Val &word : words)
      word = k.hide(word);
    return k.bitcast(k.pack(words), vector.getType());
  }

  void emitResident() {
    row.assign(nest.getParallelExtents().size(), k.i64(0));
    for (int64_t slot : llvm::seq(plan.batch))
      resident.push_back(locate(level.to(64) + k.get(plan.depth) * slot));
    auto takeTile = [&](Val next) {
      tile = next;
      enterTile();
      for (Item &item : resident)
        llvm::copy(row, item.at.begin());
      emitFrom(0, 0);
    };
    if (plan.turns == 1)
      return takeTile(tile);
    for (auto [value, input] : llvm::zip_equal(nest.values, nest.inputs))
      if (plan.isShared(input))
        for (Item &item : resident)
          load(item, value);
    Val first = tile * k.get(plan.turns, 32);
    k.loop(first, (first + k.get(plan.turns, 32)).min(k.get(plan.tiles, 32)), 1,
           [&](Val next) {
             // Widened before the loop, they would take twice the registers.
             for (Item &item : resident)
               for (Val &shared : llvm::make_second_range(item.loaded))
                 shared = hide(shared);
             takeTile(next);
             if (sharedBytes != 0)
               k.barrier();
           });
  }

  /// `firstTotal` counts those of the stages before.
  void emitFrom(int64_t number, int64_t firstTotal) {
    const RowStage &stage = plan.stages[number];
    Val isNow = isCut.equals(0) | pass.equals(number);
    runHead(stage.head, isNow & part.equals(0));
    if (stage.scatter.body.getNumOps() != 0)
      k.when(isNow & part.equals(0) & hasRow & level.equals(0),
             [&] { runHead(stage.scatter, isNow); });
    if (!stage.hasSweep())
      return;
    Vals totals = k.chooseAll(
        isNow, [&] { return runSweep(stage); },
        [&] { return sumPartials(stage, firstTotal); });
    totals = combineLevels(stage.totals, totals);
    if (number + 1 == std::ssize(plan.stages))
      return;
    if (tdk::RowsOp(nest.op).getReloads())
      k.barrier();
    auto goOn = [&] {
      for (auto [total, value] : llvm::zip_equal(stage.totals, totals))
        known[total.result] = total.finish(k, value);
      emitFrom(number + 1, firstTotal + std::ssize(totals));
    };
    k.when(
        isCut & pass.equals(number),
        [&] { publish(stage, firstTotal, totals); }, goOn);
  }

  void runHead(const RowStep &head, Val stores) {
    Vals at = row, inputs;
    at.resize(nest.rank(), k.i64(0));
    for (Value value : head.body.getInputs()) {
      const Operand *input = nest.findInput(value);
      inputs.push_back(input ? input->load(k, input->getOffset(k, at))
                             : known.at(value));
    }
    Vals results = head.body.emit(k, inputs);
    for (auto [value, raw] : llvm::zip(head.values, results))
      known[value] = raw;
    if (head.outputs.empty())
      return;
    k.when(stores & hasRow & level.equals(0), [&] {
      for (auto [output, raw] : llvm::zip_equal(
               head.outputs, ArrayRef(results).drop_front(head.values.size())))
        nest.outputs[output].store(k, nest.outputs[output].getOffset(k, at),
                                   raw);
    });
  }

  // Sweeps.

  Item locate(Val index) const {
    Val count = k.get(plan.items);
    Item item{row, plan.hasWholeBatches() ? k.test(1) : index < count};
    item.at.append(plan.access.locate(
        k, plan.hasWholeBatches() ? index : index.min(count - 1),
        plan.vectors));
    return item;
  }

  /// The rows of a square, which a thread can turn in its registers.
  SmallVector<Item> locateSquare(Val index) const {
    Vals point = k.delinearize(index, plan.vectors);
    Val along = point.pop_back_val(), across = point.pop_back_val();
    Val exists = k.test(1);
    auto enter = [&](size_t loop, Val inner, int64_t threads) {
      Val &start = point[loop - row.size()];
      start = (start * threads + inner) * plan.access.lanes;
      exists = exists & (start < k.get(nest.extents[loop]));
      start = start.min(k.get(nest.extents[loop] - plan.access.lanes));
    };
    enter(plan.turnedLoop, across, RowsPlan::kSquaresAcross);
    enter(nest.rank() - 1, along, RowsPlan::kSquaresAlong);
    SmallVector<Item> items;
    for (int64_t step : llvm::seq(plan.access.lanes)) {
      Vals &at = items.emplace_back(Item{row, exists}).at;
      at.append(point);
      at[plan.turnedLoop] = at[plan.turnedLoop] + step;
    }
    return items;
  }

  Val load(Item &item, Value value) const {
    const Operand *input = nest.findInput(value);
    if (!input)
      return k.splat(known.at(value), plan.access.lanes);
    auto [entry, isNew] = item.loaded.try_emplace(value);
    if (isNew)
      entry->second = plan.access.load(k, *input, input->getOffset(k, item.at));
    return entry->second;
  }

  void store(const Operand &output, const Vals &at, Val values) const {
    Val offset = output.getOffset(k, at);
    if (!isRefuted(plan.access.canStore(output)))
      return plan.access.store(k, output, offset, values);
    for (int64_t lane : llvm::seq(values.getLanes()))
      output.store(k, output.advance(k, offset, k.i64(lane)),
                   k.lane(values, lane));
  }

  Vals compute(const Payload &body, Item &item) const {
    Vals inputs = llvm::map_to_vector(
        body.getInputs(), [&](Value value) { return load(item, value); });
    auto emit = [&] { return body.emitRow(k, inputs, plan.access.lanes); };
    if (!body.storesOrAdds())
      return emit();
    return k.chooseAll(item.exists & hasRow, emit, [&] {
      return llvm::map_to_vector(body.getResults(), [&](Value result) {
        return k.constant(k.getLanesType(plan.access.lanes,
                                         getElementBytes(result.getType())),
                          0);
      });
    });
  }

  /// All the loads of the `items` are in flight before the first is used.
  Vals runBatch(const RowStage &stage, MutableArrayRef<Item> items,
                Vals totals) const {
    Payload body = stage.sweep.body;
    LoopNest run;
    for (Value value : body.getInputs()) {
      const Operand *input = nest.findInput(value);
      run.inputs.push_back(input ? *input : Operand{{{{Expr(1)}, {Expr(0)}}}});
      if (input && nest.isLarge(*input))
        for (Item &item : items)
          load(item, value);
    }
    body.setSteps(run.getInnerSteps(), k.host);

    llvm::MapVector<size_t, Vals> squares;
    for (Item &item : items) {
      Vals results = compute(body, item);
      for (auto [total, sum, term] : llvm::zip(stage.totals, totals, results)) {
        Val added = total.combineLanes(k, total.fromElement(k, term));
        sum = item.exists.select(total.combine(k, sum, added), sum);
      }
      for (auto [output, values] :
           llvm::zip_equal(stage.sweep.outputs,
                           ArrayRef(results).drop_front(totals.size()))) {
        if (plan.isTurned(nest.outputs[output]))
          squares[output].push_back(values);
        else
          k.when(item.exists & hasRow,
                 [&] { store(nest.outputs[output], item.at, values); });
      }
    }
    for (auto &[output, square] : squares)
      k.when(items.front().exists & hasRow, [&] {
        Vals at = items.front().at;
        for (Val values : k.transpose(square)) {
          plan.access.store(k, nest.outputs[output],
                            nest.outputs[output].getOffset(k, at), values);
          at.back() = at.back() + 1;
        }
      });
    return totals;
  }

  Vals getIdentities(const RowStage &stage) const {
    return llvm::map_to_vector(stage.totals, [&](const RowTotal &total) {
      return total.getIdentity(k);
    });
  }

  /// Gives the totals of this thread's share.
  Vals runSweep(const RowStage &stage) {
    if (plan.isResident)
      return runBatch(stage, resident, getIdentities(stage));
    Val stride = k.get(plan.parts * plan.depth);
    auto runRound = [&](Val index, Vals totals) {
      SmallVector<Item> items;
      if (plan.turnedLoop != 0)
        items = locateSquare(index);
      else
        for (int64_t slot : llvm::seq(plan.batch))
          items.push_back(locate(index + stride * slot));
      return runBatch(stage, items, std::move(totals));
    };
    return k.loop((part * k.get(plan.depth, 32) + level).to(64),
                  k.get(plan.items), stride * plan.batch, getIdentities(stage),
                  runRound);
  }

  // Totals.

  /// Gives each thread the totals of all the threads of its row.
  Vals combineLevels(ArrayRef<RowTotal> totals, Vals values) {
    if (totals.empty())
      return values;
    Expr span = plan.minor * plan.depth;
    for (int64_t distance = 1; distance < kWarpSize; distance *= 2) {
      auto exchange = [&] {
        Vals sums;
        for (auto [total, value] : llvm::zip_equal(totals, values))
          sums.push_back(
              total.combine(k, value, k.shuffleXor(value, distance)));
        return sums;
      };
      values = k.chooseAll(
          k.test(both(isAtMost(plan.minor, distance), isLess(distance, span))),
          exchange, [&] { return values; });
    }
    return k.chooseAll(
        k.test(isLess(kWarpSize, span)),
        [&] { return combineWarps(totals, values); }, [&] { return values; });
  }

  /// Each total has shared memory of its own, so that one barrier will do.
  Vals combineWarps(ArrayRef<RowTotal> totals, const Vals &values) {
    int64_t minor = plan.minor.getConstant().value_or(kWarpSize);
    int64_t bytes = kBlockSize / kWarpSize * minor * 8, first = sharedBytes;
    sharedBytes += bytes * std::ssize(totals);
    Ptr shared = k.borrowShared(sharedBytes) + first;
    Val lane = k.thread % kWarpSize, warp = k.thread / kWarpSize;
    auto getSlot = [&](size_t total, Val ofWarp) {
      return shared + static_cast<int64_t>(total) * bytes +
             (ofWarp * minor + (lane & (k.get(plan.minor, 32) - 1))) * 8;
    };
    k.when(lane < k.get(plan.minor, 32), [&] {
      for (auto [number, total] : llvm::enumerate(totals))
        total.store(k, getSlot(number, warp), values[number]);
    });
    k.barrier();
    Val warps = k.get(plan.minor * plan.depth, 32) / kWarpSize;
    Val firstWarp = warp & (k.i32(0) - warps);
    auto load = [&](Val step) {
      Vals loaded;
      for (auto [number, total] : llvm::enumerate(totals))
        loaded.push_back(total.load(k, getSlot(number, firstWarp + step)));
      return loaded;
    };
    return k.loop(k.i32(1), warps, 1, load(k.i32(0)), [&](Val step, Vals sums) {
      for (auto [total, sum, other] : llvm::zip_equal(totals, sums, load(step)))
        sum = total.combine(k, sum, other);
      return sums;
    });
  }

  // Parts.

  Ptr getPartial(int64_t total, Val ofPart) const {
    Val item =
        (k.get(plan.tiles, 32) * total + tile) * k.get(plan.parts, 32) + ofPart;
    return k.getPointer(partials) +
           (item * k.get(plan.width, 32) + column).to(64) * 8;
  }

  void publish(const RowStage &stage, int64_t first, const Vals &values) const {
    k.when(level.equals(0), [&] {
      for (auto [total, value] : llvm::zip_equal(stage.totals, values))
        total.store(k, getPartial(first++, part), value);
    });
    // The barrier extends thread 0's fence to the whole block.
    k.barrier();
    k.when(k.thread.equals(0), [&] {
      k.fence();
      k.getTicket(tile + kFirstTile).fetchAndAdd(k.i32(1));
    });
  }

  void waitForEarlierPasses() const {
    k.when(k.thread.equals(0), [&] {
      auto isBehind = [&](const Vals &) {
        return k.getTicket(tile + kFirstTile).loadVolatile(k.getI32Type()) <
               pass * k.get(plan.parts, 32);
      };
      k.loopWhile({}, isBehind, [](Vals none) { return none; });
      k.fence();
    });
    k.barrier();
  }

  Vals sumPartials(const RowStage &stage, int64_t first) const {
    return k.loop(
        level, k.get(plan.parts, 32), k.get(plan.depth, 32),
        getIdentities(stage), [&](Val other, Vals sums) {
          for (auto [total, sum] : llvm::zip_equal(stage.totals, sums))
            sum = total.combine(k, sum,
                                total.load(k, getPartial(first++, other),
                                           /*isVolatile=*/true));
          return sums;
        });
  }

  void resetTickets() const {
    Val blocks = k.get(plan.getBlocks(), 32);
    k.when(k.isLastToArrive(k.getTicket(k.i32(kEnded)), blocks), [&] {
      k.loop(k.thread, k.get(plan.tiles, 32), kBlockSize, [&](Val other) {
        k.getTicket(other + kFirstTile).store(k.i32(0));
      });
      k.when(k.thread.equals(0),
             [&] { k.getTicket(k.i32(kBegun)).store(k.i32(0)); });
    });
  }

  const RowsPlan &plan;
  const RowNest &nest;
  GpuKernelBuilder &k;
  Value partials;
  /// Its column is a row of the tile, and its level a share of that.
  Val isCut, pass, part, tile, column, level, hasRow;
  Vals row;
  SmallVector<Item> resident;
  /// The raw values that are the same along the row.
  DenseMap<Value, Val> known;
  int64_t sharedBytes = 0;
};
} // namespace

void cuda::scheduleRows(GpuHostBuilder &host, const RowNest &nest) {
  using Kind = RowsPlan::Kind;
  SmallVector<RowsPlan, 0> plans;
  Expr slots = 0;
  for (Kind kind : {Kind::Resident, Kind::ResidentElements, Kind::Turning,
                    Kind::Long, Kind::LongElements})
    slots =
        maximum(slots, plans.emplace_back(host, nest, kind).getPartialSlots());
  Value partials = host.allocate(slots, 64);
  GpuKernelBuilder k(host, "rows");
  SmallVector<Candidate, 0> candidates;
  for (const RowsPlan &plan : plans)
    candidates.push_back({plan.settings, plan.isLegal,
                          std::ssize(candidates) + 1,
                          [&] { RowsThread(plan, k, partials).emit(); },
                          plan.pays, plan.getBlocks()});
  k.launchAll(k.chooseSchedule(nest.op, std::move(candidates)));
  memref::DeallocOp::create(host, partials);
}
