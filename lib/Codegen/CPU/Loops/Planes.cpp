//===- Planes.cpp - Small planes that several copies fill together --------===//
//
// The pieces of a pad, a roll or a concatenation may each have a few elements
// of every plane. One task then makes whole planes, in order, from shuffles of
// the pieces' inputs.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

static constexpr int64_t kLargestPlaneBytes = 2048, kShuffleBytes = 32;

static bool isFill(const Computation &map) {
  return map.body.isVectorizable() &&
         llvm::all_of(map.nest.inputs,
                      [](const Operand &x) { return x.scalar.has_value(); });
}

/// A few planes count as one, if that makes whole vectors.
static SmallVector<Computation, 0> joinPlanes(ArrayRef<Computation> maps) {
  SmallVector<Computation, 0> joined(maps);
  const LoopNest &first = maps.front().nest;
  Expr count = first.extents[0];
  if (first.outputs.empty() || llvm::any_of(maps, [&](const Computation &x) {
        return x.nest.extents[0] != count;
      }))
    return joined;
  int64_t bytes = first.outputs[0].getStrides()[0].getConstant().value_or(0) *
                  first.outputs[0].getBytes();
  int64_t planes = kSmallVectorBytes / std::gcd(kSmallVectorBytes, bytes);
  if (planes > 1 && planes * bytes <= kLargestPlaneBytes &&
      isProved(isMultipleOf(count, planes)))
    for (Computation &map : joined)
      map.nest.split(0, divide(count, planes), planes);
  return joined;
}

namespace {
class Planes {
public:
  /// Fails unless the `maps` only copy or fill, and cover dense planes.
  static std::optional<Planes> find(ArrayRef<Computation> maps) {
    const LoopNest &first = maps.front().nest;
    if (first.outputs.size() != 1)
      return std::nullopt;
    Planes planes(maps);
    int64_t size = planes.output.getStrides().front().getConstant().value_or(0);
    if (size * planes.bytes < kShuffleBytes ||
        size * planes.bytes > kLargestPlaneBytes)
      return std::nullopt;
    planes.origins.resize(size);
    if (!llvm::all_of(maps,
                      [&](const Computation &x) { return planes.add(x); }) ||
        llvm::any_of(planes.origins, [](Origin x) { return x.source < 0; }))
      return std::nullopt;
    return planes;
  }

  /// Whether the pieces' rows are short, but not single elements, which a
  /// shuffle would have to fetch one by one.
  bool pays() const {
    auto size = std::ssize(origins);
    return 2 * runs <= size && size * bytes <= runs * kVectorBytes;
  }

  void emit(CpuHostBuilder &host, Expr isLarge) const {
    TaskBuilder task(host, "planes");
    int64_t planeBytes = std::ssize(origins) * bytes;
    auto run = [&](bool bypassCache) {
      task.loop(task.begin, task.end, 1,
                [&](Val plane) { emitPlane(task, plane, bypassCache); });
    };
    task.when(
        task.test(both(both(isLarge, planeBytes % kSmallVectorBytes == 0),
                       output.buffer.isAligned(kSmallVectorBytes))),
        [&] { run(true); }, [&] { run(false); });
    task.run(count, planeBytes);
  }

private:
  /// The memory that some pieces read, or the body of a fill.
  struct Source {
    Computation map;
    /// From the first element of that map's input.
    int64_t lowest = 0, highest = 0;

    bool fills() const { return isFill(map); }
  };
  struct Origin {
    int64_t source = -1, offset = 0;
  };

  explicit Planes(ArrayRef<Computation> maps)
      : output(maps.front().nest.outputs[0]),
        count(maps.front().nest.extents[0]), bytes(output.getBytes()) {
    for (const Computation &map : maps)
      for (const Operand &other : map.nest.outputs)
        if (findDistance(other, output).value_or(0) < 0)
          output = other;
  }

  static std::optional<int64_t> findDistance(const Operand &a,
                                             const Operand &b) {
    if (a.buffer.base != b.buffer.base || a.getBytes() != b.getBytes() ||
        a.getStrides().front() != b.getStrides().front())
      return std::nullopt;
    return (a.buffer.layout.offset - b.buffer.layout.offset).getConstant();
  }

  /// The offsets of a plane's points, from `start` on; none if one is unknown.
  static SmallVector<int64_t> listOffsets(const Operand &operand,
                                          int64_t start) {
    SmallVector<int64_t> offsets = {start};
    for (auto [size, stride] : llvm::drop_begin(llvm::zip_equal(
             operand.buffer.layout.sizes, operand.getStrides()))) {
      if (!size.isConstant() || !stride.isConstant() ||
          size.getStatic() > kLargestPlaneBytes / std::ssize(offsets))
        return {};
      for (int64_t outer : std::exchange(offsets, {}))
        for (int64_t step : llvm::seq(size.getStatic()))
          offsets.push_back(outer + step * stride.getStatic());
    }
    return offsets;
  }

