//===- PlaceWaits.cpp - Where the host learns each size -------------------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Builder/KernelDialects.h"
#include "Codegen/GPU/Waits/Waits.h"
#include "Codegen/Schedule/Scheduler.h"

namespace mlir::td {
#define GEN_PASS_DEF_PLACEWAITSPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;
using namespace mlir::td::cuda;

Operation *cuda::growAllocation(memref::AllocOp allocation, ValueRange sizes,
                                SymbolTableCollection &symbols) {
  auto seesSizes = [](OpOperand &use) {
    return !isa<memref::ReinterpretCastOp, memref::ExtractStridedMetadataOp,
                memref::DeallocOp, memref::ExtractAlignedPointerAsIndexOp>(
        use.getOwner());
  };
  Operation *view = nullptr;
  if (llvm::any_of(allocation->getUses(), seesSizes)) {
    HostBuilder host(allocation, symbols);
    MemRefType type = allocation.getType();
    SmallVector<OpFoldResult> strides;
    for (auto [stride, known] :
         llvm::zip_equal(host.getBuffer(allocation).layout.strides,
                         type.getStridesAndOffset().first))
      strides.push_back(ShapedType::isStatic(known)
                            ? OpFoldResult(host.getIndexAttr(known))
                            : host.toIndex(host.get(stride)));
    host.setInsertionPointAfter(allocation);
    view = memref::ReinterpretCastOp::create(
        host, type, allocation, host.getIndexAttr(0),
        allocation.getMixedSizes(), strides);
    allocation->replaceUsesWithIf(view->getResults(), seesSizes);
  }
  allocation.getDynamicSizesMutable().assign(sizes);
  return view;
}

void cuda::guardLaunch(Operation *launch, ArrayRef<Value> conditions) {
  if (conditions.empty())
    return;
  auto group = isa<tdk::GroupOp>(launch) ? cast<tdk::GroupOp>(launch)
                                         : tdk::createGroup(launch);
  OpBuilder b(group);
  Value all = group.getGuard();
  for (Value condition : conditions)
    all = all ? arith::AndIOp::create(b, group.getLoc(), all, condition)
              : condition;
  group.getGuardMutable().assign(all);
}

static void waitAtOnce(tdk::SizeOp size) {
  if (size.getBounded() ||
      llvm::any_of(size->getUsers(), llvm::IsaPred<tdk::WaitOp>))
    return;
  OpBuilder b(size.getContext());
  b.setInsertionPointAfter(size);
  auto wait = tdk::WaitOp::create(b, size.getLoc(), size.getType(), size);
  size.getResult().replaceAllUsesExcept(wait, wait);
}

LogicalResult cuda::placeWaits(ModuleOp module) {
  if (module->hasAttr(abi::kOnDevice))
    return success();
  if (!module.getOps<LLVM::LLVMFuncOp>().empty())
    return emitError(module.getLoc(),
                     "this module is lowered for the CPU already, and cannot "
                     "be lowered for the GPU");
  if (failed(Scheduler::prepare(module)))
    return failure();
  if (module->hasAttr(tdk::TDKDialect::kWaitsPlaced))
    return success();
  SymbolTableCollection symbols;
  WalkResult result = module.walk([&](func::FuncOp function) {
    auto isBounded = function
                         .walk([](tdk::SizeOp size) {
                           return WalkResult(failure(size.getBounded()));
                         })
                         .wasInterrupted();
    deferCounts(function, isBounded, symbols);
    function.walk(waitAtOnce);
    return WalkResult(isBounded ? keepSizesOnDevice(function, symbols)
                                : success());
  });
  module->setAttr(tdk::TDKDialect::kWaitsPlaced,
                  UnitAttr::get(module.getContext()));
  return failure(result.wasInterrupted());
}

namespace {
struct PlaceWaits : td::impl::PlaceWaitsPassBase<PlaceWaits> {
  void runOnOperation() override {
    if (failed(placeWaits(getOperation())))
      signalPassFailure();
  }
};
} // namespace
