//===- RowsPlan.cpp - How tiles and parts divide the rows -----------------===//

#include "Codegen/CPU/Reductions/RowsPlan.h"

#include "Codegen/CPU/Loops/Schedules.h"
#include "TensorDialect/Dialect/IR/TDOps.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cpu;

static constexpr size_t kMaxKept = 2;

static StringRef getName(RowsPlan::Kind kind) {
  constexpr std::array<StringLiteral, 4> kNames = {
      "rows_grouped", "rows_turning", "rows", "rows_long"};
  return kNames[llvm::to_underlying(kind)];
}

RowsPlan::RowsPlan(CpuHostBuilder &host, const RowNest &nest, Kind kind)
    : nest(nest), isResident(kind == Kind::Resident),
      settings(getSchedule(getName(kind), nest.op)),
      stages(getRowStages(
          nest, host, {Combiner::Form::Ordered, isResident ? kMaxKept : 0})) {
  for (const Operand &operand :
       llvm::concat<const Operand>(nest.outputs, nest.inputs))
    if (nest.isLarge(operand)) {
      isAcross = nest.liesAcross(operand) ||
                 nest.slidesAlong(operand, nest.getRowLoop());
      break;
    }
  width = isAcross ? kMaxWidth : 1;
  if (kind == Kind::Grouped)
    planGroups();
  else if (kind == Kind::Turning)
    planPatches();
  else if (isResident)
    planBlocks();
  space.back() = divideUp(space.back() * group, width);
  tiles = productOf(space);
  // A scatter keeps its order.
  if (!isResident && !nest.scatters())
    planParts();
}

void RowsPlan::planParts() {
  Expr elements =
      length * minimum(width, nest.extents[nest.getRowLoop()] * group);
  // Each part gathers the totals of all, which must be little of its work.
  constexpr int64_t kLeastPartLength = 512;
  Expr most = minimum(
      divide(elements, settings["part_elements"]),
      divide(length, std::min(kLeastPartLength, settings["part_elements"])));
  parts = choose(
      isLess(tiles, settings["items"] / 4),
      maximum(minimum(divide(settings["items"], maximum(tiles, Expr(1))), most),
              Expr(1)),
      Expr(1));
}

void RowsPlan::planBlocks() {
  for (auto [value, input] : llvm::zip_equal(nest.values, nest.inputs))
    if (isAcross ? nest.liesAlong(input) && nest.numReductions == 1
                 : nest.liesAcross(input))
      turned.push_back(value);
  blocks = turned;
  for (const RowStage &stage : stages)
    llvm::append_range(blocks, stage.getKept());
  int64_t bytes = 0;
  for (Value value : blocks)
    bytes += getElementBytes(value.getType());
  capacity = llvm::alignDown(settings["stack_bytes"] /
                                 std::max(bytes, nest.getMaxBytes()),
                             Sweep::kLanes);

  // A wide tile has long runs in what lies across it.
  bool isWide = isAcross || !turned.empty();
  int64_t unit = isWide ? Sweep::kLanes : 1;
  mostWidth = isAcross ? kMaxWidth : kMaxWidth / 4;
  Expr padded = roundUpToLanes(maximum(length, Expr(1)));
  isLegal = isAtMost(padded * unit, capacity);
  Expr wanted = divide(isAcross ? capacity
                       : isWide ? capacity / 2
                                : capacity / 16,
                       padded * unit);
  width = minimum(maximum(wanted, Expr(1)), Expr(mostWidth / unit)) * unit;
  // Short runs, each in a page of its own, are slower than computing twice.
  if (isAcross && turned.empty())
    pays = isAtMost(
        minimum(nest.extents[nest.getRowLoop()], Expr(kMaxWidth / 8)), width);
  rowPitch = isAcross ? 1 : padded;
  pointPitch = isAcross ? width : 1;
}

