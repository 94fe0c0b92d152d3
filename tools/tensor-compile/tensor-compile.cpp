//===- tensor-compile.cpp - Compiles a module ahead of time ---------------===//

#include "Common/CompileFlags.h"
#include "Common/OutputFiles.h"
#include "Common/Process.h"
#include "Common/Program.h"
#include "Common/Tools.h"
#include "TensorDialect/Conversion/CudaToolkit.h"
#include "TensorDialect/Execution/Artifacts.h"
#include "TensorDialect/Execution/Manifest.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::td;
namespace cl = llvm::cl;

static constexpr StringLiteral kCompileOverview =
    R"(Optimizes a module of td functions, and writes one stage of its lowering.

  tensor-compile f.mlir --chip sm_90 --emit=ptx -o f.ptx --manifest f.json
  tensor-compile f.mlir --target cpu --emit=shared -o libf.so

No GPU is needed. --emit=cubin runs ptxas; --emit=shared runs cc too.
)";

namespace {
enum class CodeTarget : uint8_t { Cuda, Cpu };
enum class Format : uint8_t { Linalg, Gpu, Nvvm, Ptx, Cubin, Llvm, Shared };

struct CompileCommand {
  cl::opt<std::string> input{cl::Positional, cl::desc("<file.mlir>"),
                             cl::Required};
  cl::opt<std::string> output{"o", cl::desc("The output file; - prints it"),
                              cl::value_desc("file"), cl::init("-")};
  cl::opt<CodeTarget> target{
      "target",
      cl::desc("What to compile for; by default, what --emit implies"),
      cl::values(clEnumValN(CodeTarget::Cuda, "cuda", "An NVIDIA GPU"),
                 clEnumValN(CodeTarget::Cpu, "cpu", "The host"))};
  cl::opt<std::string> chip{"chip", cl::desc("The GPU (default: sm_80)"),
                            cl::value_desc("sm_NN"),
                            cl::init(CompileOptions().chip)};
  cl::opt<Format> format{
      "emit", cl::desc("What to write"), cl::Required,
      cl::values(
          clEnumValN(Format::Linalg, "linalg", "Upstream dialects only"),
          clEnumValN(Format::Gpu, "gpu", "gpu.func kernels and host code"),
          clEnumValN(Format::Nvvm, "nvvm", "A gpu.binary and host code"),
          clEnumValN(Format::Ptx, "ptx", "The kernels' PTX"),
          clEnumValN(Format::Cubin, "cubin", "The kernels, assembled"),
          clEnumValN(Format::Llvm, "llvm", "The LLVM dialect for the target"),
          clEnumValN(Format::Shared, "shared",
                     "A library for C programs, and its header"))};
  cl::opt<std::string> entry{
      "entry", cl::value_desc("name"),
      cl::desc(
          "For shared: the function (default: main, or the only public one)")};
  cl::opt<unsigned> cpuLevel{
      "cpu-level", cl::value_desc("1-4"),
      cl::desc("For shared: the x86-64 level that it needs (default: for the "
               "CPU, this machine's; for a GPU, 1)")};
  cl::opt<std::string> manifest{
      "manifest", cl::value_desc("file"),
      cl::desc(
          "For ptx and cubin: also write how to launch the kernels, as JSON")};
  CompileFlags compile;

  bool isForCpu() const {
    return target.getNumOccurrences() == 0 ? format == Format::Llvm
                                           : target == CodeTarget::Cpu;
  }
  bool wantsKernelsOnly() const {
    return format == Format::Ptx || format == Format::Cubin;
  }
};
} // namespace

static FailureOr<Stage> getStage(const CompileCommand &options) {
  if (options.format == Format::Linalg)
    return Stage::Linalg;
  if (!options.isForCpu())
    return options.format == Format::Gpu ? Stage::GPU : Stage::NVVM;
  if (options.format == Format::Llvm)
    return Stage::CPU;
  return reportError("the target cpu has no GPU code; use --emit=linalg or "
                     "--emit=llvm, or --target cuda");
}

/// A program of views alone has no kernel, and gives an empty PTX module.
static LogicalResult lowerEmptyModule(ModuleOp module,
                                      const CompileCommand &options) {
  module.getBody()->clear();
  module->setAttrs(ArrayRef<NamedAttribute>());
  module.getContext()->loadDialect<gpu::GPUDialect>();
  auto builder = OpBuilder::atBlockBegin(module.getBody());
  gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
  return lowerTo(Stage::NVVM, module, {/*optimize=*/false, options.chip});
}

