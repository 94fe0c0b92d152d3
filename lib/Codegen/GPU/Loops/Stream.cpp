//===- Stream.cpp - Each thread moves 16 bytes at a time ------------------===//

#include "Codegen/GPU/Loops/Schedules.h"

#include "Codegen/GPU/Loops/Costs.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

namespace {
struct StreamSchedule {
  GpuKernelBuilder &k;
  const LoopNest &nest;
  const Payload &body;
  Operation *op;
  RowAccess access{kVectorBytes / nest.getMaxBytes()};
  /// The loads at computed places are then in flight together too.
  bool computesEarly = body.contains<memref::LoadOp>() && !body.storesOrAdds();

  /// Atomic operations take one element each.
  bool isAtomic = body.contains<memref::AtomicRMWOp>();
  /// With fewer vectors, reading each once leaves the device idle.
  int64_t manyVectors = k.gpuHost.target.getFullThreads() / 4;

  /// In vectors of `lanes`, with the inputs read once in `reuse` times.
  int64_t getCost(int64_t lanes, int64_t reuse = 1) const {
    return (getOperandsCost({lanes}, nest.inputs) +
            getLocatingCost(nest, lanes)) /
               reuse +
           getOperandsCost({lanes}, nest.outputs);
  }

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
                   function_ref<Vals(Val)> load,
                   function_ref<void(Val, Vals)> store) const {
    Val count = k.get(items, bits);
    Val first =
        k.block.to(bits) * (k.blockSize * perThread) + k.thread.to(bits);
    k.when(first < count, [&] {
      Vals indices;
      SmallVector<Vals> loaded;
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
    Val rest = k.get(count, bits) % access.lanes;
    k.when(k.block.equals(0) & (k.thread.to(bits) < rest), [&] {
      Val index = k.get(count, bits) - rest + k.thread.to(bits);
      nest.emitPoint(k, body, k.delinearize(index, nest.extents));
    });
  }

  /// Loads each vector once, and stores it in all the places that repeat it.
  Candidate repeating() const {
    Schedule schedule = getSchedule("stream_repeating", op);
    SmallVector<int64_t> repeats, order;
    for (int64_t loop : llvm::seq<int64_t>(std::ssize(nest.extents) - 1))
      (nest.isRepeat(loop) ? repeats : order).push_back(loop);
    if (repeats.empty() || body.storesOrAdds() || nest.outputs.empty())
      return {schedule};
    order.insert(order.begin(), repeats.begin(), repeats.end());
    order.push_back(std::ssize(order));
    LoopNest loops = nest;
    loops.reorder(order);
    size_t numRepeats = repeats.size();
    Exprs space =
        access.getSpace(ArrayRef(loops.extents).drop_front(numRepeats));
    Expr vectors = productOf(space);
    IndexWidth width = IndexWidth::get(vectors);
    Expr pays = both(isAtMost(manyVectors, vectors),
                     isAtMost(GpuTarget::kLineBytes,
                              nest.extents.back() * nest.getMaxBytes()));

    auto emit = [=, *this] {
      Vals at;
      std::function<void(size_t, const Vals &)> repeat =
          [&](size_t loop, const Vals &values) {
            if (loop == numRepeats)
              return access.store(k, loops, at, values);
            k.loop(k.i64(0), k.get(loops.extents[loop]), 1,
                   [&](Val coordinate) {
                     at[loop] = coordinate;
                     repeat(loop + 1, values);
                   });
          };
      forEachItem(
          vectors, width.bits, 1,
          [&](Val index) {
            at = access.locate(k, index, space);
            at.insert(at.begin(), numRepeats, k.i64(0));
            return access.load(k, loops, at);
          },
          [&](Val, Vals in) { repeat(0, body.emitRow(k, in, access.lanes)); });
    };
    int64_t reuse =
        productOf(ArrayRef(loops.extents).take_front(numRepeats).vec())
            .getConstant()
            .value_or(2);
    return {schedule,
            both(width.suffices, access.canAccess(nest)),
            getCost(access.lanes, std::max<int64_t>(reuse, 1)),
            emit,
            pays,
            getBlocks(vectors, 1)};
  }

  /// Some inputs stay the same along a loop, as a bias does. A thread takes
  /// several steps of that loop, and loads those once.
  Candidate reusing() const {
    Schedule schedule = getSchedule("stream_reusing", op);
    int64_t steps = schedule["steps"];
    auto isReused = [&](size_t loop) {
      return llvm::any_of(nest.inputs,
                          [&](const Operand &input) {
                            return input.isMemory &&
                                   input.getInnerStride() != 0 &&
                                   input.getStrides()[loop] == 0;
                          }) &&
             !nest.isRepeat(loop) &&
             !isProved(isLess(nest.extents[loop], steps));
    };
    auto loops = llvm::make_filter_range(
        llvm::reverse(llvm::seq(nest.rank() - 1)), isReused);
    if (loops.empty() || !body.isVectorizable() ||
        std::ssize(nest.inputs) > steps)
      return {schedule};
    size_t loop = *loops.begin();
    Exprs space = access.getSpace(nest.extents);
    Expr distance = space[loop] = divideUp(space[loop], steps);
    Expr vectors = productOf(space);
    IndexWidth width = IndexWidth::get(vectors);

    auto emit = [=, *this] {
      SmallVector<Vals> places, loaded;
      Val count = k.get(nest.extents[loop]);
      auto load = [&](Val index) {
        Vals first = access.locate(k, index, space);
        for (int64_t step : llvm::seq(steps)) {
          Vals at = first;
          at[loop] = at[loop].to(64) + k.get(distance * step);
          places.push_back(at);
          at[loop] = at[loop].min(count - 1);
          loaded.push_back(access.load(k, nest, at));
        }
        return Vals();
      };
      forEachItem(vectors, width.bits, 1, load, [&](Val, const Vals &) {
        for (auto [at, values] : llvm::zip_equal(places, loaded))
          k.when(at[loop] < count, [&] {
            access.store(k, nest, at, body.emitRow(k, values, access.lanes));
          });
      });
    };
    Expr pays = both(isAtMost(manyVectors / steps, vectors),
                     isAtMost(steps, nest.extents[loop]));
    int64_t saved = getLocatingCost(nest, access.lanes);
    for (const Operand &input : nest.inputs)
      if (input.getStrides()[loop] == 0)
        saved += getOperandsCost(access, input);
    return {schedule,
            both(width.suffices, access.canAccessWidely(nest)),
            getCost(access.lanes) - saved * (steps - 1) / steps,
            emit,
            pays,
            getBlocks(vectors, 1)};
  }

  /// Every vector lies within a row.
  Candidate rows() const {
    Schedule schedule = getSchedule("stream", op);
    Exprs space = access.getSpace(nest.extents);
    Expr vectors = productOf(space);
    IndexWidth width = IndexWidth::get(vectors);
    // The next thread's gather is near this one's only if it is in the next
    // row.
    Expr applies =
        both(width.suffices, space.back() == 1 ? access.canAccess(nest)
                                               : access.canAccessWidely(nest));
    int64_t perThread = divideAmongInputs(schedule["loads"]);
    auto emit = [=, *this] {
      forEachItem(
          vectors, width.bits, perThread,
          [&](Val i) {
            Vals in = access.load(k, nest, access.locate(k, i, space));
            return computesEarly ? body.emitRow(k, in, access.lanes) : in;
          },
          [&](Val i, Vals in) {
            access.store(k, nest, access.locate(k, i, space),
                         computesEarly ? in
                                       : body.emitRow(k, in, access.lanes));
          });
      if (nest.rank() == 1)
        emitTail(64);
    };
    return {schedule, isAtomic ? 0 : applies,       getCost(access.lanes), emit,
            1,        getBlocks(vectors, perThread)};
  }

  /// Cuts the lanes from `at` on out of two aligned vectors.
  Val loadRealigned(const Operand &input, const Vals &at) const {
    Val offset = input.getOffset(k, at);
    if (!input.isMemory || input.getInnerStride() == 0)
      return input.loadLanes(k, offset, access.lanes, 0);
    int64_t bytes = access.lanes * input.getBytes();
    Val address = input.getPointer(k, offset).getAddress();
    Vals pair = access.loadWithin(
        k, input, {address & -bytes, (address + (bytes - 1)) & -bytes});
    return cutVector(k, pair[0], pair[1], address.to(32) % bytes);
  }

  /// For odd rows and unaligned operands. The vectors are those of the output's
  /// memory, so the first and the last of a row may be partial.
  Candidate realigned() const {
    Schedule schedule = getSchedule("stream_realigned", op);
    if (nest.outputs.size() != 1 || !body.isVectorizable() || access.lanes < 4)
      return {schedule};
    const Operand &output = nest.outputs[0];
    Expr length = nest.extents.back();
    Expr applies = both(isEqual(output.getInnerStride(), 1),
                        isAtMost(2 * access.lanes, length));
    for (const Operand &input : nest.inputs)
      if (input.isMemory && input.getInnerStride() != 0)
        applies = both(applies, input.buffer.isComplex
                                    ? 0
                                    : isEqual(input.getInnerStride(), 1));
    Exprs space = nest.extents;
    space.back() = divideUp(length + access.lanes - 1, access.lanes);
    Expr vectors = productOf(space);
    IndexWidth width = IndexWidth::get(vectors);

    auto locate = [=, *this](Val index) {
      Vals at = access.locate(k, index, space);
      Val column = std::exchange(at.back(), k.i64(0));
      Val address = output.getPointer(k, output.getOffset(k, at)).getAddress();
      at.back() = column - address / output.getBytes() % access.lanes;
      return at;
    };
    auto load = [=, *this](Val index) {
      Vals at = locate(index);
      return llvm::map_to_vector(nest.inputs, [&](const Operand &input) {
        return loadRealigned(input, at);
      });
    };
    auto store = [=, *this](Val index, const Vals &in) {
      Vals at = locate(index);
      Val values = body.emit(k, in, access.lanes)[0],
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
    // Each input takes a second load, and shifts.
    int64_t cost =
        getLocatingCost(nest, access.lanes) +
        getInstructionCost(2 * std::ssize(nest.inputs) + 1, access.lanes);
    for (const Operand &operand : nest.getOperands())
      cost += getOperandCost(operand, access.lanes, /*isWide=*/true);
    return {schedule,
            both(applies, width.suffices),
            cost,
            [=, *this] { forEachItem(vectors, width.bits, 1, load, store); },
            isAtMost(schedule["min_vectors"] * access.lanes, length),
            getBlocks(vectors, 1)};
  }

  /// Neighbouring threads take neighbouring elements, which is the fewest
  /// sectors that short or strided rows allow.
  Candidate elements() const {
    Schedule schedule = getSchedule("stream_elements", op);
    Expr count = nest.getCount();
    IndexWidth width = IndexWidth::get(count);
    int64_t perThread = divideAmongInputs(schedule["loads"] *
                                          (nest.getMaxBytes() <= 4 ? 2 : 1));
    auto load = [*this](Val index) {
      Vals in = nest.load(k, k.delinearize(index, nest.extents));
      return computesEarly ? body.emit(k, in) : in;
    };
    auto store = [*this](Val index, const Vals &in) {
      for (auto [output, value] :
           llvm::zip_equal(nest.outputs, computesEarly ? in : body.emit(k, in)))
        output.store(
            k,
            isProved(output.buffer.layout.isRowMajor())
                ? index.to(64) * output.getBytes()
                : output.getOffset(k, k.delinearize(index, nest.extents)),
            value);
    };
    return {
        schedule,
        isAtomic ? 0 : width.suffices,
        getCost(1),
        [=, *this] { forEachItem(count, width.bits, perThread, load, store); },
        1,
        getBlocks(count, perThread)};
  }

  /// Any size, and any effects.
  Candidate scalar() const {
    Expr count = nest.getCount();
    unsigned bits = count.isConstant() ? IndexWidth::get(count).bits : 64;
    auto emit = [=, *this] {
      forEachItem(
          count, bits, 1, [](Val) { return Vals(); },
          [&](Val index, const Vals &) {
            nest.emitPoint(k, body, k.delinearize(index, nest.extents));
          });
    };
    // With one load in flight, a thread waits half of the time.
    return {getSchedule("stream_scalar", op),
            1,
            2 * getCost(1),
            emit,
            1,
            getBlocks(count, 1)};
  }
};
} // namespace

void cuda::addStreams(GpuKernelBuilder &kernel, const Computation &map,
                      SmallVectorImpl<Candidate> &candidates) {
  StreamSchedule schedule{kernel, map.nest, map.body, map.op};
  candidates.append({schedule.repeating(), schedule.reusing(), schedule.rows(),
                     schedule.realigned(), schedule.elements(),
                     schedule.scalar()});
}