  /// Gives the origin of the map's first point.
  Origin addSource(const Computation &map) {
    for (auto [number, source] : llvm::enumerate(sources))
      if (!source.fills() && !isFill(map))
        if (std::optional<int64_t> distance =
                findDistance(map.nest.inputs[0], source.map.nest.inputs[0]))
          return {static_cast<int64_t>(number), *distance};
    sources.push_back({map});
    return {std::ssize(sources) - 1, 0};
  }

  bool add(const Computation &map) {
    const LoopNest &nest = map.nest;
    bool fills = isFill(map), copies = nest.inputs.size() == 1 &&
                                       nest.inputs[0].isMemory &&
                                       map.body.getNumOps() == 0;
    if (nest.outputs.size() != 1 || nest.extents[0] != count ||
        !(fills || copies))
      return false;
    std::optional<int64_t> start = findDistance(nest.outputs[0], output);
    Origin first = addSource(map);
    SmallVector<int64_t> places =
                             listOffsets(nest.outputs[0], start.value_or(-1)),
                         offsets =
                             fills ? SmallVector<int64_t>(places.size())
                                   : listOffsets(nest.inputs[0], first.offset);
    if (places.empty() || offsets.empty())
      return false;
    for (auto [before, place] : llvm::zip(places, llvm::drop_begin(places)))
      runs += place == before + 1 ? 0 : 1;
    ++runs;
    Source &source = sources[first.source];
    for (auto [place, offset] : llvm::zip_equal(places, offsets)) {
      if (place < 0 || place >= std::ssize(origins))
        return false;
      origins[place] = {first.source, offset};
      source.lowest = std::min(source.lowest, offset);
      source.highest = std::max(source.highest, offset);
    }
    return true;
  }

  /// Gives the `lanes` whose origins are near that of `first` their values.
  void load(TaskBuilder &task, Val plane, ArrayRef<Origin> wanted, Origin first,
            MutableArrayRef<Lane> lanes) const {
    const Source &source = sources[first.source];
    int64_t width = std::min<int64_t>(
                kShuffleBytes / bytes,
                llvm::bit_floor<uint64_t>(source.highest - source.lowest + 1)),
            start = source.highest + 1 - width;
    for (auto [origin, lane] : llvm::zip_equal(wanted, lanes))
      if (origin.source == first.source && !Value(lane.vector))
        start = std::min(start, origin.offset);
    Val values;
    if (source.fills()) {
      Vals scalars =
          source.map.nest.load(task, Vals(source.map.nest.rank(), task.i64(0)));
      values = task.splat(source.map.body.emit(task, scalars)[0], width);
    } else {
      const Operand &input = source.map.nest.inputs[0];
      values = input
                   .getPointer(
                       task, (plane * task.get(input.getStrides()[0]) + start) *
                                 bytes)
                   .load(task.getLanesType(width, bytes), 1);
    }
    for (auto [origin, lane] : llvm::zip_equal(wanted, lanes))
      if (origin.source == first.source && !Value(lane.vector) &&
          origin.offset < start + width)
        lane = {values, origin.offset - start};
  }

  void emitPlane(TaskBuilder &task, Val plane, bool bypassCache) const {
    Ptr target = output.getPointer(task, plane * (std::ssize(origins) * bytes));
    for (ArrayRef<Origin> rest = origins; !rest.empty();) {
      ArrayRef<Origin> wanted = rest.take_front(std::min<size_t>(
          llvm::bit_floor(rest.size()), kShuffleBytes / bytes));
      SmallVector<Lane> lanes(wanted.size());
      for (auto [origin, lane] : llvm::zip_equal(wanted, lanes))
        while (!Value(lane.vector))
          load(task, plane, wanted, origin, lanes);
      target.store(task.pick(lanes), bypassCache ? kSmallVectorBytes : 1,
                   bypassCache);
      target = target + std::ssize(wanted) * bytes;
      rest = rest.drop_front(wanted.size());
    }
  }

  /// Of the piece that has a plane's first element.
  Operand output;
  Expr count;
  int64_t bytes, runs = 0;
  SmallVector<Source, 0> sources;
  /// For each element of a plane.
  SmallVector<Origin, 0> origins;
};
} // namespace

Candidate cpu::getPlanes(CpuHostBuilder &host, ArrayRef<Computation> maps,
                         Expr isLarge) {
  Schedule schedule = getSchedule("stream_planes", maps.front().op);
  std::optional<Planes> planes = Planes::find(joinPlanes(maps));
  if (!planes)
    return {schedule};
  return {
      schedule, 1,
      getAccessCost(maps.front().nest, 2,
                    kShuffleBytes / maps.front().nest.outputs[0].getBytes()),
      [=, &host] { planes->emit(host, isLarge); }, planes->pays()};
}
