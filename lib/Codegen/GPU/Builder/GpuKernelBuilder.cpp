//===- GpuKernelBuilder.cpp - A gpu.func and its launch -------------------===//

#include "Codegen/GPU/Builder/GpuKernelBuilder.h"

#include "Codegen/Loops/Payload.h"
#include "TensorDialect/ABI/Workspace.h"
#include "TensorDialect/Support/Recursion.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

static constexpr auto kGlobalSpace =
    static_cast<unsigned>(NVVM::NVVMMemorySpace::Global);
static constexpr auto kSharedSpace =
    static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared);

/// Finds or makes the `gpu.module` for the kernels of the host's module.
static SymbolTable &getKernelTable(GpuHostBuilder &host) {
  SymbolTable &table = host.getSymbolTable();
  Operation *parent = table.getOp();
  // Sharing the program's own module keeps the kernels in one file.
  auto module = table.lookup<gpu::GPUModuleOp>("kernels");
  if (!module) {
    auto existing = parent->getRegion(0).getOps<gpu::GPUModuleOp>();
    module = existing.empty() ? nullptr : *existing.begin();
  }
  if (!module) {
    OpBuilder detached(host.getContext());
    module = gpu::GPUModuleOp::create(detached, parent->getLoc(), "kernels");
    table.insert(module);
    parent->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    host.getUnitAttr());
  }
  return host.symbols.getSymbolTable(module);
}

GpuKernelBuilder::GpuKernelBuilder(GpuHostBuilder &host, StringRef name,
                                   int64_t blockSize)
    : KernelBuilder(host, kGlobalSpace), gpuHost(host), blockSize(blockSize) {
  function = gpu::GPUFuncOp::create(*this, name, getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), getUnitAttr());
  getKernelTable(host).insert(function);
  setInsertionPointToStart(&function.front());
  setInsertionPoint(gpu::ReturnOp::create(*this));
  // The kernel does not declare its block size. With `.maxntid`, ptxas spills
  // to gain occupancy, and with `.minnctapersm` too it wastes registers. With
  // neither it takes what it needs, and a block of ours fits even with all 255.
  assert(blockSize <= kBlockSize);
  thread = fromIndex(gpu::ThreadIdOp::create(*this, gpu::Dimension::x,
                                             getIndexAttr(blockSize)))
               .to(32);
  Value id = gpu::BlockIdOp::create(*this, gpu::Dimension::x);
  if (host.isGridOnDevice) {
    blockLoop = scf::ForOp::create(
        *this, id, id, gpu::GridDimOp::create(*this, gpu::Dimension::x));
    setInsertionPoint(blockLoop.getBody()->getTerminator());
    id = blockLoop.getInductionVar();
  }
  block = fromIndex(id).to(32);
  // Computed before the loop, the parameters of all the kernel's parts would
  // take registers at once.
  readSizesHere();
}

void GpuKernelBuilder::readSizesHere() {
  prologueEnd = Value(i32(0)).getDefiningOp();
}

Value GpuKernelBuilder::bringIn(Value value, IRMapping &inKernel) {
  if (Value known = inKernel.lookupOrNull(value))
    return known;
  Operation *op = value.getDefiningOp();
  if (auto size = dyn_cast_or_null<tdk::SizeOp>(op)) {
    Buffer counters = host.getBuffer(size.getCounters());
    Expr address = counters.getAddress();
    for (auto [index, stride] :
         llvm::zip_equal(size.getIndices(), counters.layout.strides))
      address = address + host.import(index) * stride * counters.elementBytes;
    inKernel.map(value,
                 Value(toPointer(get(address)).loadVolatile(value.getType())));
  } else if (gpuHost.onDevice.contains(value)) {
    for (Value operand : op->getOperands())
      recurse([&] { return bringIn(operand, inKernel); });
    clone(*op, inKernel);
  } else {
    inKernel.map(value, Value(capture(host.wrap(value))));
  }
  return inKernel.lookup(value);
}

Value GpuKernelBuilder::addParameter(Value hostValue) {
  if (gpuHost.onDevice.contains(hostValue)) {
    InsertionGuard guard(*this);
    setInsertionPoint(prologueEnd);
    return bringIn(hostValue, computed);
  }
  hostValues.push_back(hostValue);
  function.setType(getFunctionType(ValueRange(hostValues).getTypes(), {}));
  return function.front().insertArgument(hostValues.size() - 1,
                                         hostValue.getType(), getLoc());
}

