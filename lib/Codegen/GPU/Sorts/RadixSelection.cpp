//===- RadixSelection.cpp - A few ranks of a long row ---------------------===//
//
// Each pass counts the next digit of the elements that still agree with the
// last wanted rank in all earlier digits. The digits of the position follow
// those of the key, which settles ties. Once the candidates fit in one block,
// the remaining passes read nothing. The candidates are then gathered in any
// order, and sorted.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Sorts/Sorts.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

namespace {
class RadixSelection : SortLaunches {
public:
  explicit RadixSelection(const SortLaunches &launches)
      : SortLaunches(launches) {}

  void run() {
    states = allocateZeros(host, rows * kStateWords);
    keys = host.allocate(rows * capacity, keyBits);
    positions = host.allocate(rows * capacity, 32);
    int64_t positionBits =
        llvm::Log2_64_Ceil(sort.length.getConstant().value_or(INT32_MAX));
    int64_t keyPasses = llvm::divideCeilSigned(keyBits, kDigitBits),
            positionPasses = llvm::divideCeilSigned(positionBits, kDigitBits);
    host.loop(host.i64(0), host.i64(keyPasses + positionPasses), 1,
              [&](Val pass) {
                Val isOfKey = pass < keyPasses;
                Val top = isOfKey.select(
                    host.i64(keyBits),
                    host.i64((keyPasses + positionPasses) * kDigitBits));
                countDigit(isOfKey, (top - (pass + 1) * kDigitBits).max(0));
              });
    gather();
    finish();
    for (Value buffer : {states, keys, positions})
      memref::DeallocOp::create(host, buffer);
  }

private:
  static constexpr int64_t kDigitBits = 11, kBins = 1 << kDigitBits;

  /// A row has these words, and then its histogram.
  enum Field : uint8_t {
    /// The digits that are settled, and their bits.
    KeyDigits,
    KeyMask,
    PositionDigits,
    PositionMask,
    /// The elements whose digits are lower.
    Lower,
    IsSettled,
    Ticket,
    Gathered,
    Histogram
  };
  static constexpr int64_t kStateWords = Histogram + kBins / 2;

  struct Row {
    GpuKernelBuilder &k;
    Val number, part;
    Ptr state;

    Ptr at(Field field) const { return state + 8 * int64_t{field}; }
    Val get(Field field, unsigned bits) const {
      return at(field).loadVolatile(k.getI64Type()).to(bits);
    }
  };
  Row getRow(GpuKernelBuilder &k, Expr parts) const {
    Vals inGrid = k.delinearize(k.block, {rows, parts});
    Val number = inGrid[0].to(64);
    return {k, number, inGrid[1],
            k.getPointer(states) + number * (8 * kStateWords)};
  }

  /// Calls `body(key, position, agrees, isLower)` for the block's elements.
  void compare(const Row &row,
               function_ref<void(Val, Val, Val, Val)> body) const {
    Val keyDigits = row.get(KeyDigits, keyBits),
        keyMask = row.get(KeyMask, keyBits),
        positionDigits = row.get(PositionDigits, 32),
        positionMask = row.get(PositionMask, 32);
    readPart(
        row.k, row.number, row.part, [&](Val key, Val position, Val isValid) {
          Val high = key & keyMask, low = position & positionMask;
          Val isTied = high.equals(keyDigits);
          body(key, position, isValid & isTied & low.equals(positionDigits),
               isValid & (high.isBelow(keyDigits) |
                          (isTied & (low < positionDigits))));
        });
  }

  void countDigit(Val isOfKey, Val shift) const {
    GpuKernelBuilder k(host, "rank_digit");
    isOfKey = k.capture(isOfKey.to(32)).differs(0);
    shift = k.capture(shift);
    Row row = getRow(k, getParts());
    Ptr bins = k.allocateShared(4 * kBins);
    k.when(row.get(IsSettled, 32).equals(0), [&] {
      k.loop(k.thread, k.i32(kBins), k.blockSize,
             [&](Val bin) { (bins + bin * 4).store(k.i32(0)); });
      k.barrier();
      compare(row, [&](Val key, Val position, Val agrees, Val) {
        Val digit =
            (isOfKey.select(key.to(64), position.to(64)) >> shift).to(32);
        k.when(agrees,
               [&] { (bins + digit % kBins * 4).fetchAndAdd(k.i32(1)); });
      });
      k.barrier();
      k.loop(k.thread, k.i32(kBins), k.blockSize, [&](Val bin) {
        Val count = (bins + bin * 4).load(k.getI32Type());
        k.when(count > 0, [&] {
          (row.at(Histogram) + bin.to(64) * 4).fetchAndAdd(count);
        });
      });
      k.when(k.isLastToArrive(row.at(Ticket), k.get(getParts(), 32)),
             [&] { settleDigit(row, isOfKey, shift); });
    });
    k.launch(rows * getParts());
  }

