//===- Interleaved.cpp - Pixels, through shared memory --------------------===//
//
// A thread takes a vector of pixels. Its part of a packed operand is several
// accesses long, so the block moves those side by side, and each thread finds
// its own in shared memory.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Loops/Schedules.h"

#include "Codegen/GPU/Loops/Costs.h"
#include "Codegen/Patterns/Interleaving.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

namespace {
/// A thread's part of an operand, cut into the widest accesses that it allows.
struct Pieces {
  RowAccess access;
  int64_t bytes, count;
  /// Where the block's are in shared memory.
  int64_t start = 0;

  Pieces(const Operand &operand, int64_t lanes) {
    int64_t elements = lanes * Interleaving::getWidth(operand);
    access.lanes = std::gcd(elements, kVectorBytes / operand.getBytes());
    bytes = access.lanes * operand.getBytes();
    count = Interleaving::getWidth(operand) == 1 ? 1 : elements / access.lanes;
  }
  /// An odd number of them spreads the threads over the banks.
  int64_t getPitch() const { return count == 1 ? 0 : (count | 1) * bytes; }
};

struct InterleavedSchedule {
  GpuKernelBuilder &k;
  const LoopNest &original;
  const Payload &body;
  Interleaving pixels;
  RowAccess access{kVectorBytes / pixels.nest.getMaxBytes()};
  Exprs space = access.getSpace(pixels.nest.extents);
  /// Of the inputs, then of the outputs.
  SmallVector<Pieces> pieces = {};
  /// The threads that compute, as many as shared memory has room for.
  int64_t owners = 0, sharedBytes = 0;

  void divideSharedMemory(int64_t budget) {
    int64_t pitch = 0;
    for (const Operand &operand : pixels.nest.getOperands())
      pitch += pieces.emplace_back(operand, access.lanes).getPitch();
    owners = std::min(k.blockSize, budget / std::max<int64_t>(pitch, 1) /
                                       kWarpSize * kWarpSize);
    for (Pieces &part : pieces)
      part.start =
          std::exchange(sharedBytes, sharedBytes + owners * part.getPitch());
  }

  Expr applies() const {
    const LoopNest &nest = pixels.nest;
    IndexWidth width = IndexWidth::get(productOf(space));
    Expr can = both(width.bits == 32 ? width.suffices : 0,
                    isAtMost(2 * access.lanes, nest.extents.back()));
    if (nest.rank() > 1)
      can = both(can, isMultipleOf(nest.extents.back(), access.lanes));
    for (auto [operand, part] : llvm::zip(nest.getOperands(), pieces))
      can = both(can, Interleaving::getWidth(operand) == 1
                          ? access.isWide(operand)
                          : both(operand.buffer.isAligned(part.bytes),
                                 operand.buffer.layout.hasAlignedRows(
                                     part.bytes, operand.getBytes())));
    return can;
  }

  Val getFirst() const { return k.block * owners; }
  Val countOwners() const {
    return (k.get(productOf(space), 32) - getFirst()).min(owners);
  }
  Val getOffset(const Operand &operand, Val owner) const {
    return operand.getOffset(k, access.locate(k, getFirst() + owner, space));
  }
  Ptr getSlot(const Pieces &part, Val owner, Val piece) const {
    return k.borrowShared(sharedBytes) +
           (owner * part.getPitch() + piece * part.bytes + part.start);
  }

  /// This thread's share of the block's pieces. One past the end repeats the
  /// last.
  struct Move {
    Val exists;
    Ptr global, shared;
  };
  SmallVector<Move> getMoves(const Operand &operand, const Pieces &part) const {
    SmallVector<Move> moves;
    Val total = countOwners() * part.count;
    for (int64_t first = 0; first < owners * part.count; first += k.blockSize) {
      Val item = (k.thread + first).min(total - 1), owner = item / part.count,
          piece = item % part.count;
      moves.push_back({k.thread + first < total,
                       operand.getPointer(k, getOffset(operand, owner) +
                                                 (piece * part.bytes).to(64)),
                       getSlot(part, owner, piece)});
    }
    return moves;
  }

  Vals loadPacked(size_t index, ArrayRef<Ptr> places) const {
    const Operand &input = pixels.nest.inputs[index];
    const RowAccess &piece = pieces[index].access;
    if (pixels.lengths[index] < Interleaving::getWidth(input))
      return piece.loadWithin(
          k, input, llvm::map_to_vector(places, std::mem_fn(&Ptr::getAddress)),
          pixels.lengths[index]);
    return llvm::map_to_vector(places, [&](Ptr place) {
      return place.load(k.getLanesType(piece.lanes, input.getBytes()));
    });
  }

