//===- Grid.cpp - Running a kernel's blocks and warps ---------------------===//

#include "Simulator/Grid.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace llvm;

// LLVM has a Type, a Module and an Instruction too; in here, ours are meant.
namespace mlir::td::sim {

static Dim3 getCoordinates(uint64_t index, Dim3 size) {
  return {index % size[0], index / size[0] % size[1],
          index / size[0] / size[1]};
}

std::string checkLaunch(const Kernel &kernel, Dim3 grid, Dim3 block) {
  static constexpr Dim3 kMaxGrid = {0x7fffffff, 65535, 65535};
  static constexpr Dim3 kMaxBlock = {1024, 1024, 64};
  static constexpr uint64_t kMaxShared = 48 << 10;
  bool isLegal = getVolume(block) <= std::min(kernel.maxThreads, kMaxBlock[0]);
  for (size_t axis = 0; axis < 3; ++axis)
    isLegal &=
        grid[axis] - 1 < kMaxGrid[axis] && block[axis] - 1 < kMaxBlock[axis];
  if (!isLegal)
    return formatv("illegal launch size: {0:$[x]} blocks of {1:$[x]} threads",
                   make_range(grid.begin(), grid.end()),
                   make_range(block.begin(), block.end()));
  if (kernel.shared.bytes > kMaxShared ||
      kernel.parameters.bytes > kernel.maxParameterBytes)
    return formatv("illegal launch: {0} bytes of shared memory, and {1} of "
                   "parameters",
                   kernel.shared.bytes, kernel.parameters.bytes);
  return "";
}

std::string Grid::run(const Kernel &kernel, Dim3 gridSize, Dim3 blockSize,
                      void **parameters, GlobalMemory &global,
                      std::mt19937_64 &random, Profiler *profiler) {
  if (std::string error = checkLaunch(kernel, gridSize, blockSize);
      !error.empty())
    return error;
  Grid grid(kernel, gridSize, blockSize, parameters, global);
  grid.profiler = profiler;
  // A step that has no factor in common with the count visits every block.
  uint64_t count = getVolume(gridSize), index = random() % count;
  uint64_t step = random() % count;
  while (std::gcd(step, count) != 1)
    ++step;
  for (uint64_t done = 0; done < count && grid.error.empty(); ++done)
    grid.runBlock(index = (index + step) % count, random);
  return grid.error;
}

Grid::Grid(const Kernel &kernel, Dim3 gridSize, Dim3 blockSize,
           void **arguments, GlobalMemory &global)
    : kernel(kernel), gridSize(gridSize), global(global),
      warps(divideCeil(getVolume(blockSize), kWarpSize)),
      parameters(kernel.parameters.bytes), shared(kernel.shared.bytes),
      local(kernel.local.bytes * getVolume(blockSize), std::byte{kPoison}),
      races(kernel.shared.bytes) {
  for (auto [index, parameter] : enumerate(kernel.parameters.list))
    std::memcpy(&parameters[parameter.offset], arguments[index],
                parameter.bytes);

  Register poison;
  poison.fill(kPoison * uint64_t{0x0101010101010101});
  for (auto [index, warp] : enumerate(warps)) {
    warp.firstThread = index * kWarpSize;
    warp.lanes = maskTrailingOnes<Mask>(
        std::min<uint64_t>(getVolume(blockSize) - warp.firstThread, kWarpSize));
    warp.registers.assign(kernel.numRegisters, poison);
    warp.registers[kZero].fill(0);
    for (auto [number, value] : kernel.constants)
      warp.registers[number].fill(value);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      warp.registers[kLaneId][lane] = lane;
      Dim3 thread = getCoordinates(warp.firstThread + lane, blockSize);
      for (size_t axis = 0; axis < 3; ++axis) {
        warp.registers[kThreadId + axis][lane] = thread[axis];
        warp.registers[kBlockSize + axis][lane] = blockSize[axis];
        warp.registers[kGridSize + axis][lane] = gridSize[axis];
      }
    }
  }
}

void Grid::fail(const Instruction &instruction, unsigned thread,
                const Twine &message) {
  if (error.empty())
    error =
        formatv("{0} (thread {1} of block {2} of {3}, line {4} of the PTX)",
                message.str(), thread, block, kernel.name, instruction.line);
}

void Grid::runBlock(uint64_t index, std::mt19937_64 &random) {
  block = index;
  fill(shared, std::byte{kPoison});
  Dim3 coordinates = getCoordinates(index, gridSize);
  for (Warp &warp : warps) {
    warp.alive = warp.lanes;
    warp.paths = {{0, warp.lanes}};
    for (size_t axis = 0; axis < 3; ++axis)
      warp.registers[kBlockId + axis].fill(coordinates[axis]);
  }
  do {
    races.passBarrier();
    std::ranges::shuffle(warps, random);
    for (Warp &warp : warps)
      runWarp(warp);
  } while (error.empty() && passBarrier());
}

