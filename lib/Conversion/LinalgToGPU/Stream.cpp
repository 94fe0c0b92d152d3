//===- Stream.cpp - Each thread moves 16 bytes at a time ------------------===//

#include "Conversion/LinalgToGPU/Schedules.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

/// The loads that a thread has in flight before its first store.
static constexpr int64_t kLoadsPerThread = 4;
/// Reading once pays if that leaves enough threads to fill the device, and a
/// warp's stores still fill whole lines.
static constexpr int64_t kMinDistinctVectors = int64_t{1} << 16;
static constexpr int64_t kMinRepeatedRowBytes = 128;

namespace {
struct StreamSchedule {
  GpuKernel &k;
  const LoopNest &nest;
  const Body &body;
  RowAccess access{kVectorBytes / nest.getMaxBytes()};

  /// The blocks for `items`, and at least one, which also takes a partial
  /// vector.
  Expr getBlocks(Expr items, int64_t perThread) const {
    return maximum(divideUp(items, k.blockSize * perThread), Expr(1));
  }

  /// Gives each thread `perThread` of the `items`. All its loads come first;
  /// one past the end repeats the last item, so that none needs a branch.
  void forEachItem(Expr items, unsigned bits, int64_t perThread,
                   function_ref<Ints(Int)> load,
                   function_ref<void(Int, Ints)> store) const {
    Int count = k.get(items, bits);
    Int first =
        k.block.to(bits) * (k.blockSize * perThread) + k.thread.to(bits);
    k.when(first < count, [&] {
      Ints indices;
      SmallVector<Ints> loaded;
      for (int64_t i : llvm::seq(perThread)) {
        indices.push_back(i == 0 ? first
                                 : (first + i * k.blockSize).min(count - 1));
        loaded.push_back(load(indices.back()));
      }
      store(first, loaded[0]);
      for (int64_t i : llvm::seq<int64_t>(1, perThread))
        k.when(first + i * k.blockSize < count,
               [&] { store(indices[i], loaded[i]); });
    });
  }

  /// The elements after the last whole vector of a flat space.
  void emitTail(unsigned bits) const {
    Expr count = nest.getCount();
    if (isProved(isMultipleOf(count, access.lanes)))
      return;
    Int rest = k.get(count, bits) % access.lanes;
    k.when(k.block.equals(0) & (k.thread.to(bits) < rest), [&] {
      Int index = k.get(count, bits) - rest + k.thread.to(bits);
      nest.emitPoint(k, body, k.delinearize(index, nest.extents));
    });
  }

  /// Loads each vector once, and stores it in all the places that repeat it.
  Variant repeating() const {
    SmallVector<int64_t> repeats, order;
    for (int64_t loop : llvm::seq<int64_t>(std::ssize(nest.extents) - 1))
      (nest.isRepeat(loop) ? repeats : order).push_back(loop);
    if (repeats.empty() || body.storesOrAdds() || nest.outputs.empty())
      return {};
    order.insert(order.begin(), repeats.begin(), repeats.end());
    order.push_back(std::ssize(order));
    LoopNest loops = nest;
    loops.reorder(order);
    size_t numRepeats = repeats.size();
    Exprs space =
        access.getSpace(ArrayRef(loops.extents).drop_front(numRepeats));
    Expr vectors = productOf(space);
    IndexWidth width = IndexWidth::get(vectors);
    Expr pays = both(isAtMost(kMinDistinctVectors, vectors),
                     isAtMost(kMinRepeatedRowBytes,
                              nest.extents.back() * nest.getMaxBytes()));

    auto emit = [=, *this] {
      Ints at;
      std::function<void(size_t, const Ints &)> repeat =
          [&](size_t loop, const Ints &values) {
            if (loop == numRepeats)
              return access.store(k, loops, at, values);
            k.loop(k.i64(0), k.get(loops.extents[loop]), 1,
                   [&](Int coordinate) {
                     at[loop] = coordinate;
                     repeat(loop + 1, values);
                   });
          };
      forEachItem(
          vectors, width.bits, 1,
          [&](Int index) {
            at = access.locate(k, index, space);
            at.insert(at.begin(), numRepeats, k.i64(0));
            return access.load(k, loops, at);
          },
          [&](Int, Ints in) { repeat(0, body.emitRow(k, in, access.lanes)); });
    };
    return {both(both(pays, width.suffices), access.canAccess(nest)),
            getBlocks(vectors, 1), emit};
  }

