//===- Staged.cpp - Transposition through shared memory -------------------===//
//
// A block reads a tile along the transposed input's fast loop, "across", and
// writes it along the output's. Both sides of global memory stay coalesced.
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// Shared memory serves this many 16-byte accesses at once.
static constexpr int64_t kVectorBanks = 8;
/// The narrow variant's loads in flight.
static constexpr int64_t kBatch = 4;
static constexpr int64_t kWords = kVectorBytes / 4;

static Ints toWords(Code &code, Int vector) {
  Int words = code.bitcast(vector, code.getLanesType(kWords, 4));
  return llvm::map_to_vector(llvm::seq(kWords), [&](int64_t word) { return code.lane(words, word); });
}

/// The vector that starts `shift` bytes into the `words` of two.
static Int cutVector(Code &code, Ints words, Int shift) {
  for (size_t step : {2, 1}) {
    Int moves = (shift & static_cast<int64_t>(4 * step)).differs(0);
    for (size_t word : llvm::seq(words.size() - step))
      words[word] = moves.select(words[word + step], words[word]);
    words.pop_back_n(step);
  }
  for (int64_t word : llvm::seq(kWords))
    words[word] = code.wrap(LLVM::FshrOp::create(code, Value(words[word + 1]), Value(words[word]), Value(shift * 8)));
  return code.pack(ArrayRef(words).drop_back());
}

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
    return k.borrowShared(getThreads() * side * kVectorBytes) + (row * squaresAlong + swizzled) * kVectorBytes;
  }
  /// Stores the square whose `rows` start at `across`, turned.
  void turn(GpuKernel &k, const Ints &rows, Int across, Int column) const {
    for (auto [row, vector] : llvm::enumerate(k.transpose(rows)))
      getSlot(k, across + static_cast<int64_t>(row), column).store(vector);
  }
};