  /// Finds the bin of the last wanted rank, and empties the histogram.
  void settleDigit(const Row &row, Val isOfKey, Val shift) const {
    constexpr int64_t kOwnBins = kBins / kBlockSize;
    GpuKernelBuilder &k = row.k;
    Vals counts;
    Val sum = k.i32(0), lower = row.get(Lower, 32);
    for (int64_t bin : llvm::seq(kOwnBins)) {
      Ptr place = row.at(Histogram) + (k.thread.to(64) * kOwnBins + bin) * 4;
      sum = sum + counts.emplace_back(place.loadVolatile(k.getI32Type()));
      place.store(k.i32(0));
    }
    lower =
        lower + k.scanBlock(sum, k.allocateShared(kScanScratchBytes)).before;
    Val wanted = k.get(sort.skip + sort.take - 1, 32);
    Val isOwn = (wanted - lower).isBelow(sum);
    Val digit = k.thread * kOwnBins, count = counts.front();
    for (Val next : llvm::drop_begin(counts)) {
      Val isPast = lower + count < wanted + 1;
      lower = isPast.select(lower + count, lower);
      digit = digit + isPast.to(32);
      count = isPast.select(next, count);
    }
    k.when(isOwn, [&] {
      Ptr digits = row.at(KeyDigits) +
                   isOfKey.select(k.i64(0), k.i64(8 * int64_t{PositionDigits}));
      for (auto [place, bits] : {std::pair(digits, digit.to(64)),
                                 std::pair(digits + 8, k.i64(kBins - 1))})
        place.store(place.loadVolatile(k.getI64Type()) | (bits << shift));
      row.at(Lower).store(lower.to(64));
      Val candidates = count + k.test(keepsLower).select(lower, k.i32(0));
      row.at(IsSettled).store((candidates < k.get(capacity + 1, 32)).to(64));
    });
  }

  Val getSlot(const Row &row, Val index) const {
    return row.number * row.k.get(capacity) + index.to(64);
  }

  void gather() const {
    GpuKernelBuilder k(host, "rank_gather");
    Row row = getRow(k, getParts());
    compare(row, [&](Val key, Val position, Val agrees, Val isLower) {
      k.when(agrees | (isLower & k.test(keepsLower)), [&] {
        Val slot = getSlot(row, row.at(Gathered).fetchAndAdd(k.i32(1)).min(
                                    k.get(capacity - 1, 32)));
        (k.getPointer(keys) + slot * sort.getBytes()).store(key);
        (k.getPointer(positions) + slot * 4).store(position);
      });
    });
    k.launch(rows * getParts());
  }

  void finish() const {
    GpuKernelBuilder k(host, "rank_sort");
    Row row = getRow(k, 1);
    Val count = row.get(Gathered, 32).min(k.get(capacity, 32));
    bool areFew = isProved(isAtMost(capacity, kMostSelected / 2));
    Network network(k, sort, kMostSelected / kBlockSize / (areFew ? 2 : 1),
                    count);
    network.load(count, [&](Val index) {
      Val slot = getSlot(row, index);
      return std::pair(
          (k.getPointer(keys) + slot * sort.getBytes())
              .load(k.getIntegerType(keyBits)),
          (k.getPointer(positions) + slot * 4).load(k.getI32Type()));
    });
    network.sortAndStore(
        row.number, network.team.equals(0),
        k.get(sort.skip, 32) -
            k.test(keepsLower).select(k.i32(0), row.get(Lower, 32)));
    k.launch(rows);
  }

  unsigned keyBits = 8 * sort.getBytes();
  /// One rank needs none of those below its bin.
  Expr keepsLower = negate(isEqual(sort.take, 1));
  Expr capacity =
      minimum(maximum(choose(keepsLower, 2 * (sort.skip + sort.take), Expr(0)),
                      Expr(1024)),
              Expr(kMostSelected));
  Value states, keys, positions;
};
} // namespace

void cuda::emitRadixSelection(const SortLaunches &launches) {
  RadixSelection(launches).run();
}
