td_add_library(TDDialect
  Analysis/LayoutAnalysis.cpp
  Analysis/Placement.cpp
  Analysis/Uses.cpp
  Canonicalize/CopyElision.cpp
  Canonicalize/FoldConstants.cpp
  Canonicalize/MergeChains.cpp
  Canonicalize/StaticShapes.cpp
  IR/CopyOps.cpp
  IR/OpSupport.cpp
  IR/SelectOps.cpp
  IR/TDAttrs.cpp
  IR/TDDialect.cpp
  IR/TDOps.cpp
  IR/ViewOps.cpp
  Symbolic/Checks.cpp
  Symbolic/ExprContext.cpp
  Symbolic/ExprEmitter.cpp
  Symbolic/ExprPrinter.cpp
  Symbolic/Polynomial.cpp
  Symbolic/Simplify.cpp)

td_add_library(TDTransforms
  Transforms/EliminateContiguous.cpp
  Transforms/Optimize.cpp
  Transforms/PrintLayout.cpp
  Transforms/ResolveAliasing.cpp
  LINK TDDialect)
