//===- Passes.td - The steps from td to LLVM and PTX -------*- tablegen -*-===//

#ifndef TD_CONVERSION_PASSES
#define TD_CONVERSION_PASSES

include "mlir/Pass/PassBase.td"

defvar TD_KernelDialects = [
  "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
  "::mlir::complex::ComplexDialect", "::mlir::func::FuncDialect",
  "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
  "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
  "::mlir::td::tdk::TDKDialect", "::mlir::vector::VectorDialect"];

def ConvertToTDPass : Pass<"convert-to-td"> {
  let summary = "Raise what upstream's ops move, gather, scan and sort to td";
  let description = [{
    | dialect | ops |
    |---|---|
    | `tosa` | `tile`, `reshape`, `transpose`, `slice`, `reverse`, `concat`, `gather`, `scatter` |
    | `tensor` | `reshape`, `expand_shape`, `collapse_shape`, `extract_slice`, `gather`, `scatter`, a `pad` that crops, a `generate` that reads |
    | `linalg` | `transpose`, `broadcast`, `copy`, `pack`, `unpack`; and of any other op, what it reads and where it writes |
    | `tm_tensor` | `scan`, `scatter`, `sort` |
    | `stablehlo` | `scatter`, `sort`; `while` and `case`, to `scf` |

    Each gives a row-major tensor, but for `extract_slice`, which gives a view, and the
    reshapes, which give a view where there is one. An op stays as it is if it is on
    buffers, converts its elements, or has types that td lacks or a TOSA shape that is
    not a constant. Private functions that have nothing of td are inlined first.

    A td slice clamps its bounds where upstream's must fit, so such a requirement becomes
    a `cf.assert` unless it is proved.
  }];
  let options = [
    Option<"reportValues", "report-values", "bool", "false",
           "Use `tdk.check` instead, whose message has the numbers">
  ];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::scf::SCFDialect", "::mlir::td::TDDialect",
    "::mlir::td::tdk::TDKDialect"];
}

def ConvertTDToLinalgPass : Pass<"convert-td-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lower td to upstream dialects: views to memref, copies to linalg";
  let description = [{
    Strides only exist for buffers, so each region of td ops works on memrefs,
    between `bufferization.to_buffer` and `bufferization.to_tensor`. Functions
    keep their tensor types. A check that is not proved becomes a `cf.assert`.
  }];
  let options = [
    Option<"reportValues", "report-values", "bool", "false",
           "Pass the numbers in a failed check's message to the runtime">,
    Option<"keepsKernelOps", "kernel-ops", "bool", "false",
           "Keep the tdk ops for groups, selections, scans, scatters and checks">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::complex::ComplexDialect",
    "::mlir::func::FuncDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::td::TDDialect", "::mlir::td::tdk::TDKDialect"];
}

def ConvertKernelsToLinalgPass : Pass<"td-kernels-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Write each tdk op as a linalg op that runs in order";
  let description = [{
    Attributes that upstream's tools ignore say what each op was.
  }];
  let dependentDialects = TD_KernelDialects # ["::mlir::linalg::LinalgDialect"];
}

def ConvertLinalgToKernelsPass : Pass<"td-linalg-to-kernels", "::mlir::ModuleOp"> {
  let summary = "Recognize the tdk ops in linalg on buffers";
  let description = [{
    It undoes `--td-kernels-to-linalg`, and finds the long reductions and the scans
    of any program. The later passes begin with it.
  }];
  let dependentDialects = TD_KernelDialects;
}

