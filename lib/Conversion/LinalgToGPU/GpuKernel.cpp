//===- GpuKernel.cpp - A gpu.func and its launch --------------------------===//

#include "Conversion/LinalgToGPU/GpuKernel.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

static constexpr auto kGlobalSpace =
    static_cast<unsigned>(NVVM::NVVMMemorySpace::Global);
static constexpr auto kSharedSpace =
    static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared);

IndexWidth IndexWidth::get(Expr count) {
  // The last block counts past the end.
  Expr fits = isLess(count, (int64_t{1} << 31) - (int64_t{1} << 16));
  return isRefuted(fits) ? IndexWidth{64, 1} : IndexWidth{32, fits};
}

SymbolTable &KernelModules::getFor(Host &host) {
  Operation *parent = SymbolTable::getNearestSymbolTable(
      host.getInsertionBlock()->getParentOp());
  gpu::GPUModuleOp &module = modules[parent];
  if (!module) {
    // Sharing the program's own module keeps the kernels in one file.
    auto existing = parent->getRegion(0).getOps<gpu::GPUModuleOp>();
    module = existing.empty() ? nullptr : *existing.begin();
  }
  if (!module) {
    OpBuilder detached(host.getContext());
    module = gpu::GPUModuleOp::create(detached, parent->getLoc(), "kernels");
    symbols.getSymbolTable(parent).insert(module);
    parent->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    host.getUnitAttr());
  }
  return symbols.getSymbolTable(module);
}

GpuKernel::GpuKernel(Host &host, KernelModules &modules, StringRef name,
                     int64_t blockSize)
    : Kernel(host, kGlobalSpace), blockSize(blockSize) {
  function = gpu::GPUFuncOp::create(*this, name, getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), getUnitAttr());
  function.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(blockSize), 1, 1});
  modules.getFor(host).insert(function);
  setInsertionPointToStart(&function.front());
  setInsertionPoint(gpu::ReturnOp::create(*this));
  thread = fromIndex(gpu::ThreadIdOp::create(*this, gpu::Dimension::x)).to(32);
  block = fromIndex(gpu::BlockIdOp::create(*this, gpu::Dimension::x)).to(32);
}

Value GpuKernel::addParameter(Value hostValue) {
  hostValues.push_back(hostValue);
  function.setType(getFunctionType(ValueRange(hostValues).getTypes(), {}));
  return function.front().insertArgument(hostValues.size() - 1,
                                         hostValue.getType(), getLoc());
}

void GpuKernel::allowMoreRegisters() {
  constexpr int64_t kRegisterFile = 65536, kRegistersPerThread = 128;
  function->setAttr(
      NVVM::NVVMDialect::getMinctasmAttrName(),
      getI32IntegerAttr(kRegisterFile / kRegistersPerThread / blockSize));
}

Ptr GpuKernel::allocateShared(int64_t bytes) {
  auto type = MemRefType::get(
      {llvm::divideCeilSigned(bytes, kVectorBytes)}, getLanesType(4, 4),
      AffineMap(),
      getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
  Value memory = function.addWorkgroupAttribution(type, getLoc());
  function.setWorkgroupAttributionAttr(
      function.getNumWorkgroupAttributions() - 1,
      LLVM::LLVMDialect::getAlignAttrName(), getI64IntegerAttr(kVectorBytes));
  Value address = memref::ExtractAlignedPointerAsIndexOp::create(*this, memory);
  return Ptr::fromAddress(*this, fromIndex(address), kSharedSpace);
}

void GpuKernel::barrier() { gpu::BarrierOp::create(*this); }

Int GpuKernel::ballot(Int condition) {
  return wrap(NVVM::VoteSyncOp::create(*this, getI32Type(), Value(i32(-1)),
                                       Value(condition),
                                       NVVM::VoteSyncKind::ballot));
}

Int GpuKernel::shuffleUp(Int value, int64_t distance) {
  if (value.getType().isInteger(64)) {
    Int low = shuffleUp(value.to(32), distance).to(64);
    return low | (shuffleUp((value >> 32).to(32), distance).to(64) << 32);
  }
  return wrap(gpu::ShuffleOp::create(*this, Value(value),
                                     static_cast<int32_t>(distance), kWarpSize,
                                     gpu::ShuffleMode::UP)
                  .getShuffleResult());
}

GpuKernel::Scan GpuKernel::scanBlock(Int value, Ptr scratch) {
  Int lane = thread % kWarpSize, warp = thread / kWarpSize,
      zero = value.like(0);
  Int upToHere = value;
  for (int64_t distance = 1; distance < kWarpSize; distance *= 2)
    upToHere = upToHere +
               (lane < distance).select(zero, shuffleUp(upToHere, distance));
  when(lane.equals(kWarpSize - 1),
       [&] { (scratch + warp * 8).store(upToHere); });
  barrier();

  Scan scan{upToHere - value, zero};
  for (int64_t other : llvm::seq(blockSize / kWarpSize)) {
    Int sum = (scratch + other * 8).load(value.getType());
    scan.before = scan.before + (warp > other).select(sum, zero);
    scan.total = scan.total + sum;
  }
  return scan;
}

void GpuKernel::launch(Expr blocks) {
  // Each run-time size or stride keeps registers busy.
  constexpr size_t kFewParameters = 12;
  if (hostValues.size() > kFewParameters)
    allowMoreRegisters();
  host.when(host.test(isLess(0, blocks)), [&] {
    Value one = host.toIndex(host.i64(1));
    Value grid = host.toIndex(host.get(blocks));
    Value threads = host.toIndex(host.i64(blockSize));
    gpu::LaunchFuncOp::create(host, function, {grid, one, one},
                              {threads, one, one}, nullptr, hostValues);
  });
}

Variant GpuKernel::chooseFirst(ArrayRef<Variant> variants) {
  const Variant &first = variants.front();
  if (variants.size() == 1 || isProved(first.condition))
    return first;
  Variant rest = chooseFirst(variants.drop_front());
  if (isRefuted(first.condition))
    return rest;
  return {1, td::choose(first.condition, first.blocks, rest.blocks),
          [this, first, rest] {
            when(test(first.condition), first.emit, rest.emit);
          }};
}

void GpuKernel::launchAll(ArrayRef<Variant> parts) {
  Int inGrid = block;
  Expr start = 0;
  for (const Variant &part : parts) {
    block = inGrid - get(start, 32);
    when(parts.size() == 1 ? test(1)
                           : (block > -1) & (block < get(part.blocks, 32)),
         part.emit);
    start = start + part.blocks;
  }
  launch(start);
}

/// Only the address itself tells whether a wide load is legal.
Int GpuKernel::loadConsecutive(Ptr first, int64_t lanes, const Buffer &buffer,
                               Value) {
  int64_t bytes = buffer.elementBytes,
          alignment = std::min(kVectorBytes, lanes * bytes);
  Type type = getLanesType(lanes, bytes);
  return choose((first.getAddress() % alignment).equals(0),
                [&] { return first.load(type, alignment); },
                [&] {
                  Ints elements;
                  for (int64_t lane : llvm::seq(lanes))
                    elements.push_back((first + lane * bytes)
                                           .load(getIntegerType(8 * bytes),
                                                 buffer.getAlignment()));
                  return pack(elements);
                });
}