bool RowsPlan::isLinear(const Operand &operand) const {
  return group == 1 || operand.getStrides()[nest.getRowLoop()] ==
                           operand.getInnerStride() * nest.extents.back();
}

Expr RowsPlan::getVectorStride(const Operand &operand) const {
  return isAcross && group == 1 ? operand.getStrides()[nest.getRowLoop()]
                                : operand.getInnerStride();
}

void RowsPlan::planGroups() {
  constexpr int64_t kLongestGroup = kMaxWidth / 8;
  if (nest.numReductions < 2 || isAcross) {
    isLegal = 0;
    return;
  }
  group = maximum(nest.extents.back(), Expr(1));
  along.pop_back();
  length = productOf(along);
  // Any other operand has one element for each column, which the tile keeps.
  auto fits = [&](const Operand &operand) {
    return isLinear(operand) ||
           llvm::all_of(ArrayRef(operand.getStrides())
                            .slice(nest.getRowLoop() + 1, along.size()),
                        [](Expr stride) { return stride == 0; });
  };
  auto isContinued = [&](const Operand &operand) {
    return isLinear(operand) && nest.liesAlong(operand);
  };
  isLegal = both(
      llvm::all_of(nest.getOperands(), fits) &&
          llvm::any_of(nest.inputs, isContinued),
      both(isLess(0, nest.extents.back()), isAtMost(group, kLongestGroup)));
  // The columns of a row add up their totals one by one.
  pays = isAtMost(Sweep::kLanes, length);
  isAcross = true;
  width = maximum(divide(kMaxWidth, group), Expr(1)) * group;
}

void RowsPlan::planPatches() {
  for (const Operand &output : nest.outputs)
    for (size_t loop : llvm::seq(nest.getRowLoop() + 1, nest.rank() - 1))
      if (output.getStrides()[loop] == 1 && output.getInnerStride() != 1)
        turnedLoop = loop;
  int64_t bytes = 0;
  for (const Operand &output : nest.outputs)
    bytes += isTurned(output) ? output.getBytes() : 0;
  isLegal = turnedLoop != 0;
  isAcross = false;
  width = 1;
  patchRuns = settings["runs"];
  patchPoints = std::max<int64_t>(
      llvm::bit_floor<uint64_t>(settings["stack_bytes"] /
                                (patchRuns * std::max<int64_t>(bytes, 1))),
      Sweep::kLanes);
}

Expr RowsPlan::findBypass(const CpuTarget &target) const {
  LoopNest stored = nest;
  llvm::erase_if(stored.outputs, [&](const Operand &output) {
    return !nest.variesAlongRow(output) || isTurned(output);
  });
  if (isAcross && group == 1)
    stored.moveInwards(nest.getRowLoop());
  Expr bytes = 0, isDense = isAcross || turnedLoop != 0 ? 0 : 1;
  for (const Operand &output : stored.outputs) {
    bytes = bytes + stored.getCount() * output.getBytes();
    isDense = both(isDense, output.buffer.layout.isRowMajor());
  }
  // Across a tile, its runs end with the tile.
  Expr isLong = isAcross ? isAtMost(CpuTarget::kBypassRunBytes,
                                    width * nest.getMaxBytes())
                         : 1;
  if (group != 1) {
    // The two loops are one, and each tile must start a vector.
    stored.moveInwards(nest.getRowLoop());
    stored.extents.back() = stored.extents.back() * group;
    for (Operand &output : stored.outputs)
      output.buffer.layout.strides.back() =
          std::exchange(output.buffer.layout.strides[nest.getRowLoop()], 0);
    isLong = both(isLong, either(isAtMost(stored.extents.back(), width),
                                 isMultipleOf(width, Sweep::kLanes)));
  }
  isLong = both(isLong, Sweep::suitsBypass(stored.extents.back()));
  return Bypass::get(stored, both(isLess(target.farCacheBytes, bytes), isLong),
                     stored.extents.back(), isDense)
      .always;
}
