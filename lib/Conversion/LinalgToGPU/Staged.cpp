//===- Staged.cpp - Transposition through shared memory -------------------===//
//
// A block reads a tile across, and writes it along. Both sides of global memory
// stay coalesced.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Shared memory serves this many 16-byte accesses at once.
static constexpr int64_t kVectorBanks = 8;
/// The narrow variant's loads in flight.
static constexpr int64_t kBatch = 4;

namespace {
/// A thread turns one square of 16 bytes a side. Squares of narrow elements
/// have many rows, so a tile has fewer of them and stays at 16 KiB.
struct WideTile {
  int64_t side, squaresAcross, squaresAlong;

  explicit WideTile(int64_t bytes)
      : side(kVectorBytes / bytes), squaresAcross(bytes <= 2 ? 8 : 16),
        squaresAlong(bytes == 1 ? 8 : 16) {}
  int64_t getThreads() const { return squaresAcross * squaresAlong; }

  /// Vector `column` of a row lies at `column ^ square`: the threads that
  /// write together differ in the square, and those that read, in the column.
  Ptr getSlot(GpuKernel &k, Int row, Int column) const {
    Int swizzled = column ^ (row / side % kVectorBanks);
    return k.borrowShared(getThreads() * side * kVectorBytes) +
           (row * squaresAlong + swizzled) * kVectorBytes;
  }
  /// Stores the square whose `rows` start at `across`, turned.
  void turn(GpuKernel &k, const Ints &rows, Int across, Int column) const {
    for (auto [row, vector] : llvm::enumerate(k.transpose(rows)))
      getSlot(k, across + static_cast<int64_t>(row), column).store(vector);
  }
};

/// For rows at any alignment. Each vector is cut from two aligned ones, so
/// tiles overlap by a square, and are larger to make up for it.
struct SkewedTile : WideTile {
  explicit SkewedTile(int64_t bytes) : WideTile(bytes) { squaresAcross = 16; }
  int64_t getAcross() const { return (squaresAcross - 1) * side; }
  int64_t getAlong() const { return (squaresAlong - 1) * side; }
};

/// The extra word in each row puts a column's elements in different banks.
struct NarrowTile {
  int64_t side, pitch;

  explicit NarrowTile(int64_t bytes)
      : side(bytes <= 4 ? 64 : 32),
        pitch(side * bytes + std::max<int64_t>(bytes, 4)) {}
  int64_t getBytes() const { return side * pitch; }
};

struct StagedSchedule {
  GpuKernel &k;
  Transposition turned;
  const Body &body;

  Expr getAcross() const { return turned.getAcross(); }
  Expr getAlong() const { return turned.getAlong(); }

  Exprs getTiles(int64_t across, int64_t along) const {
    Exprs space = turned.space;
    space.end()[-2] = divideUp(getAcross(), across);
    space.back() = divideUp(getAlong(), along);
    return space;
  }

  /// This block's part of the loops.
  struct Tile {
    Ints corner;
    /// How much of it lies within the loops.
    Int numAcross, numAlong;

    Ints at(Int across, Int along) const {
      Ints coordinates = corner;
      coordinates.end()[-2] = corner.end()[-2] + across.to(64);
      coordinates.back() = corner.back() + along.to(64);
      return coordinates;
    }
    Int contains(Int across, Int along) const {
      return (across < numAcross) & (along < numAlong);
    }
  };

  Tile enterTile(int64_t across, int64_t along) const {
    Ints corner = k.delinearize(k.block, getTiles(across, along));
    auto enter = [&](Int &start, Expr extent, int64_t size) {
      start = start.to(64) * size;
      return isProved(isMultipleOf(extent, size))
                 ? k.i32(size)
                 : (k.get(extent) - start).min(size).to(32);
    };
    Int numAcross = enter(corner.end()[-2], getAcross(), across);
    Int numAlong = enter(corner.back(), getAlong(), along);
    return {corner, numAcross, numAlong};
  }

