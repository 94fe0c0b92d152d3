//===- Initialize.cpp - The ops, interfaces and patterns of the dialect ---===//

#include "TensorDialect/Dialect/IR/TDOps.h"

#include "Dialect/Registration/Inlining.h"
#include "TensorDialect/Dialect/Canonicalize/Patterns.h"

using namespace mlir;
using namespace mlir::td;

void TDDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "TensorDialect/Dialect/IR/TDOps.cpp.inc"
      >();
  registerAttributes();
  addInterfaces<TDInlinerInterface>();
  addBytecodeInterface();
  attachValueBounds();
  attachFusionModels();
}

void TDDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  populateCanonicalizationPatterns(patterns);
}