/// For rows at any alignment. Each vector is cut from two aligned ones, so tiles
/// overlap by a square, and are larger to make up for it.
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
  /// The last two loops are across and along.
  LoopNest nest;
  const Body &body;
  size_t input;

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
      shape.turn(k, rows, across, column);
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
                  ? shape.getSlot(k, row, column)
                        .load(k.getLanesType(shape.side, operand.getBytes()))
                  : access.load(k, operand, operand.getOffset(k, at)));
        access.store(k, nest, at, body.emitRow(k, values, shape.side));
      });
    }
  }

  /// The columns of a skewed tile start a square early.
  Exprs getTiles(const SkewedTile &shape) const {
    Exprs space = getTiles(shape.getAcross(), 1);
    space.back() = divideUp(getAlong() + shape.side, shape.getAlong());
    return space;
  }

  void loadSkewed(const SkewedTile &shape, const Ints &corner, Int square) const {
    const Operand &source = getTransposed();
    Int across = square % shape.squaresAcross * shape.side, column = square / shape.squaresAcross;
    Ints at = corner;
    at.end()[-2] = at.end()[-2] + across.to(64);
    Int first = at.back() + column.to(64) * shape.side;
    Ints addresses, shifts;
    for (int64_t row : llvm::seq(shape.side)) {
      at.back() = (first + row).min(k.get(getAlong() - 1));
      Int address = source.getPointer(k, source.getOffset(k, at)).getAddress();
      addresses.push_back(address & -kVectorBytes);
      shifts.push_back(address.to(32) % kVectorBytes);
    }
    Int isNeeded = (first > -1) & (first < k.get(getAlong())) & (at.end()[-2] < k.get(getAcross() + shape.side - 1));
    Ints rows = k.chooseAll(isNeeded, [&] { return RowAccess{shape.side}.loadWithin(k, source, addresses); },
        [&] { return Ints(shape.side, k.constant(k.getLanesType(shape.side, source.getBytes()), 0)); });
    for (auto [row, shift] : llvm::zip_equal(rows, shifts)) {
      Ints words = toWords(k, row);
      for (int64_t word : llvm::seq(kWords))
        words.push_back(k.shuffleDown(words[word]));
      row = k.bitcast(cutVector(k, words, shift), row.getType());
    }
    shape.turn(k, rows, across, column);
  }

  void storeSkewed(const SkewedTile &shape, Ints at, Int row, Int column) const {
    const Operand &output = nest.outputs[0];
    at.end()[-2] = at.end()[-2] + row.to(64);
    Int first = std::exchange(at.back(), k.i64(0));
    Ptr start = output.getPointer(k, output.getOffset(k, at));
    Int skew = (k.i64(0) - start.getAddress() / output.getBytes()) % shape.side;
    first = first + column.to(64) * shape.side + skew;

    Ints values;
    for (auto [index, operand] : llvm::enumerate(nest.inputs)) {
      Ints lanes;
      if (index == input) {
        for (Int slot : {column, column + 1})
          lanes.append(toWords(k, shape.getSlot(k, row, slot).load(k.getLanesType(kWords, 4))));
        values.push_back(k.bitcast(cutVector(k, lanes, skew.to(32) * operand.getBytes()), k.getLanesType(shape.side, operand.getBytes())));
        continue;
      }
      for (int64_t lane : llvm::seq(shape.side)) {
        at.back() = (first + lane).max(0).min(k.get(getAlong() - 1));
        lanes.push_back(operand.load(k, operand.getOffset(k, at)));
      }
      values.push_back(k.pack(lanes));
    }
    Int result = body.emit(k, values, shape.side)[0], length = k.get(getAlong());
    Ptr target = start + first * output.getBytes();
    k.when((first > -1) & (first + (shape.side - 1) < length), [&] { target.store(result, std::min(kVectorBytes, shape.side * output.getBytes())); },
        [&] {
          for (int64_t lane : llvm::seq(shape.side))
            k.when((first + lane > -1) & (first + lane < length), [&] { (target + lane * output.getBytes()).store(k.lane(result, lane)); });
        });
  }

  void emitSkewed(const SkewedTile &shape) const {
    Ints corner = k.delinearize(k.block, getTiles(shape));
    corner.end()[-2] = corner.end()[-2].to(64) * shape.getAcross();
    corner.back() = corner.back().to(64) * shape.getAlong() - shape.side;
    k.loop(k.thread, k.i32(shape.getThreads()), k.blockSize, [&](Int square) { loadSkewed(shape, corner, square); });
    k.barrier();

    Int column = k.thread % shape.squaresAlong;
    Int rows = (k.get(getAcross()) - corner.end()[-2]).min(shape.getAcross()).to(32);
    k.when(column < shape.squaresAlong - 1, [&] {
      k.loop(k.thread / shape.squaresAlong, rows, k.blockSize / shape.squaresAlong, [&](Int row) { storeSkewed(shape, corner, row, column); });
    });
  }

  /// Wider elements make wide enough accesses one by one.
  Expr isWorthSkewing(const SkewedTile &shape) const {
    if (getTransposed().getBytes() > 2 || nest.outputs.size() != 1 || !body.isVectorizable())
      return 0;
    return both(isEqual(nest.outputs[0].getInnerStride(), 1),
                both(isAtMost(shape.getAcross(), getAcross()), isAtMost(shape.getAlong(), getAlong())));
  }

  void emitNarrow(const NarrowTile &shape) const {
    Ptr shared = k.borrowShared(shape.getBytes());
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

void cuda::addStagedVariants(GpuKernel &kernel, const LoopNest &nest,
                             const Body &body,
                             const Transposition &transposition,
                             SmallVectorImpl<Variant> &variants) {
  int64_t bytes = nest.inputs[transposition.input].getBytes();
  WideTile wide(bytes);
  NarrowTile narrow(bytes);
  StagedSchedule schedule{kernel, nest, body, transposition.input};
  schedule.nest.moveNextToInnermost(transposition.loop);

  variants.push_back(
      {both(transposition.isWorthStaging, schedule.canBeWide(wide.side)),
       productOf(schedule.getTiles(wide.squaresAcross * wide.side,
                                   wide.squaresAlong * wide.side)),
       [=] { schedule.emitWide(wide); }});
  SkewedTile skewed(bytes);
  variants.push_back({schedule.isWorthSkewing(skewed), productOf(schedule.getTiles(skewed)), [=] { schedule.emitSkewed(skewed); }});
  variants.push_back({transposition.isWorthStaging,
                      productOf(schedule.getTiles(narrow.side, narrow.side)),
                      [=] { schedule.emitNarrow(narrow); }});
}