static MemRefType getSharedType(CodeBuilder &code, int64_t bytes) {
  return MemRefType::get(
      {llvm::divideCeilSigned(bytes, kVectorBytes)}, code.getLanesType(4, 4),
      AffineMap(),
      code.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
}

Ptr GpuKernelBuilder::allocateShared(int64_t bytes) {
  Value memory =
      function.addWorkgroupAttribution(getSharedType(*this, bytes), getLoc());
  function.setWorkgroupAttributionAttr(
      function.getNumWorkgroupAttributions() - 1,
      LLVM::LLVMDialect::getAlignAttrName(), getI64IntegerAttr(kVectorBytes));
  Value address = memref::ExtractAlignedPointerAsIndexOp::create(*this, memory);
  return Ptr::fromAddress(*this, fromIndex(address), kSharedSpace);
}

Ptr GpuKernelBuilder::borrowShared(int64_t bytes) {
  if (!borrowed) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    borrowed = allocateShared(bytes);
    borrowedMemory = function.getWorkgroupAttributions().back();
  }
  if (bytes > cast<MemRefType>(borrowedMemory.getType()).getNumElements() *
                  kVectorBytes)
    borrowedMemory.setType(getSharedType(*this, bytes));
  return *borrowed;
}

void GpuKernelBuilder::barrier() { gpu::BarrierOp::create(*this); }

Val GpuKernelBuilder::ballot(Val condition) {
  return wrap(NVVM::VoteSyncOp::create(*this, getI32Type(), Value(i32(-1)),
                                       Value(condition),
                                       NVVM::VoteSyncKind::ballot));
}

Val GpuKernelBuilder::shuffleDown(Val word) {
  return wrap(gpu::ShuffleOp::create(*this, Value(word), 1, kWarpSize,
                                     gpu::ShuffleMode::DOWN)
                  .getShuffleResult());
}

Val GpuKernelBuilder::exchange(Val value, Val distance, gpu::ShuffleMode mode) {
  if (!value.getType().isInteger(32) && !value.getType().isInteger(64)) {
    Val raw = toRaw(*this, value);
    unsigned bits = raw.getType().getIntOrFloatBitWidth();
    return wrap(fromRaw(
        *this, exchange(raw.to(std::max(bits, 32U)), distance, mode).to(bits),
        value.getType()));
  }
  if (value.getType().isInteger(64)) {
    Val low = exchange(value.to(32), distance, mode).to(64);
    return low | (exchange((value >> 32).to(32), distance, mode).to(64) << 32);
  }
  return wrap(gpu::ShuffleOp::create(*this, Value(value), Value(distance),
                                     Value(i32(kWarpSize)), mode)
                  .getShuffleResult());
}

GpuKernelBuilder::Scan GpuKernelBuilder::scanBlock(Val value, Ptr scratch) {
  return scanBlock(value, scratch, value.like(0),
                   [](Val a, Val b) { return a + b; });
}

GpuKernelBuilder::Scan
GpuKernelBuilder::scanBlock(Val value, Ptr scratch, Val identity,
                            function_ref<Val(Val, Val)> combine) {
  Val lane = thread % kWarpSize, warp = thread / kWarpSize;
  auto fetchEarlier = [&](Val own, int64_t distance) {
    return (lane < distance)
        .select(identity, exchange(own, i32(distance), gpu::ShuffleMode::UP));
  };
  for (int64_t distance = 1; distance < kWarpSize; distance *= 2)
    value = combine(fetchEarlier(value, distance), value);
  Val raw = toRaw(*this, value);
  Scan scan{fetchEarlier(value, 1), identity};
  when(lane.equals(kWarpSize - 1), [&] { (scratch + warp * 8).store(raw); });
  barrier();

  for (int64_t other : llvm::seq(blockSize / kWarpSize)) {
    Val sum = wrap(fromRaw(*this, (scratch + other * 8).load(raw.getType()),
                           value.getType()));
    scan.before = combine(scan.before, (warp > other).select(sum, identity));
    scan.total = combine(scan.total, sum);
  }
  return scan;
}

Ptr GpuKernelBuilder::getTicket(Val index) {
  return getWorkspace() +
         (index.to(64) * 4 + offsetof(runtime::Workspace, tickets));
}

void GpuKernelBuilder::fence() {
  LLVM::FenceOp::create(*this, LLVM::AtomicOrdering::acq_rel, "device");
}

Val GpuKernelBuilder::broadcast(function_ref<Val()> produce) {
  if (!mailbox) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&function.front());
    mailbox = allocateShared(4);
  }
  barrier();
  when(thread.equals(0), [&] { mailbox->store(produce()); });
  barrier();
  return mailbox->load(getI32Type());
}

Val GpuKernelBuilder::isLastToArrive(Ptr ticket, Val blocks) {
  // The barriers extend thread 0's fences to the whole block.
  Val earlier = broadcast([&] {
    fence();
    Val before = ticket.fetchAndAdd(i32(1));
    when(before.equals(blocks - 1), [&] { ticket.store(i32(0)); });
    fence();
    return before;
  });
  return earlier.equals(blocks - 1);
}

void GpuKernelBuilder::pin(Val value) {
  emitEmptyAssembly(Value(value.to(32)), "r");
}

Val GpuKernelBuilder::hide(Val word) {
  return wrap(emitEmptyAssembly(Value(word), "=r,0", word.getType()));
}