  void emitWide(const WideTile &shape) const {
    RowAccess access{shape.side};
    Tile tile = enterTile(shape.squaresAcross * shape.side,
                          shape.squaresAlong * shape.side);

    Int across = k.thread % shape.squaresAcross * shape.side;
    Int column = k.thread / shape.squaresAcross;
    k.when(tile.contains(across, column * shape.side), [&] {
      Ints rows;
      for (int64_t row : llvm::seq(shape.side))
        rows.push_back(
            access.load(k, turned.source,
                        turned.getSourceOffset(
                            k, tile.at(across, column * shape.side + row))));
      shape.turn(k, rows, across, column);
    });
    k.barrier();

    column = k.thread % shape.squaresAlong;
    for (int64_t step : llvm::seq(shape.side)) {
      Int row = k.thread / shape.squaresAlong + step * shape.squaresAcross;
      k.when(tile.contains(row, column * shape.side), [&] {
        Ints at = turned.locate(k, tile.at(row, column * shape.side)), values;
        for (auto [index, operand] : llvm::enumerate(turned.nest.inputs))
          values.push_back(
              index == turned.input
                  ? shape.getSlot(k, row, column)
                        .load(k.getLanesType(shape.side, operand.getBytes()))
                  : access.load(k, operand, operand.getOffset(k, at)));
        access.store(k, turned.nest, at, body.emitRow(k, values, shape.side));
      });
    }
  }

  /// The columns of a skewed tile start a square early.
  Exprs getTiles(const SkewedTile &shape) const {
    Exprs space = getTiles(shape.getAcross(), 1);
    space.back() = divideUp(getAlong() + shape.side, shape.getAlong());
    return space;
  }

  void loadSkewed(const SkewedTile &shape, const Ints &corner,
                  Int square) const {
    const Operand &source = turned.source;
    Int across = square % shape.squaresAcross * shape.side,
        column = square / shape.squaresAcross;
    Ints at = corner;
    // A thread past the tile's last element fetches the vector that holds it.
    Int end = (at.end()[-2] + shape.getAcross()).min(k.get(getAcross()));
    at.end()[-2] = (at.end()[-2] + across.to(64)).min(end - 1);
    Int first = at.back() + column.to(64) * shape.side;
    Ints addresses, shifts;
    for (int64_t row : llvm::seq(shape.side)) {
      at.back() = (first + row).min(k.get(getAlong() - 1));
      Int address =
          source.getPointer(k, turned.getSourceOffset(k, at)).getAddress();
      addresses.push_back(address & -kVectorBytes);
      shifts.push_back(address.to(32) % kVectorBytes);
    }
    Int isNeeded = (first > -1) & (first < k.get(getAlong()));
    Ints rows = k.chooseAll(
        isNeeded,
        [&] { return RowAccess{shape.side}.loadWithin(k, source, addresses); },
        [&] {
          return Ints(
              shape.side,
              k.constant(k.getLanesType(shape.side, source.getBytes()), 0));
        });
    for (auto [row, shift] : llvm::zip_equal(rows, shifts)) {
      Ints next = toWords(k, row);
      for (Int &word : next)
        word = k.shuffleDown(word);
      row = cutVector(k, row, k.pack(next), shift);
    }
    shape.turn(k, rows, across, column);
  }

  /// One row of a skewed tile. Its first aligned vector starts at the column
  /// `skew`.
  struct SkewedRow {
    Ints at;
    Int skew;
  };
  SkewedRow enterRow(const SkewedTile &shape, Ints point, Int row) const {
    const Operand &output = turned.nest.outputs[0];
    point.end()[-2] = point.end()[-2] + row.to(64);
    point.back() = k.i64(0);
    Ints at = turned.locate(k, point);
    Ptr start = output.getPointer(k, output.getOffset(k, at));
    return {at,
            (k.i64(0) - start.getAddress() / output.getBytes()) % shape.side};
  }

