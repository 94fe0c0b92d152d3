//===- PrintLayout.cpp - The layout analysis, as remarks ------------------===//

#include "TensorDialect/Dialect/Analysis/LayoutAnalysis.h"
#include "TensorDialect/Dialect/Transforms/Passes.h"
#include "mlir/IR/AsmState.h"

namespace mlir::td {
#define GEN_PASS_DEF_PRINTLAYOUTPASS
#include "TensorDialect/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::td

using namespace mlir;
using namespace mlir::td;

static std::string describe(Value tensor, const TensorInfo &info,
                            AsmState &names) {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto printValue = [&](raw_ostream &, Value value) {
    value.printAsOperand(os, names);
  };
  auto printExpr = [&](Expr expr) { print(os, expr, printValue); };

  printValue(os, tensor);
  os << ": [";
  llvm::interleaveComma(info.layout.sizes, os, printExpr);
  os << "]:[";
  llvm::interleaveComma(info.layout.strides, os, printExpr);
  os << ']';
  // Offsets are shown from the root's first element, where there is one root.
  Expr offset = info.layout.offset;
  if (info.isCertain && !offset.isConstant() &&
      (info.rootKind == RootKind::Argument ||
       info.rootKind == RootKind::Unknown))
    offset = offset - offset.getPolynomial()->context->getLeaf(AtomKind::Offset,
                                                               info.root);
  if (offset != 0) {
    os << " offset ";
    printExpr(offset);
  }
  if (info.root != tensor) {
    os << (info.isCertain ? ", shares " : ", may share ");
    printValue(os, info.root);
    return text;
  }
  static constexpr const char *kKinds[] = {"argument", "constant", "fresh",
                                           "unknown storage"};
  os << ", " << kKinds[static_cast<size_t>(info.rootKind)];
  return text;
}

namespace {
struct PrintLayout : td::impl::PrintLayoutPassBase<PrintLayout> {
  void runOnOperation() override {
    LayoutAnalysis analysis;
    AsmState names(getOperation());
    auto report = [&](ValueRange values) {
      for (Value value : values)
        if (isSupportedTensor(value.getType()))
          emitRemark(value.getLoc(),
                     describe(value, analysis.getInfo(value), names));
    };
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      report(op->getResults());
      for (Region &region : op->getRegions())
        for (Block &block : region)
          report(block.getArguments());
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
