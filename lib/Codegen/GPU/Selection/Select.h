//===- Select.h - How a selection is divided among blocks -------*- C++ -*-===//
//
//   count  reads the input once, and leaves a bitmap and a count per segment;
//          the last block to finish turns the counts into offsets;
//   write  expands each segment's bits in shared memory, and writes its outputs
//          in order, coalesced.
//
// No block waits for another, so nothing depends on how blocks are scheduled.
// The kernel that writes also does a count that is deferred.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_SELECTION_SELECT_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_SELECTION_SELECT_H

#include "Codegen/GPU/Builder/RowAccess.h"
#include "Codegen/Patterns/Selection.h"

namespace mlir::td::cuda {

/// A chunk gives each thread one 32-bit word of the bitmap.
inline constexpr int64_t kChunk = kBlockSize * 32;

/// A block takes a segment of chunks. There are whole waves of them, and few
/// enough for one block to scan their counts.
struct Segments {
  /// One block takes a mask of up to so many elements.
  static int64_t getSmallTotal(tdk::CountOp op) {
    return op.getDeferredUpTo()
               ? op.getDeferredUpToAttr().getInt()
               : getSchedule("select_one_block", op)["elements"];
  }

  Segments(HostBuilder &host, const Count &of, Expr total)
      : total(total), chunks(divideUp(total, kChunk)),
        isSmall(isAtMost(total, getSmallTotal(of.op))),
        count(of.maxSegments
                  ? choose(isSmall, Expr(1),
                           maximum(minimum(chunks, host.import(of.maxSegments)),
                                   Expr(1)))
                  : 1) {}

  /// The first chunk of this block, and the one after its last. The longer
  /// segments come first.
  std::pair<Val, Val> getChunks(GpuKernelBuilder &k) const {
    Expr length = divide(chunks, count);
    Val block = k.block.to(64), longer = k.get(chunks - length * count);
    Val first = block * k.get(length) + block.min(longer);
    return {first, first + k.get(length) + (block < longer).to(64)};
  }

  /// Of this block's count, and then of its offset.
  static Ptr getSlot(GpuKernelBuilder &k, const Count &of) {
    return k.getPointer(of.offsets) + k.block.to(64) * 8;
  }

  Expr total, chunks;
  /// Whether there is one segment, however large the device.
  Expr isSmall;
  Expr count;
};

/// Evaluates the predicate for the chunks from `first` up to `last`, and
/// returns how often it holds in this thread. The bits go to `bitmap`.
Val countChunks(GpuKernelBuilder &k, const Count &count,
                std::optional<Ptr> bitmap, Val first, Val last);
/// The count's work for a block. `ticket` is null if no other block has any.
void emitCount(GpuKernelBuilder &k, Count &count, Ptr scratch,
               std::optional<int64_t> ticket);

/// The steps of writing one chunk.
struct ChunkWriter {
  ChunkWriter(GpuKernelBuilder &k, const Writer &writer, Ptr list)
      : k(k), writer(writer), list(list) {}
  static Ptr allocateList(GpuKernelBuilder &k) {
    return k.allocateShared(2 * kChunk);
  }

  /// This thread's bits.
  Val loadWord(Ptr bitmap, Val chunk) const;
  /// Puts their positions in the list, from `place` on.
  void expand(Val word, Val place) const;
  /// After a barrier: the `found` elements of the list, from the rank `before`.
  void write(Val chunk, Val before, Val found) const;

private:
  void writeWidth(int64_t width, Val chunk, Val before, Val length) const;

  GpuKernelBuilder &k;
  const Writer &writer;
  /// In shared memory.
  Ptr list;
};

/// Both share a launch among all that they are given.
void scheduleCounts(GpuHostBuilder &host, ArrayRef<Count *> counts);
void scheduleWriters(GpuHostBuilder &host, ArrayRef<Writer> writers);
/// For the first writer of a count that is deferred to it.
void scheduleOneBlock(GpuHostBuilder &host, const Writer &writer, Value guard);
void scheduleSinglePass(GpuHostBuilder &host, const Writer &writer);

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_SELECTION_SELECT_H