  void storeWholeVector(const SkewedTile &shape, const Ints &corner, Int row,
                        Int column) const {
    SkewedRow own = enterRow(shape, corner, row);
    Int first = own.at.back() =
        corner.back() + column.to(64) * shape.side + own.skew;
    k.when((first > -1) & (first + (shape.side - 1) < k.get(getAlong())), [&] {
      // LLVM would load the words one by one, from the same few banks.
      auto load = [&](Int slot) {
        return shape.getSlot(k, row, slot)
            .loadVolatile(k.getLanesType(shape.side, turned.source.getBytes()));
      };
      Ints values;
      for (auto [index, operand] : llvm::enumerate(turned.nest.inputs))
        values.push_back(
            index == turned.input
                ? cutVector(k, load(column), load(column + 1),
                            own.skew.to(32) * operand.getBytes())
                : operand.gather(k, operand.getOffset(k, own.at), shape.side));
      const Operand &output = turned.nest.outputs[0];
      RowAccess{shape.side}.store(k, output, output.getOffset(k, own.at),
                                  body.emit(k, values, shape.side)[0]);
    });
  }

  /// An element before a row's first whole vector, or after its last.
  void storeEnd(const SkewedTile &shape, const Ints &corner, Int row,
                Int isTail, Int lane) const {
    SkewedRow own = enterRow(shape, corner, row);
    Int length = k.get(getAlong());
    Int first = isTail.select(length - (length - own.skew) % shape.side,
                              own.skew - shape.side);
    Int along = own.at.back() = first + lane.to(64);
    Int place = (along - corner.back()).to(32);
    k.when((along > -1) & (along < length) & (first + 1 > corner.back()) &
               (first < corner.back() + shape.getAlong()),
           [&] {
             Ints values;
             for (auto [index, operand] : llvm::enumerate(turned.nest.inputs))
               values.push_back(
                   index == turned.input
                       ? (shape.getSlot(k, row, place / shape.side) +
                          place % shape.side * operand.getBytes())
                             .load(k.getIntegerType(8 * operand.getBytes()))
                       : operand.load(k, operand.getOffset(k, own.at)));
             const Operand &output = turned.nest.outputs[0];
             output.store(k, output.getOffset(k, own.at),
                          body.emit(k, values)[0]);
           });
  }

  void emitSkewed(const SkewedTile &shape) const {
    k.needsAllRegisters |= turned.source.getBytes() == 1;
    Ints corner = k.delinearize(k.block, getTiles(shape));
    corner.end()[-2] = corner.end()[-2].to(64) * shape.getAcross();
    corner.back() = corner.back().to(64) * shape.getAlong() - shape.side;
    k.loop(k.thread, k.i32(shape.getThreads()), k.blockSize,
           [&](Int square) { loadSkewed(shape, corner, square); });
    k.barrier();

    Int column = k.thread % shape.squaresAlong;
    Int rows =
        (k.get(getAcross()) - corner.end()[-2]).min(shape.getAcross()).to(32);
    k.when(column < shape.squaresAlong - 1, [&] {
      k.loop(k.thread / shape.squaresAlong, rows,
             k.blockSize / shape.squaresAlong,
             [&](Int row) { storeWholeVector(shape, corner, row, column); });
    });
    // Threads side by side take rows a square apart, which lie in different
    // banks.
    Int isLast =
        corner.back() + (shape.getAlong() + shape.side) > k.get(getAlong());
    int64_t items = shape.squaresAcross * shape.side * shape.side;
    k.loop(k.thread + (corner.back() < 0).select(k.i32(0), k.i32(items)),
           isLast.select(k.i32(2 * items), k.i32(items)), k.blockSize,
           [&](Int item) {
             Ints at = k.delinearize(
                 item, {2, shape.side, shape.squaresAcross, shape.side});
             Int row = at[2] * shape.side + at[1];
             k.when(row < rows, [&] {
               storeEnd(shape, corner, row, at[0].equals(1), at[3]);
             });
           });
  }

