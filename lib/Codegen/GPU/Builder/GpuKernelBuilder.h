//===- GpuKernelBuilder.h - A gpu.func and its launch -----------*- C++ -*-===//

#ifndef TENSORDIALECT_LIB_CODEGEN_GPU_BUILDER_GPUKERNELBUILDER_H
#define TENSORDIALECT_LIB_CODEGEN_GPU_BUILDER_GPUKERNELBUILDER_H

#include "Codegen/Builder/KernelBuilder.h"
#include "Codegen/GPU/Builder/GpuHostBuilder.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::td::cuda {

inline constexpr int64_t kScanScratchBytes = 8 * kBlockSize / kWarpSize;

/// Some of the work of a launch, with a range of its blocks.
struct KernelPart {
  Expr blocks;
  std::function<void()> emit;
};

/// The grid has one dimension, since the other two are short.
class GpuKernelBuilder final : public KernelBuilder {
public:
  GpuKernelBuilder(GpuHostBuilder &host, StringRef name,
                   int64_t blockSize = kBlockSize);

  /// Shared memory, aligned for vectors.
  Ptr allocateShared(int64_t bytes);
  /// The same for a part or a schedule. No block runs two, so all get one
  /// memory.
  Ptr borrowShared(int64_t bytes);
  void barrier();
  /// The conditions of the warp's lanes, as 32 bits.
  Val ballot(Val condition);
  /// The next lane's `word` of 32 bits.
  Val shuffleDown(Val word);
  /// The number in the lane whose own differs in the bit `distance`.
  Val shuffleXor(Val value, int64_t distance) {
    return exchange(value, i32(distance), gpu::ShuffleMode::XOR);
  }
  /// The number in another `lane`, which counts around the warp.
  Val shuffleFrom(Val value, Val lane) {
    return exchange(value, lane & (kWarpSize - 1), gpu::ShuffleMode::IDX);
  }

  struct Scan {
    Val before, total;
  };
  /// Sums `value` over the block. `scratch` has `kScanScratchBytes`, and is in
  /// use until the next barrier.
  Scan scanBlock(Val value, Ptr scratch);
  /// The same for any number, with another operation and its `identity`.
  Scan scanBlock(Val value, Ptr scratch, Val identity,
                 function_ref<Val(Val, Val)> combine);

  /// One of the workspace's tickets.
  Ptr getTicket(Val index);
  /// Orders this thread's accesses for the rest of the device.
  void fence();
  /// Whether this is the last of `blocks` to get here. It then sees, through
  /// volatile loads, all that they have stored. `ticket` is theirs alone.
  Val isLastToArrive(Ptr ticket, Val blocks);
  /// What thread 0 gets from `produce`, in all threads.
  Val broadcast(function_ref<Val()> produce);

  /// Keeps LLVM from moving the loads that `value` needs down to its use.
  void pin(Val value);
  /// The same `word` of 32 bits. What is computed from it stays in its loop.
  Val hide(Val word);

  /// Ends the kernel, and launches it unless `blocks` is 0.
  void launch(Expr blocks);
  /// The same for several parts, each of which gets a range of the blocks.
  void launchAll(ArrayRef<KernelPart> parts);
  /// The first of the chosen `candidates` for `op` that applies. The host
  /// chooses, so all threads take the same branch.
  KernelPart chooseSchedule(Operation *op,
                            SmallVector<Candidate, 0> candidates);
  /// From here on, sizes on the device are read here and not at the kernel's
  /// start.
  void readSizesHere();

  Val loadConsecutive(Ptr first, int64_t lanes, const Buffer &buffer,
                      Value mask) override;

  void storeConsecutive(Ptr first, Val values, const Buffer &buffer,
                        Value mask) override;
  void accumulate(arith::AtomicRMWKind kind, Ptr place, Value value,
                  Value mask) override;

  GpuHostBuilder &gpuHost;
  const int64_t blockSize;
  /// Both have 32 bits.
  Val thread, block;

private:
  Value addParameter(Value hostValue) override;
  /// Passes a value of the host, or computes one of the device at the insertion
  /// point.
  Value bringIn(Value value, IRMapping &inKernel);
  void createLaunch(Value grid);
  KernelPart takeFirst(ArrayRef<Candidate> chosen);
  Val exchange(Val value, Val distance, gpu::ShuffleMode mode);

  gpu::GPUFuncOp function;
  std::optional<Ptr> mailbox, borrowed;
  BlockArgument borrowedMemory;
  SmallVector<Value> hostValues;
  /// Over the blocks that have work, if the host does not know them.
  scf::ForOp blockLoop;
  /// Values of the device are computed before this op.
  Operation *prologueEnd = nullptr;
  IRMapping computed;
};

} // namespace mlir::td::cuda

#endif // TENSORDIALECT_LIB_CODEGEN_GPU_BUILDER_GPUKERNELBUILDER_H
