//===- Configure.cpp - The target and the schedules of a module -----------===//

#include "TensorDialect/Conversion/Passes.h"

#include "Codegen/Schedule/Catalog.h"
#include "TensorDialect/Dialect/IR/TDOps.h"

namespace mlir::td {
#define GEN_PASS_DEF_CONFIGUREPASS
#include "TensorDialect/Conversion/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

namespace {
struct Configure : td::impl::ConfigurePassBase<Configure> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    // Its schedules are chosen already.
    if (module->hasAttr(abi::kOnDevice))
      return;
    Builder b(module);
    NamedAttrList gpu(module->getAttrOfType<DictionaryAttr>(TDDialect::kGpu));
    if (!chip.empty() && !gpu.get("name")) {
      gpu.set("name", b.getStringAttr(chip));
      module->setAttr(TDDialect::kGpu, gpu.getDictionary(b.getContext()));
    }
    if (!schedule.empty())
      module->setAttr(TDDialect::kSchedule, b.getStringAttr(schedule));
    if (failed(verifyScheduleAttributes(module)))
      signalPassFailure();
  }
};
} // namespace
