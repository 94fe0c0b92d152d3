//===- Staged.cpp - Transposition through shared memory -------------------===//
//
// A block reads a tile along the transposed input's fast loop, "across", and
// writes it along the output's. Both sides of global memory stay coalesced.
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
  int64_t getBytes() const { return getThreads() * side * kVectorBytes; }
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
  /// The last two loops are across and along.
  LoopNest nest;
  const Body &body;
  size_t input;
  Ptr shared;

  const Operand &getTransposed() const { return nest.inputs[input]; }
  Expr getAcross() const { return nest.extents[nest.rank() - 2]; }
  Expr getAlong() const { return nest.extents.back(); }

  Exprs getTiles(int64_t across, int64_t along) const {
    Exprs space = nest.extents;
    space[nest.rank() - 2] = divideUp(getAcross(), across);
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

  /// The transposed input, with its own fast loop as the innermost.
  Operand getTurned() const {
    Operand turned = getTransposed();
    Exprs &strides = turned.buffer.layout.strides;
    std::swap(strides.end()[-2], strides.back());
    return turned;
  }

  void emitWide(const WideTile &shape) const {
    RowAccess access{shape.side};
    // Vector `column` of a row lies at `column ^ square`: the threads that
    // write together differ in the square, and those that read, in the column.
    auto slot = [&](Int row, Int column) {
      Int swizzled = column ^ (row / shape.side % kVectorBanks);
      return shared + (row * shape.squaresAlong + swizzled) * kVectorBytes;
    };
    Tile tile = enterTile(shape.squaresAcross * shape.side,
                          shape.squaresAlong * shape.side);

    Int across = k.thread % shape.squaresAcross * shape.side;
    Int column = k.thread / shape.squaresAcross;
    k.when(tile.contains(across, column * shape.side), [&] {
      const Operand &source = getTransposed();
      Int offset = source.getOffset(k, tile.at(across, column * shape.side));
      Ints rows;
      for (int64_t row : llvm::seq(shape.side))
        rows.push_back(
            access.load(k, getTurned(), source.advance(k, offset, k.i64(row))));
      for (auto [row, vector] : llvm::enumerate(k.transpose(rows)))
        slot(across + static_cast<int64_t>(row), column).store(vector);
    });
    k.barrier();

    column = k.thread % shape.squaresAlong;
    for (int64_t step : llvm::seq(shape.side)) {
      Int row = k.thread / shape.squaresAlong + step * shape.squaresAcross;
      k.when(tile.contains(row, column * shape.side), [&] {
        Ints at = tile.at(row, column * shape.side), values;
        for (auto [index, operand] : llvm::enumerate(nest.inputs))
          values.push_back(
              index == input
                  ? slot(row, column)
                        .load(k.getLanesType(shape.side, operand.getBytes()))
                  : access.load(k, operand, operand.getOffset(k, at)));
        access.store(k, nest, at, body.emitRow(k, values, shape.side));
      });
    }
  }

  void emitNarrow(const NarrowTile &shape) const {
    const Operand &source = getTransposed();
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
              source.load(k, source.getOffset(k, tile.at(fast, along))));
        }
        for (int64_t i : llvm::seq(kBatch))
          slot(fast, first + i * step).store(values[i]);
      });
    });
    k.barrier();

    k.when(fast < tile.numAlong, [&] {
      k.loop(slow, tile.numAcross, step, [&](Int across) {
        Ints at = tile.at(across, fast), values;
        for (auto [index, operand] : llvm::enumerate(nest.inputs))
          values.push_back(
              index == input
                  ? slot(across, fast)
                        .load(k.getIntegerType(8 * source.getBytes()))
                  : operand.load(k, operand.getOffset(k, at)));
        for (auto [output, value] :
             llvm::zip_equal(nest.outputs, body.emit(k, values)))
          output.store(k, output.getOffset(k, at), value);
      });
    });
  }

  Expr canBeWide(int64_t lanes) const {
    RowAccess access{lanes};
    LoopNest others = nest;
    others.inputs.erase(&others.inputs[input]);
    return both(
        both(isMultipleOf(getAcross(), lanes), access.isWide(getTurned())),
        access.canAccess(others));
  }
};
} // namespace

int64_t cuda::getStagedBlockSize(int64_t elementBytes) {
  return WideTile(elementBytes).getThreads();
}

int64_t cuda::getStagedSharedBytes(int64_t elementBytes) {
  return std::max(WideTile(elementBytes).getBytes(),
                  NarrowTile(elementBytes).getBytes());
}

void cuda::addStagedVariants(GpuKernel &kernel, const LoopNest &nest,
                             const Body &body,
                             const Transposition &transposition, Ptr shared,
                             SmallVectorImpl<Variant> &variants) {
  int64_t bytes = nest.inputs[transposition.input].getBytes();
  WideTile wide(bytes);
  NarrowTile narrow(bytes);
  StagedSchedule schedule{kernel, nest, body, transposition.input, shared};
  schedule.nest.moveNextToInnermost(transposition.loop);

  variants.push_back(
      {both(transposition.isWorthStaging, schedule.canBeWide(wide.side)),
       productOf(schedule.getTiles(wide.squaresAcross * wide.side,
                                   wide.squaresAlong * wide.side)),
       [=] { schedule.emitWide(wide); }});
  variants.push_back({transposition.isWorthStaging,
                      productOf(schedule.getTiles(narrow.side, narrow.side)),
                      [=] { schedule.emitNarrow(narrow); }});
}