void GpuKernelBuilder::createLaunch(Value grid) {
  Value one = host.toIndex(host.i64(1));
  Value threads = host.toIndex(host.i64(blockSize));
  gpu::LaunchFuncOp::create(host, function, {grid, one, one},
                            {threads, one, one}, nullptr, hostValues);
}

void GpuKernelBuilder::launch(Expr blocks) {
  Val grid = host.get(blocks);
  if (blockLoop) {
    if (function.getNumWorkgroupAttributions() != 0)
      barrier();
    setInsertionPoint(blockLoop);
    IRMapping inKernel;
    Val count = wrap(bringIn(grid, inKernel));
    if (gpuHost.guard)
      count = wrap(bringIn(gpuHost.guard, inKernel)).select(count, i64(0));
    blockLoop.setUpperBound(toIndex(count));
  }
  if (!gpuHost.onDevice.contains(grid))
    return host.when(host.test(isLess(0, blocks)),
                     [&] { createLaunch(host.toIndex(grid)); });
  Value bound = gpuHost.onDevice.emitBound(host, host.toIndex(grid));
  // More blocks would mostly start and exit.
  Val most = host.fromIndex(gpuHost.getWholeWaves());
  createLaunch(
      host.toIndex(bound ? host.fromIndex(bound).max(1).min(most) : most));
}

KernelPart GpuKernelBuilder::takeFirst(ArrayRef<Candidate> chosen) {
  const Candidate &first = chosen.front();
  if (chosen.size() == 1)
    return {first.blocks, first.emit};
  KernelPart rest = takeFirst(chosen.drop_front());
  return {td::choose(first.applies(), first.blocks, rest.blocks),
          [this, first, rest] {
            when(test(first.applies()), first.emit, rest.emit);
          }};
}

KernelPart
GpuKernelBuilder::chooseSchedule(Operation *op,
                                 SmallVector<Candidate, 0> candidates) {
  return takeFirst(chooseSchedules(op->getLoc(), std::move(candidates)));
}

void GpuKernelBuilder::launchAll(ArrayRef<KernelPart> parts) {
  Val inGrid = block;
  Expr start = 0;
  for (const KernelPart &part : parts) {
    block = inGrid - get(start, 32);
    when(parts.size() == 1 ? test(1)
                           : (block > -1) & (block < get(part.blocks, 32)),
         part.emit);
    start = start + part.blocks;
  }
  launch(start);
}

/// Only the address itself tells whether a wide load is legal.
Val GpuKernelBuilder::loadConsecutive(Ptr first, int64_t lanes,
                                      const Buffer &buffer, Value) {
  int64_t bytes = buffer.elementBytes,
          alignment = std::min(kVectorBytes, lanes * bytes);
  Type type = getLanesType(lanes, bytes);
  return choose((first.getAddress() % alignment).equals(0),
                [&] { return first.load(type, alignment); },
                [&] {
                  Vals elements;
                  keepApart([&] {
                    for (int64_t lane : llvm::seq(lanes))
                      elements.push_back((first + lane * bytes)
                                             .load(getIntegerType(8 * bytes),
                                                   buffer.getAlignment()));
                  });
                  return pack(elements);
                });
}

void GpuKernelBuilder::storeConsecutive(Ptr first, Val values,
                                        const Buffer &buffer, Value) {
  int64_t bytes = buffer.elementBytes;
  int64_t lanes = values.getLanes();
  int64_t alignment = std::min(kVectorBytes, lanes * bytes);
  when((first.getAddress() % alignment).equals(0),
       [&] { first.store(values, alignment); },
       [&] {
         keepApart([&] {
           for (int64_t index : llvm::seq(lanes))
             (first + index * bytes)
                 .store(lane(values, index), buffer.getAlignment());
         });
       });
}

void GpuKernelBuilder::accumulate(arith::AtomicRMWKind kind, Ptr place,
                                  Value value, Value) {
  Val raw = toRaw(*this, value);
  Type element = getElementTypeOrSelf(value);
  if (isa<VectorType>(value.getType())) {
    for (int64_t index : llvm::seq(raw.getLanes()))
      accumulate(kind, place + index * raw.getBits() / 8,
                 fromRaw(*this, lane(raw, index), element), {});
    return;
  }
  if (kind == arith::AtomicRMWKind::addf ||
      kind == arith::AtomicRMWKind::addi) {
    place.fetchAndAdd(value);
    return;
  }
  // Most candidates for a maximum change nothing, and take no atomic operation.
  auto combine = [&](Val old) {
    return toRaw(*this,
                 arith::getReductionOp(kind, *this, getLoc(),
                                       fromRaw(*this, old, element), value));
  };
  Val old = place.loadVolatile(raw.getType());
  loopWhile(
      {old, combine(old)},
      [](Vals state) { return state[0].differs(state[1]); },
      [&](Vals state) -> Vals {
        Val found = place.compareAndSwap(state[0], state[1]);
        return {found, found.equals(state[0]).select(found, combine(found))};
      });
}
