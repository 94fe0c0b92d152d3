//===- Staged.cpp - Transposition through shared memory -------------------===//
//
// A block reads a tile across, and writes it along. Both sides of global memory
// stay coalesced.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Loops/Tiles.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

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
  GpuKernelBuilder &k;
  Transposition transposed;
  const Payload &body;

  Expr getAcross() const { return transposed.getAcross(); }
  Expr getAlong() const { return transposed.getAlong(); }

  Exprs getTiles(int64_t across, int64_t along) const {
    Exprs space = transposed.space;
    acrossOf(space) = divideUp(getAcross(), across);
    alongOf(space) = divideUp(getAlong(), along);
    return space;
  }

  /// This block's part of the loops.
  struct Tile {
    Vals corner;
    /// How much of it lies within the loops.
    Val numAcross, numAlong;

    Vals at(Val across, Val along) const {
      Vals coordinates = corner;
      acrossOf(coordinates) = acrossOf(corner) + across.to(64);
      alongOf(coordinates) = alongOf(corner) + along.to(64);
      return coordinates;
    }
    Val contains(Val across, Val along) const {
      return (across < numAcross) & (along < numAlong);
    }
  };

  Tile enterTile(int64_t across, int64_t along) const {
    Vals corner = k.delinearize(k.block, getTiles(across, along));
    auto enter = [&](Val &start, Expr extent, int64_t size) {
      start = start.to(64) * size;
      return isProved(isMultipleOf(extent, size))
                 ? k.i32(size)
                 : (k.get(extent) - start).min(size).to(32);
    };
    Val numAcross = enter(acrossOf(corner), getAcross(), across);
    Val numAlong = enter(alongOf(corner), getAlong(), along);
    return {corner, numAcross, numAlong};
  }

  void emitWide(const WideTile &shape) const {
    RowAccess access{shape.side};
    Tile tile = enterTile(shape.squaresAcross * shape.side,
                          shape.squaresAlong * shape.side);

    Val across = k.thread % shape.squaresAcross * shape.side;
    Val column = k.thread / shape.squaresAcross;
    k.when(tile.contains(across, column * shape.side), [&] {
      Vals rows;
      for (int64_t row : llvm::seq(shape.side))
        rows.push_back(
            access.load(k, transposed.source,
                        transposed.getSourceOffset(
                            k, tile.at(across, column * shape.side + row))));
      shape.storeTransposed(k, rows, across, column);
    });
    k.barrier();

    column = k.thread % shape.squaresAlong;
    for (int64_t step : llvm::seq(shape.side)) {
      Val row = k.thread / shape.squaresAlong + step * shape.squaresAcross;
      k.when(tile.contains(row, column * shape.side), [&] {
        Vals at = transposed.locate(k, tile.at(row, column * shape.side)),
             values;
        for (auto [index, operand] : llvm::enumerate(transposed.nest.inputs))
          values.push_back(
              index == transposed.input
                  ? shape.getSlot(k, row, column)
                        .load(k.getLanesType(shape.side, operand.getBytes()))
                  : access.load(k, operand, operand.getOffset(k, at)));
        access.store(k, transposed.nest, at,
                     body.emitRow(k, values, shape.side));
      });
    }
  }

  void emitNarrow(const NarrowTile &shape, int64_t loads) const {
    Ptr shared = k.borrowShared(shape.getBytes());
    const Operand &source = transposed.source;
    Tile tile = enterTile(shape.side, shape.side);
    auto slot = [&](Val across, Val along) {
      return shared + (along * shape.pitch + across * source.getBytes());
    };
    Val fast = k.thread % shape.side, slow = k.thread / shape.side;
    int64_t step = k.blockSize / shape.side;
    loads = std::min(loads, shape.side / step);

    k.when(fast < tile.numAcross, [&] {
      k.loop(slow, tile.numAlong, loads * step, [&](Val first) {
        Vals values;
        for (int64_t i : llvm::seq(loads)) {
          Val along = (first + i * step).min(tile.numAlong - 1);
          values.push_back(source.load(
              k, transposed.getSourceOffset(k, tile.at(fast, along))));
        }
        for (int64_t i : llvm::seq(loads))
          slot(fast, first + i * step).store(values[i]);
      });
    });
    k.barrier();

    k.when(fast < tile.numAlong, [&] {
      k.loop(slow, tile.numAcross, step, [&](Val across) {
        Vals at = transposed.locate(k, tile.at(across, fast)), values;
        for (auto [index, operand] : llvm::enumerate(transposed.nest.inputs))
          values.push_back(
              index == transposed.input
                  ? slot(across, fast)
                        .load(k.getIntegerType(8 * source.getBytes()))
                  : operand.load(k, operand.getOffset(k, at)));
        for (auto [output, value] :
             llvm::zip_equal(transposed.nest.outputs, body.emit(k, values)))
          output.store(k, output.getOffset(k, at), value);
      });
    });
  }

  Expr canBeWide(int64_t lanes) const {
    RowAccess access{lanes};
    LoopNest others = transposed.nest;
    others.inputs.erase(&others.inputs[transposed.input]);
    return both(both(isMultipleOf(getAcross(), lanes),
                     access.isWide(transposed.source)),
                access.canAccess(others));
  }
};
} // namespace

/// A staged kernel holds vectors, and atomic operations take one element each.
static std::optional<Transposition> findTransposition(const Computation &map) {
  if (map.body.contains<memref::AtomicRMWOp>())
    return std::nullopt;
  return Transposition::find(map.nest);
}

std::optional<int64_t> cuda::getStagedBlockSize(const Computation &map) {
  std::optional<Transposition> found = findTransposition(map);
  auto isPreferred = [&](StringRef name) {
    return getSchedule(name, map.op).isPreferred;
  };
  if (!found || (isRefuted(found->isWorthStaging(map)) &&
                 llvm::none_of(ArrayRef<StringRef>{"staged", "staged_narrow"},
                               isPreferred)))
    return std::nullopt;
  return WideTile(found->source.getBytes()).getThreads();
}

void cuda::addStaged(GpuKernelBuilder &kernel, const Computation &map,
                     SmallVectorImpl<Candidate> &candidates) {
  Schedule wideSchedule = getSchedule("staged", map.op),
           narrowSchedule = getSchedule("staged_narrow", map.op);
  std::optional<Transposition> found = findTransposition(map);
  if (!found)
    return candidates.append({{wideSchedule},
                              {getSchedule("staged_skewed", map.op)},
                              {narrowSchedule}});
  WideTile wide(found->source.getBytes());
  NarrowTile narrow(found->source.getBytes());
  StagedSchedule schedule{kernel, *found, map.body};
  Expr pays = found->isWorthStaging(map),
       canBeWide = schedule.canBeWide(wide.side);
  candidates.push_back(
      {wideSchedule, canBeWide, getStagedCost(*found, wide.side, 0),
       [=] { schedule.emitWide(wide); }, pays,
       productOf(schedule.getTiles(wide.squaresAcross * wide.side,
                                   wide.squaresAlong * wide.side))});
  candidates.push_back(getSkewed(kernel, *found, map, canBeWide));
  candidates.push_back(
      {narrowSchedule, 1, getStagedCost(*found, 1, 0),
       [=] { schedule.emitNarrow(narrow, narrowSchedule["loads"]); }, pays,
       productOf(schedule.getTiles(narrow.side, narrow.side))});
}