  void fillSharedMemory() const {
    SmallVector<Move> moves;
    Vals values;
    for (auto [index, input] : llvm::enumerate(pixels.nest.inputs)) {
      if (pieces[index].count == 1)
        continue;
      SmallVector<Move> own = getMoves(input, pieces[index]);
      values.append(loadPacked(
          index, llvm::map_to_vector(own, std::mem_fn(&Move::global))));
      moves.append(own);
    }
    for (auto [move, value] : llvm::zip_equal(moves, values))
      k.when(move.exists, [&] { move.shared.store(value); });
    if (!moves.empty())
      k.barrier();
  }

  Val loadOwn(size_t index) const {
    const Operand &input = pixels.nest.inputs[index];
    const Pieces &part = pieces[index];
    if (Interleaving::getWidth(input) == 1)
      return access.load(k, input, getOffset(input, k.thread));
    if (part.count == 1)
      return loadPacked(index,
                        input.getPointer(k, getOffset(input, k.thread)))[0];
    Vals parts;
    for (int64_t piece : llvm::seq(part.count))
      parts.push_back(
          getSlot(part, k.thread, k.i32(piece))
              .load(k.getLanesType(part.access.lanes, input.getBytes())));
    return k.concatenate(parts);
  }

  ArrayRef<Pieces> getOutputPieces() const {
    return ArrayRef(pieces).drop_front(pixels.nest.inputs.size());
  }

  void compute() const {
    Vals loaded;
    for (size_t index : llvm::seq(pixels.nest.inputs.size()))
      loaded.push_back(loadOwn(index));
    for (auto [output, part, values] :
         llvm::zip_equal(pixels.nest.outputs, getOutputPieces(),
                         pixels.emit(k, body, loaded, access.lanes))) {
      if (part.count == 1)
        output.getPointer(k, getOffset(output, k.thread)).store(values);
      else
        for (int64_t piece : llvm::seq(part.count))
          getSlot(part, k.thread, k.i32(piece))
              .store(k.slice(values, piece * part.access.lanes,
                             part.access.lanes));
    }
  }

  void drainSharedMemory() const {
    if (llvm::any_of(getOutputPieces(),
                     [](const Pieces &part) { return part.count > 1; }))
      k.barrier();
    for (auto [output, part] :
         llvm::zip_equal(pixels.nest.outputs, getOutputPieces()))
      if (part.count > 1)
        for (const Move &move : getMoves(output, part))
          k.when(move.exists, [&] {
            move.global.store(move.shared.load(
                k.getLanesType(part.access.lanes, output.getBytes())));
          });
  }

  /// The pixels after the last whole vector of a single row, an element at a
  /// time.
  void emitTail() const {
    Expr length = pixels.nest.extents.back();
    if (pixels.nest.rank() > 1 || isProved(isMultipleOf(length, access.lanes)))
      return;
    Val rest = k.get(length) % access.lanes;
    Exprs extents = original.extents;
    extents.erase(extents.begin() + static_cast<int64_t>(pixels.rowLoop));
    k.loop(k.thread,
           k.block.equals(0).select(rest.to(32) * pixels.places, k.i32(0)),
           k.blockSize, [&](Val item) {
             Vals at = k.delinearize(item % pixels.places, extents);
             at.insert(at.begin() + pixels.rowLoop,
                       k.get(length) - rest + (item / pixels.places).to(64));
             original.emitPoint(k, body, at);
           });
  }

  void emit() const {
    fillSharedMemory();
    k.when(k.thread < countOwners(), [&] { compute(); });
    drainSharedMemory();
    emitTail();
  }
};
} // namespace

Candidate cuda::getInterleaved(GpuKernelBuilder &kernel,
                               const Computation &map) {
  // Fewer blocks on a multiprocessor would not hide each other's barriers.
  constexpr int64_t kResidentBlocks = 4;
  Schedule settings = getSchedule("interleaved", map.op);
  std::optional<Interleaving> pixels = Interleaving::find(map.nest, map.body);
  if (!pixels)
    return {settings};
  InterleavedSchedule schedule{kernel, map.nest, map.body, std::move(*pixels)};
  schedule.divideSharedMemory(
      std::min(settings["shared_bytes"],
               kernel.gpuHost.target.sharedBytes / kResidentBlocks));
  if (schedule.owners == 0)
    return {settings};
  // The packed operands pass through shared memory.
  int64_t lanes = schedule.access.lanes;
  int64_t cost =
      getLocatingCost(schedule.pixels.nest, lanes * schedule.pixels.places) +
      getInstructionCost(2, lanes);
  for (const Operand &operand : map.nest.getOperands())
    cost += getOperandCost(operand, lanes, /*isWide=*/true);
  return {settings, schedule.applies(),
          cost,     [schedule] { schedule.emit(); },
          1,        divideUp(productOf(schedule.space), schedule.owners)};
}
