//===- tensor-run.cpp - Compiles a function and runs it on arrays ---------===//

#include "Common/OutputFiles.h"
#include "Common/Process.h"
#include "Common/Program.h"
#include "Common/Tools.h"
#include "TensorDialect/Execution/Artifacts.h"
#include "TensorDialect/Execution/Simulator.h"

#include "Common/CompileFlags.h"
#include "tensor-run/Profile.h"
#include "tensor-run/Text.h"
#include "tensor-run/Transfers.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/InterleavedRange.h"

#include <chrono>

using namespace mlir;
using namespace mlir::td;
using runtime::Array;
using runtime::Device;
namespace cl = llvm::cl;

static constexpr StringLiteral kOverview =
    R"(Optimizes and compiles a function, and runs it on NumPy arrays.

  tensor-run f.mlir --input x.npy --input 3 --output r.npy
  tensor-run f.mlir --target gpu-sim --input x.npy --print-layout

Inputs and outputs are in the function's order. Without --output, the results
are printed. A signless integer takes signed or unsigned arrays of its width, i1
takes bool, and bf16 and the 8-bit floats take their bits as integers.
)";

namespace {
enum class Target : uint8_t { Auto, Cpu, Cuda, GpuSim };

struct Options {
  cl::opt<std::string> file{cl::Positional, cl::desc("<file.mlir>"),
                            cl::Required};
  cl::opt<std::string> entry{
      "entry", cl::value_desc("name"),
      cl::desc("The function to run (default: main, or the only public one)")};
  cl::opt<Target> target{
      "target",
      cl::desc("Where to run (default: cuda if there is a GPU, else cpu)"),
      cl::values(
          clEnumValN(Target::Cpu, "cpu", "Vectorized, threaded host code"),
          clEnumValN(Target::Cuda, "cuda", "The first NVIDIA GPU"),
          clEnumValN(Target::GpuSim, "gpu-sim",
                     "The GPU's kernels, simulated and checked")),
      cl::init(Target::Auto)};
  cl::list<std::string> inputs{"input", cl::value_desc("x.npy|number"),
                               cl::desc("The next argument")};
  cl::list<std::string> outputs{"output", cl::value_desc("r.npy"),
                                cl::desc("The file for the next result")};
  CompileFlags compile;
  cl::opt<bool> printLayout{
      "print-layout",
      cl::desc("Print each result's strides, and whose storage it shares")};
  cl::opt<bool> time{"time",
                     cl::desc("Print the time of a call, and its bandwidth")};
  cl::opt<unsigned> repeat{
      "repeat",
      cl::desc("The runs that --time takes the median of (default: 10)"),
      cl::init(10)};
  cl::opt<unsigned> batch{
      "batch", cl::desc("The calls in each run of --time (default: 1)"),
      cl::init(1)};
  cl::opt<bool> profile{
      "profile", cl::desc("Run on gpu-sim, and print each kernel's sectors, "
                          "bank conflicts, instructions, registers, loads in "
                          "flight and waves")};
  cl::opt<unsigned> threads{"threads",
                            cl::desc("For cpu (default: one for each core)")};
  cl::opt<uint64_t> seed{
      "seed", cl::desc("For gpu-sim: the order of blocks and warps")};
  cl::opt<unsigned> multiprocessors{
      "multiprocessors",
      cl::desc("For gpu-sim (default: 132, as an H100 has)")};
};
} // namespace

/// Each launch waits for its kernel, so that a fault has the launch's location.
static runtime::CudaDriver simulate(const Options &options,
                                    std::vector<LaunchProfile> &launches) {
  using runtime::CudaDriver;
  LaunchObserver observe;
  if (options.profile)
    observe = [&](const LaunchProfile &launch) { launches.push_back(launch); };
  CudaDriver simulator = createSimulatedDriver(options.seed, observe),
             driver = simulator;
  driver.launchKernel = [simulator](auto... arguments) {
    CudaDriver::Result result = simulator.launchKernel(arguments...);
    return result == CudaDriver::kSuccess ? simulator.ctxSynchronize() : result;
  };
  driver.deviceGetAttribute = [&options, simulator](int *value, int attribute,
                                                    int device) {
    CudaDriver::Result result =
        simulator.deviceGetAttribute(value, attribute, device);
    if (attribute == CudaDriver::kMultiprocessors &&
        options.multiprocessors != 0)
      *value =
          static_cast<int>(std::min(options.multiprocessors.getValue(), 1024U));
    return result;
  };
  return driver;
}

