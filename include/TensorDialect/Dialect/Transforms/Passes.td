//===- Passes.td - Passes within the td dialect ------------*- tablegen -*-===//

#ifndef TD_TRANSFORMS_PASSES
#define TD_TRANSFORMS_PASSES

include "mlir/Pass/PassBase.td"

def ResolveAliasingPass : Pass<"td-resolve-aliasing"> {
  let summary = "Decide each `auto` reshape that can be proved, and mark the "
                "results that share an argument's storage";
  let description = [{
    An `auto` reshape becomes `view` or `copy` where that holds for all inputs;
    the others are decided at run time. A `view` that cannot exist is an error.

    A result that shares the storage of argument `N` gets `td.aliases = N`, or
    `td.may_alias = N` if that depends on the inputs. A `td.aliases` that the
    function contradicts is an error.
  }];
  let dependentDialects = ["::mlir::td::TDDialect"];
}

def EliminateContiguousPass : Pass<"td-eliminate-contiguous"> {
  let summary = "Remove the copies that nobody can observe";
  let description = [{
    Follows each copy through all the views of it. The copy goes if every
    consumer can take the source's layout and no result changes its strides or
    storage. It covers `td.contiguous`, `td.clone`, copying reshapes, and tiles
    that only broadcast, and takes time linear in the program.
  }];
  let dependentDialects = ["::mlir::td::TDDialect"];
}

def FusePass : Pass<"td-fuse"> {
  let summary = "Group the ops that can share a kernel";
  let description = [{
    An op joins the `td.fusion` group of its consumers if nothing else needs its
    result, and computing it at each use moves no more bytes than storing it.
    `--remarks-filter=td-fuse` explains each decision.
  }];
  let options = [
    ListOption<"skip", "skip", "std::string", "Ops that never join a group">,
    Option<"singleton", "singleton", "bool", "false",
           "Let one op alone form a group">,
    Option<"horizontal", "horizontal", "bool", "true",
           "Merge groups that read the same tensor">
  ];
  // The skip list may name ops of dialects that the program does not use.
  let dependentDialects = [
    "::mlir::td::TDDialect", "::mlir::complex::ComplexDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect"];
}

def InlineFusionsPass : Pass<"td-inline-fusions"> {
  let summary = "Put the ops of each td.fusion back in its place";
}

def VerifyFusionsPass : Pass<"td-verify-fusions"> {
  let summary = "Check that each td.fusion needs to store only what it yields";
  let description = [{
    The groups of `--td-fuse` pass. Any other group is still lowered correctly, but
    with the stored tensors that this pass reports.
  }];
}

def OutlineFusionsPass : Pass<"td-outline-fusions", "::mlir::ModuleOp"> {
  let summary = "Move each td.fusion into a function of its own";
  let description = [{
    The groups of `@main` become `@main_fusion_0` and so on, which `@main` calls.
    Each can be compiled and run alone, and `--inline` puts them back.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect", "::mlir::td::TDDialect"];
}

def BoundPass : Pass<"td-bound", "::mlir::ModuleOp"> {
  let summary = "Keep each count on the device, so that nothing waits for it";
  let description = [{
    Each selection gets a capacity. A result whose sizes depend on a count
    becomes the corner of a fresh row-major tensor that has the largest sizes
    possible; its other elements are not written. The function gets one more
    result, a `tensor<Nxi64>` of true sizes, and `abi.true_sizes` on a padded
    result says where in it each of its sizes is, or -1.
  }];
  let options = [
    Option<"capacity", "capacity", "int64_t", "-1",
           "The most rows that a selection may give; -1 for its mask's size">
  ];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect", "::mlir::td::TDDialect"];
}

def OptimizePass : Pass<"td-optimize"> {
  let summary = "Canonicalize, resolve aliasing and remove copies, to a fixed "
                "point, and then fuse";
  let description = [{
    Unlike `--canonicalize` alone, this keeps upstream's folds from changing
    what a caller sees: `x + 0` that is returned stays fresh storage.
  }];
  let options = [Option<"fuse", "fuse", "bool", "true", "End with `--td-fuse`">];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect", "::mlir::td::TDDialect"];
}

def PrintLayoutPass : Pass<"td-print-layout"> {
  let summary = "Report each tensor's sizes, strides and storage as a remark";
  let description = [{
    ```
    remark: %0: [8, size(%arg0, 0)]:[1, 8], shares %arg0
    ```
  }];
}

#endif // TD_TRANSFORMS_PASSES
