//===- RowsPlan.cpp - How threads and blocks share rows -------------------===//

#include "Codegen/GPU/Loops/RowsPlan.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

Expr cuda::roundUpToPowerOfTwo(Expr count, int64_t limit) {
  Expr power = limit;
  for (int64_t smaller = limit / 2; smaller > 0; smaller /= 2)
    power = choose(isAtMost(count, smaller), Expr(smaller), power);
  return power;
}

static StringRef getName(RowsPlan::Kind kind) {
  constexpr std::array<StringLiteral, 5> kNames = {"rows", "rows_elements",
                                                   "rows_turning", "rows_long",
                                                   "rows_long_elements"};
  return kNames[llvm::to_underlying(kind)];
}

RowsPlan::RowsPlan(GpuHostBuilder &host, const RowNest &nest, Kind kind)
    : nest(nest),
      isResident(kind == Kind::Resident || kind == Kind::ResidentElements),
      settings(getSchedule(getName(kind), nest.op)),
      stages(getRowStages(
          nest, host,
          {isResident ? Combiner::Form::Wide : Combiner::Form::Online})) {
  planAccess(kind != Kind::ResidentElements && kind != Kind::LongElements,
             kind == Kind::Turning);
  if (isRefuted(isLegal))
    return;
  planThreads(host.target);
  // All the schedules of a kernel share its registers, so it holds few. Where
  // only the call tells whether vectors are legal, they usually are.
  if (kind == Kind::ResidentElements)
    pays = isRefuted(RowsPlan(host, nest, Kind::Resident).isLegal);
  else if (kind == Kind::Long)
    pays = RowsPlan(host, nest, Kind::Resident).isLegal != isLegal;
}

void RowsPlan::planAccess(bool isWide, bool turns) {
  int64_t acrossBytes = 0;
  bool isAlong = false;
  for (const Operand &operand : nest.getOperands()) {
    isAlong |= nest.isLarge(operand) && !nest.liesAcross(operand);
    if (nest.liesAcross(operand))
      acrossBytes = std::max(acrossBytes, operand.getBytes());
  }
  // With operands of both kinds, a warp covers whole sectors of each.
  if (acrossBytes != 0)
    minor = roundUpToPowerOfTwo(
        rows,
        isAlong ? std::min(GpuTarget::kSectorBytes / acrossBytes, kWarpSize / 2)
                : kWarpSize);

  for (const Operand &output : nest.outputs)
    for (size_t loop : llvm::seq(nest.getRowLoop() + 1, nest.rank() - 1))
      if (turns && output.getStrides()[loop] == 1)
        turnedLoop = loop;
  if (isWide) {
    access.lanes = kVectorBytes / nest.getMaxBytes();
    isLegal = both(isAlong && access.lanes > 1 && turns == (turnedLoop != 0),
                   isMultipleOf(nest.extents.back(), access.lanes));
    // Lanes that a thread gathers each request the sectors again.
    int64_t wideOverGathered = 0;
    for (Operand operand : nest.getOperands()) {
      if (isTurned(operand) && operand.getInnerStride() != 1 &&
          nest.isLarge(operand))
        std::swap(operand.buffer.layout.strides[turnedLoop],
                  operand.buffer.layout.strides.back());
      isLegal = both(isLegal, access.canLoad(operand));
      if (nest.isLarge(operand) && !isRefuted(access.isWide(operand)))
        ++wideOverGathered;
      else if (nest.isLarge(operand) && !nest.liesAcross(operand) &&
               !llvm::is_contained(operand.getStrides(), Expr(0)))
        --wideOverGathered;
    }
    isLegal = both(isLegal, wideOverGathered > 0);
  }
  vectors = access.getSpace(nest.getReducedExtents());
  if (turnedLoop != 0) {
    for (Operand output : nest.outputs) {
      if (!isTurned(output))
        continue;
      std::swap(output.buffer.layout.strides[turnedLoop],
                output.buffer.layout.strides.back());
      isLegal = both(isLegal, access.canStore(output));
    }
    Expr &across = vectors[turnedLoop - nest.getRowLoop() - 1];
    isLegal = both(isLegal, isMultipleOf(across, access.lanes));
    across = divideUp(across, kSquaresAcross * access.lanes);
    vectors.back() = divideUp(vectors.back(), kSquaresAlong);
    vectors.insert(vectors.end(), {kSquaresAcross, kSquaresAlong});
  }
  items = productOf(vectors);

  // Where the next row continues a short last loop, a warp takes both.
  auto isContinued = [&](const Operand &input) {
    return nest.liesAlong(input) &&
           input.getStrides()[nest.getRowLoop()] == nest.extents.back();
  };
  int64_t run = vectors.back().getConstant().value_or(kWarpSize);
  if (minor == 1 && turnedLoop == 0 && nest.numReductions > 1 && run > 0 &&
      run <= kWarpSize / 2 && llvm::any_of(nest.inputs, isContinued))
    minor =
        roundUpToPowerOfTwo(rows, llvm::bit_floor<uint64_t>(kWarpSize / run));
}