/// Null for the CPU.
static FailureOr<std::unique_ptr<Device>>
openGpu(const Options &options, std::vector<LaunchProfile> &launches) {
  if (options.profile && options.target != Target::Auto &&
      options.target != Target::GpuSim)
    return reportError("--profile needs --target=gpu-sim");
  std::unique_ptr<Device> device;
  if (options.target == Target::Cpu)
    return device;
  runtime::CudaDriver driver;
  runtime::Status status;
  if (options.profile || options.target == Target::GpuSim)
    driver = simulate(options, launches);
  else
    status = runtime::CudaDriver::load(driver);
  if (!status.failed())
    status = runtime::createCudaDevice(driver, device);
  if (status.failed() && options.target != Target::Auto)
    return reportError(status.getMessage());
  return device;
}

/// The first of `values` that has the storage of `array`.
static std::optional<size_t> findSharer(const Array &array,
                                        ArrayRef<Argument> values) {
  for (auto [index, value] : llvm::enumerate(values))
    if (const auto *other = std::get_if<Array>(&value))
      if (other->storage == array.storage)
        return index;
  return std::nullopt;
}

static void printLayouts(ArrayRef<Argument> inputs,
                         ArrayRef<Argument> results) {
  raw_ostream &os = llvm::outs();
  for (auto [index, result] : llvm::enumerate(results)) {
    const auto *array = std::get_if<Array>(&result);
    if (!array)
      continue;
    os << "layout " << index << ": "
       << llvm::interleaved_array(array->layout.sizes) << ":"
       << llvm::interleaved_array(array->layout.strides) << " offset "
       << array->layout.offset << ", ";
    if (std::optional<size_t> input = findSharer(*array, inputs))
      os << "shares argument " << *input << "\n";
    else if (auto earlier = findSharer(*array, results.take_front(index)))
      os << "shares result " << *earlier << "\n";
    else
      os << "fresh\n";
  }
}

/// The inputs, and the results that are not views of something counted before.
static double countBytes(ArrayRef<Argument> inputs,
                         ArrayRef<Argument> results) {
  double bytes = 0;
  auto all = llvm::to_vector(llvm::concat<const Argument>(inputs, results));
  for (auto [index, value] : llvm::enumerate(all)) {
    const auto *array = std::get_if<Array>(&value);
    if (array && findSharer(*array, all) == index)
      bytes += static_cast<double>(
          std::min(array->layout.span(), array->layout.numElements()) *
          array->elementBytes);
  }
  return bytes;
}

/// The time includes allocations, and a wait for the device after each batch.
static LogicalResult printTime(const Options &options,
                               const Executable &function, Device &device,
                               ArrayRef<Argument> inputs, double bytes) {
  unsigned calls = std::max<unsigned>(options.batch, 1);
  std::vector<double> times;
  while (times.size() <= std::max<unsigned>(options.repeat, 1)) {
    auto start = std::chrono::steady_clock::now();
    for (unsigned i = 0; i < calls; ++i)
      if (failed(function.call(inputs)))
        return failure();
    if (failed(function.wait()))
      return failure();
    std::chrono::duration<double> time =
        std::chrono::steady_clock::now() - start;
    times.push_back(time.count() / calls);
  }
  // The first batch warms up.
  times.erase(times.begin());
  llvm::sort(times);
  double median = times[times.size() / 2];
  llvm::outs() << llvm::format("time: %.4f ms, %.2f GB/s (median of %zu runs; "
                               "%.0f bytes of inputs and results; ",
                               median * 1e3, bytes / median / 1e9, times.size(),
                               bytes)
               << device.getName() << ")\n";
  return success();
}

static bool hasPadding(const Executable &function) {
  return llvm::any_of(function.getResults(), [](const Parameter &result) {
    return !result.trueSizes.empty();
  });
}