  /// Wider elements make wide enough accesses one by one. The wide variant
  /// should not pay for this one's registers where it is sure to run, or where
  /// they are many.
  Expr isWorthSkewing(const SkewedTile &shape) const {
    bool suitsWide = !isRefuted(canBeWide(shape.side)) &&
                     (turned.source.getBytes() == 1 ||
                      (getAcross().isConstant() && getAlong().isConstant()));
    if (suitsWide || turned.source.getBytes() > 2 ||
        turned.source.getInnerStride() != 1 ||
        turned.nest.outputs.size() != 1 || !body.isVectorizable())
      return 0;
    return both(isEqual(turned.nest.outputs[0].getInnerStride(), 1),
                both(isAtMost(shape.getAcross(), getAcross()),
                     isAtMost(shape.getAlong(), getAlong())));
  }

  void emitNarrow(const NarrowTile &shape) const {
    Ptr shared = k.borrowShared(shape.getBytes());
    const Operand &source = turned.source;
    Tile tile = enterTile(shape.side, shape.side);
    auto slot = [&](Int across, Int along) {
      return shared + (along * shape.pitch + across * source.getBytes());
    };
    Int fast = k.thread % shape.side, slow = k.thread / shape.side;
    int64_t step = k.blockSize / shape.side;

    k.when(fast < tile.numAcross, [&] {
      k.loop(slow, tile.numAlong, kBatch * step, [&](Int first) {
        Ints values;
        for (int64_t i : llvm::seq(kBatch)) {
          Int along = (first + i * step).min(tile.numAlong - 1);
          values.push_back(
              source.load(k, turned.getSourceOffset(k, tile.at(fast, along))));
        }
        for (int64_t i : llvm::seq(kBatch))
          slot(fast, first + i * step).store(values[i]);
      });
    });
    k.barrier();

    k.when(fast < tile.numAlong, [&] {
      k.loop(slow, tile.numAcross, step, [&](Int across) {
        Ints at = turned.locate(k, tile.at(across, fast)), values;
        for (auto [index, operand] : llvm::enumerate(turned.nest.inputs))
          values.push_back(
              index == turned.input
                  ? slot(across, fast)
                        .load(k.getIntegerType(8 * source.getBytes()))
                  : operand.load(k, operand.getOffset(k, at)));
        for (auto [output, value] :
             llvm::zip_equal(turned.nest.outputs, body.emit(k, values)))
          output.store(k, output.getOffset(k, at), value);
      });
    });
  }

  Expr canBeWide(int64_t lanes) const {
    RowAccess access{lanes};
    LoopNest others = turned.nest;
    others.inputs.erase(&others.inputs[turned.input]);
    return both(
        both(isMultipleOf(getAcross(), lanes), access.isWide(turned.source)),
        access.canAccess(others));
  }
};
} // namespace

int64_t cuda::getStagedBlockSize(int64_t elementBytes) {
  return WideTile(elementBytes).getThreads();
}

void cuda::addStagedVariants(GpuKernel &kernel,
                             const Transposition &transposition,
                             const Body &body,
                             SmallVectorImpl<Variant> &variants) {
  int64_t bytes = transposition.source.getBytes();
  WideTile wide(bytes);
  NarrowTile narrow(bytes);
  StagedSchedule schedule{kernel, transposition, body};

  variants.push_back(
      {both(transposition.isWorthStaging(), schedule.canBeWide(wide.side)),
       productOf(schedule.getTiles(wide.squaresAcross * wide.side,
                                   wide.squaresAlong * wide.side)),
       [=] { schedule.emitWide(wide); }});
  SkewedTile skewed(bytes);
  variants.push_back({schedule.isWorthSkewing(skewed),
                      productOf(schedule.getTiles(skewed)),
                      [=] { schedule.emitSkewed(skewed); }});
  variants.push_back({transposition.isWorthStaging(),
                      productOf(schedule.getTiles(narrow.side, narrow.side)),
                      [=] { schedule.emitNarrow(narrow); }});
}