def ConfigurePass : Pass<"td-configure", "::mlir::ModuleOp"> {
  let summary = "Say which GPU to tune for, and which schedules to prefer";
  let description = [{
    It sets the module's `td.gpu`, unless there is one, and its `td.schedule`.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "", "The GPU, such as sm_90">,
    Option<"schedule", "schedule", "std::string", "",
           "Schedules to take where legal, such as staged_narrow,stream:loads=2">
  ];
}

def BufferizePass : Pass<"td-bufferize", "::mlir::ModuleOp"> {
  let summary = "Turn the remaining tensors into buffers, and free temporaries";
  let description = [{
    An argument is written only by a last copy of the result that updates it, and
    views stay views across calls and control flow. A temporary that does not leave its block is freed after its last use.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::td::tdk::TDKDialect", "::mlir::tensor::TensorDialect"];
}

def InsertChecksPass : Pass<"td-insert-checks", "::mlir::ModuleOp"> {
  let summary = "Check the accesses and divisions that are not provably safe";
  let description = [{
    Loads, stores, the windows of `linalg` ops, integer divisors and the steps of loops
    are checked. An index that is linear in a kernel's loops is checked once, by the
    host. Any other check within a `linalg` body, and a `cf.assert` there, reports its
    error and goes on without the op.
  }];
  let dependentDialects = TD_KernelDialects;
}

def FuseRowsPass : Pass<"td-fuse-rows", "::mlir::ModuleOp"> {
  let summary = "Make one kernel of the reductions along a row, and their uses";
  let description = [{
    Maps, reductions and scatters on buffers become one `tdk.rows`, if each reads only its
    own point or row of what the others write. What only they read is not stored.
    Around reductions that are short, and so unrolled, they become one map.
  }];
  let options = [
    Option<"unorderedStores", "unordered-stores", "bool", "false",
           "Also take a scatter in which two rows may write one element, as a GPU can">];
  let dependentDialects = TD_KernelDialects # ["::mlir::linalg::LinalgDialect"];
}

def JoinSortsPass : Pass<"td-join-sorts", "::mlir::ModuleOp"> {
  let summary = "Let a sort's last pass compute the maps of its results";
  let description = [{
    A `tdk.sort` joins the next launch, if a map there reads each result at its own
    point only, as a gather by the order does. What only such maps read is not stored.
  }];
  let dependentDialects = TD_KernelDialects;
}

def StageOperandsPass : Pass<"td-stage-operands", "::mlir::ModuleOp"> {
  let summary = "Copy the operands that a kernel would access across the order of memory";
  let description = [{
    A large kernel of static sizes reads a dense copy in its own order instead, if it
    cannot turn the input itself, and the copy can be made in vectors. Outputs are
    copied afterwards where the inputs outweigh them.
  }];
  let dependentDialects = TD_KernelDialects;
}

def UpdateInPlacePass : Pass<"td-update-in-place", "::mlir::ModuleOp"> {
  let summary = "Compute a result in the argument that it updates";
  let description = [{
    The result's kernels write the argument itself, if nothing needs an element's
    old value after that. What they would only copy, they leave alone.
  }];
  let options = [
    Option<"onlyScatters", "only-scatters", "bool", "false",
           "Leave the results without a scatter, whose kernels may yet be joined">];
  let dependentDialects = TD_KernelDialects;
}

def PlaceWaitsPass : Pass<"td-place-waits", "::mlir::ModuleOp"> {
  let summary = "Decide where a GPU's host waits for each size";
  let description = [{
    The host waits where it first needs a `tdk.size`. For a small mask, one kernel
    counts and writes, and the wait follows that. For a bounded size it never waits:
    allocations get their largest size, and the device tests the checks.
  }];
  let dependentDialects = TD_KernelDialects;
}

def ConvertLinalgToGPUPass : Pass<"td-linalg-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Schedule each linalg and tdk op on buffers as GPU kernels";
  let description = [{
    Each op gets the legal schedule of the lowest cost; `--remarks-filter=td-schedule`
    says which and why. All buffers move to the device.
  }];
  let dependentDialects = TD_KernelDialects # [
    "::mlir::gpu::GPUDialect", "::mlir::NVVM::NVVMDialect"];
}

def ConvertLinalgToCPUPass : Pass<"td-linalg-to-cpu", "::mlir::ModuleOp"> {
  let summary = "Schedule each linalg and tdk op on buffers as threaded vector loops";
  let dependentDialects = TD_KernelDialects;
}

def ExpandOpsPass : Pass<"td-expand-ops"> {
  let summary = "Express the `arith` and `math` ops that a back end lacks in simpler ones";
  let description = [{
    These are the integer powers, the tests of a float's class, `absi`, `clampf`, `sincos`,
    `minimumf`, `maximumf` and `addui_extended`, and the conversions to `i1`, with a scale,
    or with a rounding mode.
  }];
  let dependentDialects = TD_KernelDialects;
}

def WidenFloatsPass : Pass<"td-widen-floats"> {
  let summary = "Compute in f32 what the target cannot in 8 or 16 bits";
  let description = [{
    Each op's result is rounded. Upstream's emulation lets the rounding between
    two ops fold away, so that a fused kernel would differ from separate ones.
    A branch yields a `bf16` as its bits. A GPU's kernels keep their 16-bit floats.
  }];
  let options = [
    Option<"chip", "chip", "std::string", "\"\"",
           "The GPU whose own conversions to 8-bit floats the kernels may use">];
  let dependentDialects = TD_KernelDialects;
}

def ExpandMathPass : Pass<"td-expand-math"> {
  let summary = "Compute the common functions of f32 by polynomials";
  let description = [{
    These are the exponentials, the logarithms, `powf`, `sin`, `cos`, `tan`, `tanh` and `erf`.
    The C library would take one lane at a time. A vector and a number give the
    same bits, so a predicate agrees with the value that is selected by it.
    A byte that is divided by a constant is multiplied, where that is exact.
  }];
  let dependentDialects = TD_KernelDialects;
}

def LowerControlFlowPass : Pass<"td-scf-to-cf"> {
  let summary = "Lower `scf` to branches, in linear time";
  let description = [{
    It applies the patterns of `--convert-scf-to-cf`. That pass starts at the
    top of a block, and so moves the whole rest of it for each `scf` op.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect"];
}

def LowerKernelsPass : Pass<"td-kernels-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Lower each gpu.module to the NVVM dialect";
  let description = [{
    It finds those in nested modules too, which a nested pass manager would miss.
  }];
}

def SerializeKernelsPass : Pass<"td-serialize-kernels", "::mlir::ModuleOp"> {
  let summary = "Compile each gpu.module in the NVVM dialect to PTX";
  let options = [
    Option<"chip", "chip", "std::string", "\"sm_80\"", "The GPU to compile for">
  ];
  let dependentDialects = ["::mlir::gpu::GPUDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect"];
}

def ConvertHostToLLVMPass : Pass<"td-host-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lower host code to the LLVM dialect, on top of the runtime";
  let description = [{
    Allocations, checks, copies and launches become calls to the runtime. Each
    function gets the call's context as its first argument, and returns early
    once something has failed.
  }];
  let dependentDialects = TD_KernelDialects;
}

#endif // TD_CONVERSION_PASSES
