//===- Skewed.cpp - Transposition of rows at any alignment ----------------===//
//
// Each vector is cut from two aligned ones, as it is read and again as it is
// written. So tiles overlap by a square, and are larger to make up for it.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Loops/Tiles.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

namespace {
struct SkewedTile : WideTile {
  explicit SkewedTile(int64_t bytes) : WideTile(bytes) { squaresAcross = 16; }
  int64_t getAcross() const { return (squaresAcross - 1) * side; }
  int64_t getAlong() const { return (squaresAlong - 1) * side; }
};

struct SkewedSchedule {
  GpuKernelBuilder &k;
  Transposition transposed;
  const Payload &body;
  SkewedTile shape{transposed.source.getBytes()};

  Expr getAcross() const { return transposed.getAcross(); }
  Expr getAlong() const { return transposed.getAlong(); }

  /// The columns start a square early.
  Exprs getTiles() const {
    Exprs space = transposed.space;
    acrossOf(space) = divideUp(getAcross(), shape.getAcross());
    alongOf(space) = divideUp(getAlong() + shape.side, shape.getAlong());
    return space;
  }

  void loadSquare(const Vals &corner, Val square) const {
    const Operand &source = transposed.source;
    Val across = square % shape.squaresAcross * shape.side,
        column = square / shape.squaresAcross;
    Vals at = corner;
    // A thread past the tile's last element fetches the vector that holds it.
    Val end = (acrossOf(at) + shape.getAcross()).min(k.get(getAcross()));
    acrossOf(at) = (acrossOf(at) + across.to(64)).min(end - 1);
    Val first = alongOf(at) + column.to(64) * shape.side;
    Vals addresses, shifts;
    for (int64_t row : llvm::seq(shape.side)) {
      alongOf(at) = (first + row).min(k.get(getAlong() - 1));
      Val address =
          source.getPointer(k, transposed.getSourceOffset(k, at)).getAddress();
      addresses.push_back(address & -kVectorBytes);
      shifts.push_back(address.to(32) % kVectorBytes);
    }
    Val isNeeded = (first > -1) & (first < k.get(getAlong()));
    Vals rows = k.chooseAll(
        isNeeded,
        [&] { return RowAccess{shape.side}.loadWithin(k, source, addresses); },
        [&] {
          return Vals(
              shape.side,
              k.constant(k.getLanesType(shape.side, source.getBytes()), 0));
        });
    for (auto [row, shift] : llvm::zip_equal(rows, shifts)) {
      Vals next = toWords(k, row);
      for (Val &word : next)
        word = k.shuffleDown(word);
      row = cutVector(k, row, k.pack(next), shift);
    }
    shape.storeTransposed(k, rows, across, column);
  }

  /// One row of a skewed tile. Its first aligned vector starts at the column
  /// `skew`.
  struct SkewedRow {
    Vals at;
    Val skew;
  };
  SkewedRow enterRow(Vals point, Val row) const {
    const Operand &output = transposed.nest.outputs[0];
    acrossOf(point) = acrossOf(point) + row.to(64);
    alongOf(point) = k.i64(0);
    Vals at = transposed.locate(k, point);
    Ptr start = output.getPointer(k, output.getOffset(k, at));
    return {at,
            (k.i64(0) - start.getAddress() / output.getBytes()) % shape.side};
  }

  void storeWholeVector(const Vals &corner, Val row, Val column) const {
    SkewedRow own = enterRow(corner, row);
    Val first = alongOf(own.at) =
        alongOf(corner) + column.to(64) * shape.side + own.skew;
    k.when((first > -1) & (first + (shape.side - 1) < k.get(getAlong())), [&] {
      // LLVM would load the words one by one, from the same few banks.
      auto load = [&](Val slot) {
        return shape.getSlot(k, row, slot)
            .loadVolatile(
                k.getLanesType(shape.side, transposed.source.getBytes()));
      };
      Vals values;
      for (auto [index, operand] : llvm::enumerate(transposed.nest.inputs))
        values.push_back(
            index == transposed.input
                ? cutVector(k, load(column), load(column + 1),
                            own.skew.to(32) * operand.getBytes())
                : operand.gather(k, operand.getOffset(k, own.at), shape.side));
      const Operand &output = transposed.nest.outputs[0];
      RowAccess{shape.side}.store(k, output, output.getOffset(k, own.at),
                                  body.emit(k, values, shape.side)[0]);
    });
  }