bool Grid::passBarrier() {
  auto waiting = find_if(warps, [](Warp &warp) { return !warp.paths.empty(); });
  if (waiting == warps.end())
    return false;
  size_t pc = waiting->paths.front().pc;
  const Instruction &instruction = kernel.code[pc];
  if (instruction.effect == Effect::Collective) {
    fail(instruction,
         waiting->firstThread + std::countr_zero(waiting->paths.front().lanes),
         "divergent shuffle or vote: it waits for lanes that never arrive");
    return false;
  }
  for (Warp &warp : warps) {
    Mask missing = warp.lanes;
    for (Path &path : warp.paths)
      if (path.pc++ == pc)
        missing &= ~path.lanes;
    if (missing != 0)
      fail(instruction, warp.firstThread + std::countr_zero(missing),
           "divergent barrier: others wait where this thread never arrives");
  }
  return error.empty();
}

void Grid::addPath(Warp &warp, Path path) const {
  auto &paths = warp.paths;
  if (path.lanes == 0)
    return;
  auto *place = find_if(paths, [&](Path &other) {
    return kernel.ranks[other.pc] >= kernel.ranks[path.pc];
  });
  if (place != paths.end() && place->pc == path.pc)
    place->lanes |= path.lanes;
  else
    paths.insert(place, path);
}

bool Grid::isWaiting(const Warp &warp, const Path &path) const {
  const Instruction &instruction = kernel.code[path.pc];
  if (instruction.effect != Effect::Collective)
    return instruction.effect == Effect::Barrier;
  Mask members = 0;
  forEachLane(path.lanes, [&](unsigned lane) {
    members |= warp.registers[instruction.sources.back()][lane];
  });
  return (members & warp.alive & ~path.lanes) != 0;
}

void Grid::runWarp(Warp &warp) {
  while (error.empty()) {
    auto *ready =
        find_if(warp.paths, [&](Path &p) { return !isWaiting(warp, p); });
    if (ready == warp.paths.end())
      return;
    Path path = *ready;
    warp.paths.erase(ready);
    runPath(warp, path);
  }
}

/// Runs until the lanes branch, must wait, or meet others.
void Grid::runPath(Warp &warp, Path path) {
  auto *ahead = find_if(warp.paths, [&](Path &p) {
    return kernel.ranks[p.pc] > kernel.ranks[path.pc];
  });
  size_t meeting =
      ahead == warp.paths.end() ? kernel.ranks.size() : kernel.ranks[ahead->pc];
  do {
    const Instruction &instruction = kernel.code[path.pc++];
    Mask active = path.lanes;
    if (instruction.guard) {
      const Register &guard = warp.registers[*instruction.guard];
      forEachLane(path.lanes, [&](unsigned lane) {
        if (((guard[lane] & 1) != 0) != instruction.guardValue)
          active &= ~(Mask{1} << lane);
      });
    }
    llvm::scope_exit count([&] {
      if (profiler)
        profiler->finishInstruction(instruction, active != 0);
    });
    if (active == 0)
      continue;
    switch (instruction.effect) {
    case Effect::Load:
    case Effect::Store:
      forEachLane(active,
                  [&](unsigned lane) { transfer(instruction, warp, lane); });
      break;
    case Effect::Atomic:
      update(instruction, warp, active);
      break;
    case Effect::Fence:
      break;
    case Effect::Branch:
      addPath(warp, {static_cast<size_t>(instruction.offset), active});
      return addPath(warp, {path.pc, path.lanes & ~active});
    case Effect::Exit:
      warp.alive &= ~active;
      return addPath(warp, {path.pc, path.lanes & ~active});
    case Effect::Trap:
      return fail(instruction, warp.firstThread + std::countr_zero(active),
                  "the kernel trapped");
    default:
      instruction.compute(instruction, warp.registers, active);
    }
  } while (kernel.ranks[path.pc] < meeting && !isWaiting(warp, path));
  addPath(warp, path);
}

