//===- Staged.cpp - Transposition through shared memory -------------------===//
//
// A block reads a tile across, and writes it along. Both sides of global memory
// stay coalesced.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Tiles.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// The narrow variant's loads in flight.
static constexpr int64_t kBatch = 4;

namespace {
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
    acrossOf(space) = divideUp(getAcross(), across);
    alongOf(space) = divideUp(getAlong(), along);
    return space;
  }

  /// This block's part of the loops.
  struct Tile {
    Ints corner;
    /// How much of it lies within the loops.
    Int numAcross, numAlong;

    Ints at(Int across, Int along) const {
      Ints coordinates = corner;
      acrossOf(coordinates) = acrossOf(corner) + across.to(64);
      alongOf(coordinates) = alongOf(corner) + along.to(64);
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
    Int numAcross = enter(acrossOf(corner), getAcross(), across);
    Int numAlong = enter(alongOf(corner), getAlong(), along);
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
  variants.push_back(getSkewedVariant(kernel, transposition, body,
                                      schedule.canBeWide(wide.side)));
  variants.push_back({transposition.isWorthStaging(),
                      productOf(schedule.getTiles(narrow.side, narrow.side)),
                      [=] { schedule.emitNarrow(narrow); }});
}
