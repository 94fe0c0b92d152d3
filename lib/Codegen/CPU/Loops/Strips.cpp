//===- Strips.cpp - Awkward points, packed for vectors --------------------===//
//
// A strip is some hundred points. What cannot be loaded as a vector is first
// put on the stack, in order: operands with short rows, and the values of
// gathers and branches. The rest of the body then runs on full vectors.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Loops/Schedules.h"

#include "Codegen/CPU/Loops/Sweep.h"
#include "TensorDialect/Dialect/IR/TDOps.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;
using Place = Sweep::Place;

static constexpr int64_t kStripPoints = 512;

ShortLoops ShortLoops::find(ArrayRef<Expr> extents) {
  constexpr int64_t kLongest = 64, kMostPoints = 128, kLongestUnknown = 16;
  if (extents.size() < 2)
    return {};
  if (!extents.back().isConstant())
    return {{extents.back()}, kLongestUnknown};
  ShortLoops found;
  for (Expr extent : llvm::reverse(extents.drop_front())) {
    int64_t length = extent.getConstant().value_or(0);
    if (length == 0 || length > kLongest || found.most > kLongest ||
        found.most * length > kMostPoints)
      break;
    found.extents.insert(found.extents.begin(), extent);
    found.most *= length;
  }
  return found;
}

Expr ShortLoops::areShort() const {
  return extents.empty() ? 0 : isAtMost(getCount(), most);
}

std::optional<Expr> ShortLoops::findStep(const Operand &operand) const {
  ArrayRef<Expr> strides =
      ArrayRef(operand.getStrides()).take_back(extents.size() + 1);
  for (auto [loop, extent] : llvm::enumerate(extents))
    if (strides[loop] != strides[loop + 1] * extent)
      return std::nullopt;
  return strides.back();
}

namespace {
struct Strip {
  const Sweep &sweep;
  /// Its first step, and how many it has.
  Val first, steps;
  TaskBuilder &task = sweep.task;
  const Exprs &inner = sweep.inner.extents;

  static int64_t getSteps(const ShortLoops &inner) {
    return llvm::alignTo(kStripPoints / inner.most, Sweep::kLanes);
  }

  /// A list with an element for each point.
  Place allocate(Value value) const {
    int64_t bytes = getElementBytes(value.getType());
    Place list = Place::inScratch(
        task.allocateScratch(getSteps(sweep.inner) * sweep.inner.most * bytes),
        bytes, 1, task.i64(0));
    Exprs sizes = inner;
    sizes.insert(sizes.begin(), 1);
    list.operand.buffer.layout = SymbolicLayout::rowMajor(sizes);
    list.operand.buffer.layout.strides.front() = sweep.inner.getCount();
    return list;
  }

  Place locate(Place place) const {
    place.offset = place.offset + place.operand.getOffset(task, getCorner());
    return place;
  }
  Vals getCorner() const {
    Vals corner(inner.size() + 1, task.i64(0));
    corner.front() = first;
    return corner;
  }

  /// Runs `body` on each point: short rows as one vector each if it can, and
  /// else by elements, with the long loop innermost.
  void run(Payload body, ArrayRef<Place> inputs,
           ArrayRef<Place> outputs) const {
    LoopNest nest;
    for (const Place &place : inputs)
      nest.inputs.push_back(place.operand);
    for (const Place &place : outputs)
      nest.outputs.push_back(place.operand);
    nest.extents = inner;
    nest.extents.insert(nest.extents.begin(), getSteps(sweep.inner));
    for (Operand &operand : nest.getOperands())
      operand.buffer.layout.sizes = nest.extents;
    body.setSteps(nest.getInnerSteps(), task.host);
    bool hasRows = !inner.empty() && inner.back().isConstant() &&
                   isProved(hasConsecutiveRows(nest, body));

    Vals at(nest.rank(), task.i64(0));
    auto order = llvm::to_vector(llvm::seq(nest.rank()));
    if (hasRows)
      order.pop_back();
    else if (!inner.empty() && !inner.back().isConstant())
      std::swap(order.front(), order.back());
    std::function<void(ArrayRef<size_t>)> nestLoops = [&](auto loops) {
      if (!loops.empty())
        return task.loop(task.i64(0),
                         loops[0] == 0 ? steps
                                       : task.get(nest.extents[loops[0]]),
                         1, [&](Val index) {
                           at[loops[0]] = index;
                           nestLoops(loops.drop_front());
                         });
      Vals offsets;
      for (const Place &place : llvm::concat<const Place>(inputs, outputs))
        offsets.push_back(place.offset + place.operand.getOffset(task, at));
      if (hasRows)
        return emitRow(task, nest, body, offsets, task.get(inner.back()));
      emitElement(task, nest, body, offsets);
    };
    nestLoops(order);
  }

  static Place flatten(Place place) {
    place.operand.buffer.layout.strides = {place.operand.getInnerStride()};
    return place;
  }

  Vals emit(Vals carried, Sweep::StripBody add) const {
    auto [scalar, wide] = sweep.body.split();
    DenseMap<Value, Place> places;
    for (auto [value, place] :
         llvm::zip_equal(sweep.body.getInputs(), sweep.inputs))
      places.try_emplace(value, locate(place));
    auto find = [&](ArrayRef<Value> values) {
      return llvm::map_to_vector<0>(values,
                                    [&](Value x) { return places.at(x); });
    };
    for (Value value : scalar.getResults())
      places.try_emplace(value, allocate(value));
    if (scalar.getNumOps() != 0) {
      for (const Place &output : sweep.outputs)
        locate(output).prefetch(task, sweep.inner, steps);
      run(scalar, find(scalar.getInputs()), find(scalar.getResults()));
    }

    Sweep flat{.task = task,
               .body = wide,
               .totals = sweep.totals,
               .readsTotals = sweep.readsTotals};
    for (Value value : wide.getInputs()) {
      Place place = places.at(value);
      if (!sweep.inner.findStep(place.operand)) {
        Place list = allocate(value);
        run(Payload(value), std::exchange(place, list), list);
      }
      flat.inputs.push_back(flatten(place));
    }
    SmallVector<std::tuple<Value, Place, Place>, 0> unpacked;
    for (auto [value, given] :
         llvm::zip_equal(wide.getResults().drop_front(sweep.totals.size()),
                         sweep.outputs)) {
      Place place = locate(given);
      if (!sweep.inner.findStep(place.operand))
        place =
            std::get<1>(unpacked.emplace_back(value, allocate(value), place));
      flat.outputs.push_back(flatten(place));
    }
    Val width = task.get(sweep.inner.getCount());
    carried = add(flat, first * width, steps * width, carried);
    for (const auto &[value, list, place] : unpacked)
      run(Payload(value), list, place);
    return carried;
  }
};
} // namespace

Vals Sweep::forEachStrip(Val count, Vals carried, StripBody add) const {
  int64_t most = Strip::getSteps(inner);
  std::optional<int64_t> known = getConstantIntValue(Value(count));
  if (known && *known <= most)
    return Strip{*this, task.i64(0), count}.emit(std::move(carried), add);
  return task.loop(task.i64(0), count, most, carried,
                   [&](Val first, Vals before) {
                     return Strip{*this, first, (count - first).min(most)}.emit(
                         std::move(before), add);
                   });
}
