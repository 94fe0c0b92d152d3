//===- Sorts.cpp - The choice of a sort's schedule, and short rows --------===//

#include "Codegen/GPU/Sorts/Sorts.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Of a thread, in a short row.
static constexpr int64_t kOwnItems = 8;

Value cuda::allocateZeros(GpuHostBuilder &host, Expr count) {
  constexpr int64_t kStores = 8;
  Value words = host.allocate(count, 64);
  GpuKernelBuilder k(host, "clear");
  Val first = k.block.to(64) * (kStores * k.blockSize);
  k.loop(first + k.thread.to(64),
         (first + kStores * k.blockSize).min(k.get(count)), k.blockSize,
         [&](Val word) { (k.getPointer(words) + word * 8).store(k.i64(0)); });
  k.launch(divideUp(count, kStores * k.blockSize));
  return words;
}

void SortLaunches::readPart(GpuKernelBuilder &k, Val row, Val part,
                            function_ref<void(Val, Val, Val)> body) const {
  constexpr int64_t kLoads = 8;
  Val first = part.to(64) * kSpan,
      last = (first + kSpan).min(k.get(sort.length));
  k.loop(first + k.thread.to(64), last, kLoads * k.blockSize, [&](Val start) {
    Vals keys;
    for (int64_t load : llvm::seq(kLoads))
      keys.push_back(sort.key.encode(
          sort.load(k, row, (start + load * k.blockSize).min(last - 1))));
    for (auto [load, key] : llvm::zip(llvm::seq(kLoads), keys)) {
      Val position = start + load * k.blockSize;
      body(key, position.to(32), position < last);
    }
  });
}

static void emitShortRows(const SortLaunches &launches, bool draws) {
  const Sort &sort = launches.sort;
  GpuKernelBuilder k(launches.host, "sort");
  Expr teams = divide(kBlockSize, Network::getTeamSize(sort.length, kOwnItems));
  Val length = k.get(sort.length, 32);
  Network network(k, sort, kOwnItems, length);
  Val row = k.block.to(64) * k.get(teams) + network.team.to(64);
  Val hasRow = row < k.get(sort.rows);
  row = row.min(k.get(sort.rows - 1));
  network.load(length, [&](Val position) {
    return std::pair(sort.key.encode(sort.load(k, row, position.to(64))),
                     position);
  });
  if (draws)
    network.drawAndStore(row, hasRow);
  else
    network.sortAndStore(row, hasRow, k.get(sort.skip, 32));
  k.launch(divideUp(launches.rows, teams));
}

void cuda::scheduleSort(GpuHostBuilder &host, const Sort &sort) {
  Operation *op = sort.source.op;
  host.setLoc(op->getLoc());
  SortLaunches launches{host, sort};
  Expr end = sort.skip + sort.take;
  Expr isPartial = isAtMost(4 * end, sort.length);
  SmallVector<Candidate, 0> chosen = chooseSchedules(
      op->getLoc(),
      {{getSchedule("rank_in_warp", op),
        isAtMost(sort.length, kOwnItems * kWarpSize), 1,
        [&] { emitShortRows(launches, /*draws=*/true); },
        sort.take == sort.length ? 0 : both(isPartial, isAtMost(end, 16))},
       {getSchedule("sort_in_block", op),
        isAtMost(sort.length, kOwnItems * kBlockSize), 2,
        [&] { emitShortRows(launches, /*draws=*/false); }},
       {getSchedule("rank_by_digits", op),
        either(isAtMost(end, kMostSelected), isEqual(sort.take, 1)), 3,
        [&] { emitRadixSelection(launches); },
        sort.take == sort.length ? 0
                                 : either(isPartial, isEqual(sort.take, 1))},
       {getSchedule("sort", op), 1, 4, [&] { emitRadixSort(launches); }}});

  Expr rows = choose(isLess(0, sort.take), sort.rows, Expr(0));
  if (host.isGridOnDevice) {
    for (const Candidate &candidate : chosen) {
      launches.rows = choose(candidate.applies(), rows, Expr(0));
      rows = choose(candidate.applies(), Expr(0), rows);
      candidate.emit();
    }
    return;
  }
  launches.rows = rows;
  std::function<void(ArrayRef<Candidate>)> emitFirst =
      [&](ArrayRef<Candidate> rest) {
        if (rest.size() == 1)
          return rest.front().emit();
        host.when(host.test(rest.front().applies()), rest.front().emit,
                  [&] { emitFirst(rest.drop_front()); });
      };
  emitFirst(chosen);
}