static FailureOr<std::string> getKernels(ModuleOp module,
                                         const CompileCommand &options) {
  auto binaries = getPtx(module);
  if (succeeded(binaries) && binaries->empty() &&
      succeeded(lowerEmptyModule(module, options)))
    binaries = getPtx(module);
  if (failed(binaries) || binaries->empty())
    return failure();
  if (binaries->size() > 1)
    return reportError("the program has several GPU modules, which do not fit "
                       "in one file; use --emit=nvvm");
  StringRef ptx = binaries->front().second;
  if (options.format == Format::Ptx)
    return ptx.str();
  llvm::Expected<std::string> cubin = assemblePtx(ptx, options.chip);
  if (!cubin)
    return reportError(toString(cubin.takeError()));
  return *cubin;
}

/// `libf.so` gets the header `f.h`, and the symbol `f_artifact`.
static LogicalResult writeShared(ModuleOp module, const CompileCommand &options,
                                 CompileOptions how) {
  if (options.output == "-")
    return reportError(
        "--emit=shared writes two files; name the library with -o");
  int64_t level = options.isForCpu()
                      ? runtime::getCpuLevel()
                      : std::min<int64_t>(runtime::getCpuLevel(), 1);
  if (options.cpuLevel.getNumOccurrences() != 0) {
    if (level == 0 || options.cpuLevel < 1 || options.cpuLevel > 4)
      return reportError("--cpu-level is 1, 2, 3 or 4, and only for x86-64");
    level = options.cpuLevel;
  }
  if (options.isForCpu())
    how.chip = "";
  std::optional<CompiledFunction> compiled =
      compileFunction(module,
                      options.entry.empty() ? getDefaultEntry(module)
                                            : options.entry.getValue(),
                      how, level);
  if (!compiled)
    return failure();
  SmallVector<std::string> chips = {options.chip};
  if (options.chip.getNumOccurrences() == 0)
    chips.emplace_back("sm_90");
  StringRef name = llvm::sys::path::stem(options.output);
  name.consume_front("lib");
  llvm::Expected<SharedLibrary> shared =
      linkSharedLibrary(*compiled, name, chips);
  if (!shared)
    return reportError(toString(shared.takeError()));
  SmallString<128> header(llvm::sys::path::parent_path(options.output));
  llvm::sys::path::append(header, name + ".h");
  OutputFiles files;
  if (failed(files.add(options.output,
                       [&](raw_ostream &os) { os << shared->library; })) ||
      failed(files.add(header, [&](raw_ostream &os) { os << shared->header; })))
    return failure();
  return files.commit();
}

/// Lowers `module` to its kernels, and leaves in `how` what is still to do.
static LogicalResult addManifest(ModuleOp module, const CompileCommand &options,
                                 CompileOptions &how, OutputFiles &files) {
  if (failed(lowerTo(Stage::GPU, module, how)))
    return failure();
  how = {.optimize = false, .chip = how.chip, .instrument = how.instrument};
  FailureOr<std::string> manifest = writeManifest(module);
  return failure(failed(manifest) ||
                 failed(files.add(options.manifest,
                                  [&](raw_ostream &os) { os << *manifest; })));
}

static LogicalResult run(const CompileCommand &options) {
  if (!options.manifest.empty() && !options.wantsKernelsOnly())
    return reportError("--manifest goes with --emit=ptx or --emit=cubin");
  if (options.manifest == options.output.getValue())
    return reportError("--manifest and -o must name different files");
  Program program;
  FailureOr<Stage> stage =
      options.format == Format::Shared ? Stage::CPU : getStage(options);
  if (failed(stage) || failed(program.load(options.input)))
    return failure();
  FailureOr<CompileOptions> how =
      options.compile.apply(*program.getModule().getContext());
  if (failed(how))
    return failure();
  how->chip = options.chip;
  if (options.format == Format::Shared)
    return writeShared(program.getModule(), options, *how);
  OutputFiles files;
  if (!options.manifest.empty() &&
      failed(addManifest(program.getModule(), options, *how, files)))
    return failure();
  if (failed(lowerTo(*stage, program.getModule(), *how)))
    return failure();

  FailureOr<std::string> kernels = std::string();
  if (options.wantsKernelsOnly())
    kernels = getKernels(program.getModule(), options);
  if (failed(kernels) || failed(files.add(options.output, [&](raw_ostream &os) {
        if (options.wantsKernelsOnly())
          os << *kernels;
        else
          program.getModule().print(os);
      })))
    return failure();
  return files.commit();
}

int mlir::td::tensorCompileMain(int argc, char **argv) {
  Process process(argc, argv);
  Process::dropForeignOptions();
  CompileCommand options;
  cl::ParseCommandLineOptions(argc, argv, kCompileOverview);
  return Process::finish(run(options));
}