  /// Some inputs stay the same along a loop, as a bias does. A thread takes several
  /// steps of that loop, and loads those once.
  Variant reusing() const {
    auto isReused = [&](size_t loop) {
      return llvm::any_of(nest.inputs, [&](const Operand &input) {
        return input.isMemory && input.getInnerStride() != 0 && input.getStrides()[loop] == 0;
      }) && !nest.isRepeat(loop) && !isProved(isLess(nest.extents[loop], kLoadsPerThread));
    };
    auto loops = llvm::make_filter_range(llvm::reverse(llvm::seq(nest.rank() - 1)), isReused);
    if (loops.empty() || !body.isVectorizable() || std::ssize(nest.inputs) > kLoadsPerThread)
      return {};
    size_t loop = *loops.begin();
    Exprs space = access.getSpace(nest.extents);
    Expr distance = space[loop] = divideUp(space[loop], kLoadsPerThread);
    Expr vectors = productOf(space);
    IndexWidth width = IndexWidth::get(vectors);

    auto emit = [=, *this] {
      SmallVector<Ints> places, loaded;
      Int count = k.get(nest.extents[loop]);
      auto load = [&](Int index) {
        Ints first = access.locate(k, index, space);
        for (int64_t step : llvm::seq(kLoadsPerThread)) {
          Ints at = first;
          at[loop] = at[loop].to(64) + k.get(distance * step);
          places.push_back(at);
          at[loop] = at[loop].min(count - 1);
          loaded.push_back(access.load(k, nest, at));
        }
        return Ints();
      };
      forEachItem(vectors, width.bits, 1, load, [&](Int, const Ints &) {
        for (auto [at, values] : llvm::zip_equal(places, loaded))
          k.when(at[loop] < count, [&] { access.store(k, nest, at, body.emitRow(k, values, access.lanes)); });
      });
    };
    Expr pays = both(isAtMost(kMinDistinctVectors / kLoadsPerThread, vectors), isAtMost(kLoadsPerThread, nest.extents[loop]));
    return {both(both(pays, width.suffices), access.canAccess(nest)), getBlocks(vectors, 1), emit};
  }

  /// Every vector lies within a row.
  Variant rows() const {
    Exprs space = access.getSpace(nest.extents);
    Expr vectors = productOf(space);
    IndexWidth width = IndexWidth::get(vectors);
    bool gathers = llvm::any_of(nest.inputs, [&](const Operand &input) {
      return isRefuted(access.isWide(input));
    });
    int64_t perThread = getVectorsPerThread(gathers);
    // The loads at computed places are then in flight together too.
    bool computesEarly =
        body.contains<memref::LoadOp>() && !body.storesOrAdds();
    auto emit = [=, *this] {
      forEachItem(
          vectors, width.bits, perThread,
          [&](Int i) {
            Ints in = access.load(k, nest, access.locate(k, i, space));
            return computesEarly ? body.emitRow(k, in, access.lanes) : in;
          },
          [&](Int i, Ints in) {
            access.store(k, nest, access.locate(k, i, space),
                         computesEarly ? in
                                       : body.emitRow(k, in, access.lanes));
          });
      if (nest.rank() == 1)
        emitTail(64);
    };
    return {both(width.suffices, access.canAccess(nest)),
            getBlocks(vectors, perThread), emit};
  }

  /// For odd rows and unaligned inputs: the outputs are dense, and so can be
  /// written in vectors that cross rows. Each lane finds its own input.
  Variant flat() const {
    IndexWidth width = IndexWidth::get(nest.getCount());
    Expr applies = width.suffices,
         vectors = divide(nest.getCount(), access.lanes);
    for (const Operand &output : nest.outputs)
      applies =
          both(applies,
               both(output.buffer.layout.isRowMajor(),
                    output.buffer.isAligned(access.lanes * output.getBytes())));
    int64_t perThread = getVectorsPerThread(/*gathers=*/true);

    auto load = [*this](Int index) {
      SmallVector<Ints> byInput(nest.inputs.size());
      for (int64_t lane : llvm::seq(access.lanes)) {
        Ints at = k.delinearize(index * access.lanes + lane, nest.extents);
        for (auto [list, value] : llvm::zip_equal(byInput, nest.load(k, at)))
          list.push_back(value);
      }
      Ints packed;
      for (const Ints &list : byInput)
        packed.push_back(k.pack(list));
      return packed;
    };
    auto store = [*this](Int index, Ints in) {
      for (auto [output, value] :
           llvm::zip_equal(nest.outputs, body.emit(k, in, access.lanes)))
        access.store(k, output,
                     index.to(64) * (access.lanes * output.getBytes()), value);
    };
    return {applies, getBlocks(vectors, perThread), [=, *this] {
              forEachItem(vectors, width.bits, perThread, load, store);
              emitTail(width.bits);
            }};
  }

  /// Any strides, any alignment, any size.
  Variant scalar() const {
    Expr count = nest.getCount();
    unsigned bits = count.isConstant() ? IndexWidth::get(count).bits : 64;
    return {1, getBlocks(count, 1), [=, *this] {
              forEachItem(
                  count, bits, 1, [](Int) { return Ints(); },
                  [&](Int index, const Ints &) {
                    nest.emitPoint(k, body, k.delinearize(index, nest.extents));
                  });
            }};
  }

  /// A gathered vector takes a load for each lane.
  int64_t getVectorsPerThread(bool gathers) const {
    int64_t loads = std::max<int64_t>(std::ssize(nest.inputs), 1);
    return gathers ? std::max<int64_t>(
                         2 * kLoadsPerThread / (loads * access.lanes), 1)
                   : llvm::divideCeilSigned(kLoadsPerThread, loads);
  }
};
} // namespace

void cuda::addStreamVariants(GpuKernel &kernel, const LoopNest &nest,
                             const Body &body,
                             SmallVectorImpl<Variant> &variants) {
  StreamSchedule schedule{kernel, nest, body};
  if (body.contains<memref::AtomicRMWOp>())
    return variants.push_back(schedule.scalar());
  variants.append({schedule.repeating(), schedule.reusing(), schedule.rows(), schedule.flat(),
                   schedule.scalar()});
}
