//===- Initialize.cpp - The ops, interfaces and patterns of the dialect ---===//

#include "TensorDialect/Dialect/IR/TDOps.h"

#include "Dialect/Registration/Inlining.h"
#include "Dialect/Registration/ShortForms.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"

using namespace mlir;
using namespace mlir::td;

void TDDialect::initialize() {
  auto add = [&]<typename... OpTs> {
    addOperations<td::detail::WithShortForms<OpTs>...>();
  };
  add.operator()<
#define GET_OP_LIST
#include "TensorDialect/Dialect/IR/TDOps.cpp.inc"
      >();
  registerAttributes();
  addInterfaces<TDInlinerInterface>();
  addBytecodeInterface();
  attachValueBounds();
  attachFusionModels();
  attachTilingModels();
}

void TDDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  populateCanonicalizationPatterns(patterns);
}