void Grid::transfer(const Instruction &instruction, Warp &warp, unsigned lane) {
  bool isStore = instruction.effect == Effect::Store;
  ArrayRef<uint32_t> values = isStore
                                  ? ArrayRef(instruction.sources).drop_front()
                                  : instruction.results;
  size_t size = instruction.type.bits / 8 * (instruction.type.isPair ? 2 : 1);
  std::byte *memory =
      locate(instruction, warp.firstThread + lane,
             warp.registers[instruction.sources[0]][lane] + instruction.offset,
             size * values.size());
  if (!memory)
    return;
  for (uint32_t number : values) {
    uint64_t &value = warp.registers[number][lane];
    if (isStore && size == sizeof(value) &&
        instruction.space == Space::Global) {
      // Another thread of the host may be polling it.
      std::atomic_ref(*reinterpret_cast<uint64_t *>(memory))
          .store(value, std::memory_order_release);
    } else if (isStore) {
      std::memcpy(memory, &value, size);
    } else {
      value = 0;
      std::memcpy(&value, memory, size);
      if (instruction.type.kind == Type::Signed)
        value = instruction.type.read(value);
    }
    memory += size;
  }
}

void Grid::update(const Instruction &instruction, Warp &warp, Mask lanes) {
  Instruction step = instruction;
  step.sources[0] = step.results[0] = kMemory;
  size_t size = instruction.type.bits / 8;
  forEachLane(lanes, [&](unsigned lane) {
    std::byte *memory = locate(instruction, warp.firstThread + lane,
                               warp.registers[instruction.sources[0]][lane] +
                                   instruction.offset,
                               size);
    if (!memory)
      return;
    uint64_t old = 0;
    std::memcpy(&old, memory, size);
    warp.registers[kMemory][lane] = old;
    step.compute(step, warp.registers, Mask{1} << lane);
    std::memcpy(memory, &warp.registers[kMemory][lane], size);
    warp.registers[instruction.results[0]][lane] = old;
  });
}

bool Grid::isIncoherent(const std::byte *allocation, bool isStore) {
  (isStore ? written : readOnly).insert(allocation);
  return (isStore ? readOnly : written).contains(allocation);
}

std::byte *Grid::locate(const Instruction &instruction, unsigned thread,
                        uint64_t address, uint64_t bytes) {
  Space space = instruction.space;
  if (space == Space::Generic) {
    space = Space::Global;
    for (Space other : {Space::Shared, Space::Local, Space::Param})
      if (address >> kSpaceShift == getWindow(other) >> kSpaceShift)
        space = other;
    address -= getWindow(space);
  }
  bool isStore = instruction.effect != Effect::Load;
  uint64_t within =
      address & maskTrailingOnes<uint64_t>(Variable::kAddressShift);
  auto reject = [&](StringRef fault, const std::string &detail = "") {
    static constexpr std::array kNames = {"", "global", "shared", "local",
                                          "parameter"};
    fail(instruction, thread,
         formatv("{0} {1} of {2} bytes in {3} memory, {4}{5}", fault,
                 isStore ? "store" : "load", bytes,
                 kNames[static_cast<size_t>(space)],
                 space == Space::Global ? global.describe(address)
                                        : "at offset " + std::to_string(within),
                 detail));
    return nullptr;
  };
  if ((address & (bytes - 1)) != 0)
    return reject("misaligned");
  if (space == Space::Global) {
    if (profiler)
      profiler->access(space, thread % kWarpSize, address, bytes, isStore);
    std::byte *memory = global.find(address, bytes);
    if (!memory)
      return reject("out-of-bounds");
    if ((isStore || instruction.isReadOnly) &&
        isIncoherent(memory - global.getOffset(address), isStore))
      return reject("incoherent", ": the launch both writes this allocation "
                                  "and reads it with ld.global.nc");
    return memory;
  }

  const Variables &variables = space == Space::Shared  ? kernel.shared
                               : space == Space::Local ? kernel.local
                                                       : kernel.parameters;
  uint64_t index = (address >> Variable::kAddressShift) - 1;
  if (index >= variables.list.size() ||
      within + bytes > variables.list[index].bytes)
    return reject("out-of-bounds");
  uint64_t offset = variables.list[index].offset + within;
  if (space != Space::Shared)
    return space == Space::Local ? &local[thread * variables.bytes + offset]
                                 : &parameters[offset];
  if (profiler)
    profiler->access(space, thread % kWarpSize, offset, bytes, isStore);
  using Kind = RaceDetector::Kind;
  Kind kind = instruction.isVolatile ? Kind::VolatileRead : Kind::Read;
  if (instruction.effect == Effect::Atomic)
    kind = Kind::Atomic;
  else if (isStore)
    kind = Kind::Write;
  if (std::optional<unsigned> other = races.access(offset, bytes, thread, kind))
    return reject("racing",
                  formatv(": a barrier is missing since the access by "
                          "thread {0}",
                          *other));
  return &shared[offset];
}

} // namespace mlir::td::sim
