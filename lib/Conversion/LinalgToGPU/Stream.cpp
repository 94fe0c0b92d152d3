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
/// In a shorter row, too many of them are partial.
static constexpr int64_t kMinRealignedVectors = 6;

namespace {
struct StreamSchedule {
  GpuKernel &k;
  const LoopNest &nest;
  const Body &body;
  RowAccess access{kVectorBytes / nest.getMaxBytes()};
  /// The loads at computed places are then in flight together too.
  bool computesEarly = body.contains<memref::LoadOp>() && !body.storesOrAdds();

  int64_t divideAmongInputs(int64_t loads) const {
    return llvm::divideCeilSigned(
        loads, std::max<int64_t>(std::ssize(nest.inputs), 1));
  }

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

  /// Some inputs stay the same along a loop, as a bias does. A thread takes
  /// several steps of that loop, and loads those once.
  Variant reusing() const {
    auto isReused = [&](size_t loop) {
      return llvm::any_of(nest.inputs,
                          [&](const Operand &input) {
                            return input.isMemory &&
                                   input.getInnerStride() != 0 &&
                                   input.getStrides()[loop] == 0;
                          }) &&
             !nest.isRepeat(loop) &&
             !isProved(isLess(nest.extents[loop], kLoadsPerThread));
    };
    auto loops = llvm::make_filter_range(
        llvm::reverse(llvm::seq(nest.rank() - 1)), isReused);
    if (loops.empty() || !body.isVectorizable() ||
        std::ssize(nest.inputs) > kLoadsPerThread)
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
          k.when(at[loop] < count, [&] {
            access.store(k, nest, at, body.emitRow(k, values, access.lanes));
          });
      });
    };
    Expr pays = both(isAtMost(kMinDistinctVectors / kLoadsPerThread, vectors),
                     isAtMost(kLoadsPerThread, nest.extents[loop]));
    return {both(both(pays, width.suffices), access.canAccessWidely(nest)),
            getBlocks(vectors, 1), emit};
  }

  /// Every vector lies within a row.
  Variant rows() const {
    Exprs space = access.getSpace(nest.extents);
    Expr vectors = productOf(space);
    IndexWidth width = IndexWidth::get(vectors);
    // The next thread's gather is near this one's only if it is in the next
    // row.
    Expr applies =
        both(width.suffices, space.back() == 1 ? access.canAccess(nest)
                                               : access.canAccessWidely(nest));
    int64_t perThread = divideAmongInputs(kLoadsPerThread);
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
    return {applies, getBlocks(vectors, perThread), emit};
  }

  /// Cuts the lanes from `at` on out of two aligned vectors.
  Int loadRealigned(const Operand &input, const Ints &at) const {
    Int offset = input.getOffset(k, at);
    if (!input.isMemory || input.getInnerStride() == 0)
      return input.loadLanes(k, offset, access.lanes, 0);
    int64_t bytes = access.lanes * input.getBytes();
    Int address = input.getPointer(k, offset).getAddress();
    Ints pair = access.loadWithin(
        k, input, {address & -bytes, (address + (bytes - 1)) & -bytes});
    return cutVector(k, pair[0], pair[1], address.to(32) % bytes);
  }

  /// For odd rows and unaligned operands. The vectors are those of the output's
  /// memory, so the first and the last of a row may be partial.
  Variant realigned() const {
    if (nest.outputs.size() != 1 || !body.isVectorizable() || access.lanes < 4)
      return {};
    const Operand &output = nest.outputs[0];
    Expr length = nest.extents.back();
    Expr applies = both(isEqual(output.getInnerStride(), 1),
                        isAtMost(kMinRealignedVectors * access.lanes, length));
    for (const Operand &input : nest.inputs)
      if (input.isMemory && input.getInnerStride() != 0)
        applies = both(applies, input.buffer.isComplex
                                    ? 0
                                    : isEqual(input.getInnerStride(), 1));
    Exprs space = nest.extents;
    space.back() = divideUp(length + access.lanes - 1, access.lanes);
    Expr vectors = productOf(space);
    IndexWidth width = IndexWidth::get(vectors);

    auto locate = [=, *this](Int index) {
      Ints at = access.locate(k, index, space);
      Int column = std::exchange(at.back(), k.i64(0));
      Int address = output.getPointer(k, output.getOffset(k, at)).getAddress();
      at.back() = column - address / output.getBytes() % access.lanes;
      return at;
    };
    auto load = [=, *this](Int index) {
      Ints at = locate(index);
      return llvm::map_to_vector(nest.inputs, [&](const Operand &input) {
        return loadRealigned(input, at);
      });
    };
    auto store = [=, *this](Int index, const Ints &in) {
      Ints at = locate(index);
      Int values = body.emit(k, in, access.lanes)[0],
          offset = output.getOffset(k, at);
      auto exists = [&](int64_t lane) {
        return (at.back() + lane > -1) & (at.back() + lane < k.get(length));
      };
      k.when(
          exists(0) & exists(access.lanes - 1),
          [&] { access.store(k, output, offset, values); },
          [&] {
            for (int64_t lane : llvm::seq(access.lanes))
              k.when(exists(lane), [&] {
                output.store(k, offset + lane * output.getBytes(),
                             k.lane(values, lane));
              });
          });
    };
    return {both(applies, width.suffices), getBlocks(vectors, 1),
            [=, *this] { forEachItem(vectors, width.bits, 1, load, store); }};
  }

  /// Neighbouring threads take neighbouring elements, which is the fewest
  /// sectors that short or strided rows allow.
  Variant elements() const {
    Expr count = nest.getCount();
    IndexWidth width = IndexWidth::get(count);
    int64_t perThread = divideAmongInputs(
        nest.getMaxBytes() <= 4 ? 2 * kLoadsPerThread : kLoadsPerThread);
    auto load = [*this](Int index) {
      Ints in = nest.load(k, k.delinearize(index, nest.extents));
      return computesEarly ? body.emit(k, in) : in;
    };
    auto store = [*this](Int index, const Ints &in) {
      for (auto [output, value] :
           llvm::zip_equal(nest.outputs, computesEarly ? in : body.emit(k, in)))
        output.store(
            k,
            isProved(output.buffer.layout.isRowMajor())
                ? index.to(64) * output.getBytes()
                : output.getOffset(k, k.delinearize(index, nest.extents)),
            value);
    };
    return {width.suffices, getBlocks(count, perThread), [=, *this] {
              forEachItem(count, width.bits, perThread, load, store);
            }};
  }

  /// Any size, and any effects.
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
};
} // namespace

void cuda::addStreamVariants(GpuKernel &kernel, const LoopNest &nest,
                             const Body &body,
                             SmallVectorImpl<Variant> &variants) {
  StreamSchedule schedule{kernel, nest, body};
  if (body.contains<memref::AtomicRMWOp>())
    return variants.push_back(schedule.scalar());
  variants.append({schedule.repeating(), schedule.reusing(), schedule.rows(),
                   schedule.realigned(), schedule.elements(),
                   schedule.scalar()});
}