/// Gives the results that bounded mode has padded their true sizes, and drops
/// the one that holds those.
static LogicalResult trim(const Executable &function, Device &device,
                          std::vector<Argument> &results) {
  if (!hasPadding(function))
    return success();
  const auto *list = std::get_if<Array>(&results.back());
  std::vector<int64_t> sizes(list ? list->layout.numElements() : 0);
  if (!list || list->elementBytes != 8 || !list->layout.isRowMajor())
    return reportError(
        "the last result does not hold the true sizes of the padded ones");
  runtime::Status status = device.download(
      sizes.data(), list->at(list->layout.offset), 8 * sizes.size());
  if (status.failed())
    return reportError(status.getMessage());
  results.pop_back();
  for (auto [parameter, result] : llvm::zip(function.getResults(), results))
    if (auto *array = std::get_if<Array>(&result))
      for (auto [size, place] :
           llvm::zip(array->layout.sizes, parameter.trueSizes))
        if (place >= 0 && place < std::ssize(sizes))
          size = std::clamp<int64_t>(sizes[place], 0, size);
  return success();
}

static LogicalResult verifyCounts(const Options &options,
                                  const Executable &function) {
  auto mismatch = [&](StringRef what, size_t needed, StringRef flag,
                      size_t given) {
    return emitError(function.getLoc())
           << "the function has " << needed << " " << what
           << (needed == 1 ? "" : "s") << ", but " << flag << " is given "
           << given << (given == 1 ? " time" : " times");
  };
  size_t arguments = function.getArguments().size();
  size_t results =
      function.getResults().size() - (hasPadding(function) ? 1 : 0);
  if (options.inputs.size() != arguments)
    return mismatch("argument", arguments, "--input", options.inputs.size());
  if (!options.outputs.empty() && options.outputs.size() != results)
    return mismatch("result", results, "--output", options.outputs.size());
  return success();
}

static LogicalResult deliver(const Options &options, const Executable &function,
                             Transfers &transfers, ArrayRef<Argument> results,
                             OutputFiles &files) {
  for (auto [index, parameter, result] : llvm::enumerate(
           function.getResults().take_front(results.size()), results)) {
    FailureOr<NpyArray> npy = transfers.fetch(parameter, result);
    if (failed(npy))
      return failure();
    if (!options.outputs.empty()) {
      if (failed(files.add(options.outputs[index],
                           [&](raw_ostream &os) { writeNpy(os, *npy); })))
        return failure();
      continue;
    }
    Parameter actual = parameter;
    actual.sizes = llvm::to_vector(npy->array.layout.sizes);
    llvm::outs() << "result " << index << ": " << actual.getType() << "\n";
    printArray(llvm::outs(), *npy, parameter.elementType);
    llvm::outs() << "\n";
  }
  return success();
}

static LogicalResult run(const Options &options) {
  Program program;
  if (failed(program.load(options.file)))
    return failure();
  std::unique_ptr<Device> host = runtime::createCpuDevice(options.threads);
  std::vector<LaunchProfile> launches;
  FailureOr<std::unique_ptr<Device>> gpu = openGpu(options, launches);
  if (failed(gpu))
    return failure();
  Device &device = *gpu ? **gpu : *host;
  FailureOr<CompileOptions> how =
      options.compile.apply(*program.getModule().getContext());
  if (failed(how))
    return failure();
  std::unique_ptr<Executable> function = Executable::compile(
      program.getModule(),
      options.entry.empty() ? getDefaultEntry(program.getModule())
                            : options.entry.getValue(),
      device, *how);
  if (!function || failed(verifyCounts(options, *function)))
    return failure();

  Transfers transfers(*host, device);
  std::vector<Argument> inputs;
  for (auto [index, parameter] : llvm::enumerate(function->getArguments())) {
    FailureOr<Argument> input =
        transfers.read(parameter, index, options.inputs[index]);
    if (failed(input))
      return failure();
    inputs.push_back(*input);
  }
  FailureOr<std::vector<Argument>> results = function->call(inputs);
  if (failed(results) || failed(function->wait()) ||
      failed(trim(*function, device, *results)))
    return failure();

  OutputFiles files;
  if (failed(deliver(options, *function, transfers, *results, files)))
    return failure();
  if (options.printLayout)
    printLayouts(inputs, *results);
  if (options.profile && failed(printProfile(launches, device)))
    return failure();
  double bytes = countBytes(inputs, *results);
  results->clear();
  if (options.time &&
      failed(printTime(options, *function, device, inputs, bytes)))
    return failure();
  return files.commit();
}

int mlir::td::tensorRunMain(int argc, char **argv) {
  Process process(argc, argv);
  Process::dropForeignOptions();
  Options options;
  cl::ParseCommandLineOptions(argc, argv, kOverview);
  return Process::finish(run(options));
}