  /// An element before a row's first whole vector, or after its last.
  void storeEnd(const Vals &corner, Val row, Val isTail, Val lane) const {
    SkewedRow own = enterRow(corner, row);
    Val length = k.get(getAlong());
    Val first = isTail.select(length - (length - own.skew) % shape.side,
                              own.skew - shape.side);
    Val along = alongOf(own.at) = first + lane.to(64);
    Val place = (along - alongOf(corner)).to(32);
    k.when(
        (along > -1) & (along < length) & (first + 1 > alongOf(corner)) &
            (first < alongOf(corner) + shape.getAlong()),
        [&] {
          Vals values;
          for (auto [index, operand] : llvm::enumerate(transposed.nest.inputs))
            values.push_back(
                index == transposed.input
                    ? (shape.getSlot(k, row, place / shape.side) +
                       place % shape.side * operand.getBytes())
                          .load(k.getIntegerType(8 * operand.getBytes()))
                    : operand.load(k, operand.getOffset(k, own.at)));
          const Operand &output = transposed.nest.outputs[0];
          output.store(k, output.getOffset(k, own.at), body.emit(k, values)[0]);
        });
  }

  void emit() const {
    Vals corner = k.delinearize(k.block, getTiles());
    acrossOf(corner) = acrossOf(corner).to(64) * shape.getAcross();
    alongOf(corner) = alongOf(corner).to(64) * shape.getAlong() - shape.side;
    k.loop(k.thread, k.i32(shape.getThreads()), k.blockSize,
           [&](Val square) { loadSquare(corner, square); });
    k.barrier();

    Val column = k.thread % shape.squaresAlong;
    Val rows =
        (k.get(getAcross()) - acrossOf(corner)).min(shape.getAcross()).to(32);
    k.when(column < shape.squaresAlong - 1, [&] {
      k.loop(k.thread / shape.squaresAlong, rows,
             k.blockSize / shape.squaresAlong,
             [&](Val row) { storeWholeVector(corner, row, column); });
    });
    // Threads side by side take rows a square apart, which lie in different
    // banks.
    Val isLast =
        alongOf(corner) + (shape.getAlong() + shape.side) > k.get(getAlong());
    int64_t items = shape.squaresAcross * shape.side * shape.side;
    k.loop(k.thread + (alongOf(corner) < 0).select(k.i32(0), k.i32(items)),
           isLast.select(k.i32(2 * items), k.i32(items)), k.blockSize,
           [&](Val item) {
             Vals at = k.delinearize(
                 item, {2, shape.side, shape.squaresAcross, shape.side});
             Val row = at[2] * shape.side + at[1];
             k.when(row < rows,
                    [&] { storeEnd(corner, row, at[0].equals(1), at[3]); });
           });
  }

  /// The aligned schedule should not pay for this one's registers where it is
  /// sure to run, or where they are many.
  bool pays(Expr canBeWide) const {
    return isRefuted(canBeWide) ||
           (transposed.source.getBytes() != 1 &&
            !(getAcross().isConstant() && getAlong().isConstant()));
  }

  /// Wider elements make wide enough accesses one by one.
  Expr isLegal() const {
    if (transposed.source.getBytes() > 2 ||
        transposed.source.getInnerStride() != 1 ||
        transposed.nest.outputs.size() != 1 || !body.isVectorizable())
      return 0;
    return both(isEqual(transposed.nest.outputs[0].getInnerStride(), 1),
                both(isAtMost(shape.getAcross(), getAcross()),
                     isAtMost(shape.getAlong(), getAlong())));
  }
};
} // namespace

Candidate cuda::getSkewed(GpuKernelBuilder &kernel,
                          const Transposition &transposition,
                          const Computation &map, Expr canBeWide) {
  constexpr int64_t kShifts = 8;
  SkewedSchedule schedule{kernel, transposition, map.body};
  return {getSchedule("staged_skewed", map.op),
          schedule.isLegal(),
          getStagedCost(transposition, schedule.shape.side, kShifts),
          [=] { schedule.emit(); },
          schedule.pays(canBeWide),
          productOf(schedule.getTiles())};
}