void RowsPlan::planThreads(const GpuTarget &target) {
  int64_t large = std::max<int64_t>(
      llvm::count_if(nest.inputs,
                     [&](const Operand &x) { return nest.isLarge(x); }),
      1);
  bool isPlain = llvm::all_of(stages, [](const RowStage &stage) {
    return stage.sweep.body.isVectorizable();
  });
  int64_t loads = turnedLoop != 0 ? 1 : settings["loads"];
  // The threads of a row take a cache line at least, in each access.
  int64_t line = std::min(
      GpuTarget::kLineBytes / (access.lanes * nest.getMaxBytes()), kWarpSize);
  Expr least =
      minimum(roundUpToPowerOfTwo(items, line), divide(kWarpSize, minor));
  depth = minimum(
      maximum(roundUpToPowerOfTwo(divideUp(items, loads), kBlockSize), least),
      divide(kBlockSize, minor));
  width = divide(kBlockSize, depth);
  tiles = divideUp(rows, width);

  if (isResident) {
    int64_t most =
        std::max<int64_t>(settings["elements"] /
                              (access.lanes * llvm::divideCeilSigned(large, 2)),
                          1);
    batch = std::clamp<int64_t>(
        divideUp(items, depth).getConstant().value_or(loads), 1, most);
    isLegal =
        both(isLegal, both(isLess(0, items), isAtMost(items, depth * batch)));
    // Enough blocks remain for the last ones to end together.
    constexpr int64_t kMostTurns = 16, kLeastBlocks = 8;
    // With a dynamic length, the loop would double the registers.
    if (items.isConstant() && llvm::any_of(nest.inputs, [&](const Operand &x) {
          return isShared(x);
        }))
      turns =
          minimum(maximum(divide(tiles, target.multiprocessors * kLeastBlocks),
                          Expr(1)),
                  Expr(kMostTurns));
    return;
  }
  // Copies of a body with branches would only take registers.
  batch = isPlain
              ? std::max<int64_t>(loads / llvm::bit_floor<uint64_t>(large), 1)
              : 1;
  // Each of so few tiles has a ticket.
  GpuTarget reference = GpuTarget::getReference();
  int64_t blocks =
      reference.multiprocessors * reference.getWaveBlocks(kBlockSize) / 2;
  parts = choose(isLess(tiles, 2 * reference.multiprocessors),
                 maximum(minimum(divide(blocks, maximum(tiles, Expr(1))),
                                 divide(items, depth * loads * 2)),
                         Expr(1)),
                 Expr(1));
}

bool RowsPlan::isShared(const Operand &input) const {
  return input.isMemory && input.getInnerStride() != 0 && !nest.isLarge(input);
}

bool RowsPlan::hasWholeBatches() const {
  Expr round = parts * depth * batch;
  return items.isConstant() && round.isConstant() &&
         items.getStatic() % round.getStatic() == 0;
}

Expr RowsPlan::getBlocks() const {
  // A last stage that has no sweep needs only one block for each tile.
  Expr cut =
      parts * (std::ssize(stages) - 1) + (stages.back().hasSweep() ? parts : 1);
  return divideUp(tiles, turns) * choose(isEqual(parts, 1), Expr(1), cut);
}

Expr RowsPlan::getPartialSlots() const {
  int64_t totals = 0;
  for (const RowStage &stage : stages)
    totals += std::ssize(stage.totals);
  return isRefuted(isLegal) ? 0
                            : choose(isEqual(parts, 1), Expr(0),
                                     tiles * parts * width * totals);
}
