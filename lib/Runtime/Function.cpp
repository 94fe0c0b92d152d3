//===- Function.cpp - A compiled function, loaded on a device -------------===//

#include "TensorDialect/Runtime/Function.h"

#include "Runtime/Outputs.h"
#include "Runtime/Updates.h"
#include "TensorDialect/Runtime/Call.h"

#include <bit>
#include <cstring>
#include <memory_resource>

using namespace mlir::td;
using namespace mlir::td::runtime;

/// A memref descriptor has two addresses and an offset, and then the sizes and
/// the strides. The first address only identifies the storage. A number fits
/// too.
static constexpr size_t kHeaderWords = 3;

Function::Function(Device &device)
    : device(device), spares(std::make_unique<SpareOutputs>()) {}

Function::~Function() {
  if (libraries.empty())
    return;
  // The members are destroyed from the last to the first.
  struct Remains {
    std::shared_ptr<void> code;
    decltype(Function::constants) constants;
    decltype(Function::libraries) libraries;
    std::shared_ptr<void> graphs;
  };
  bool isCodeBorrowed = code.use_count() == 0;
  device.retire(std::make_shared<Remains>(
                    Remains{std::move(code), std::move(constants),
                            std::move(libraries), std::move(graphs.graphs)}),
                /*waits=*/isCodeBorrowed);
}

/// A cubin runs on the later chips of its generation, and PTX on all later
/// ones.
static const std::string *findCubin(const Artifact::Kernels &kernels,
                                    const Device &device) {
  int64_t chip = device.getCapability();
  const Artifact::Cubin *best = nullptr;
  for (const Artifact::Cubin &cubin : kernels.cubins)
    if (cubin.chip / 10 == chip / 10 && cubin.chip <= chip &&
        (!best || cubin.chip > best->chip))
      best = &cubin;
  return best && device.getId().type == TD_CUDA ? &best->image : nullptr;
}

Status Function::load(const Artifact &artifact, Entry entry,
                      std::shared_ptr<void> code, Device &device,
                      std::shared_ptr<Function> &function) {
  if (artifact.isForGpu == device.getChip().empty())
    return Status::error(std::string("the function was compiled for ") +
                         (artifact.isForGpu ? "a GPU" : "the CPU") +
                         ", and cannot run on " + describe(device.getId()));
  if (artifact.cpuLevel > getCpuLevel())
    return Status::error(
        "the function was compiled for x86-64-v" +
        std::to_string(artifact.cpuLevel) +
        ", which this CPU is not; compile it with --cpu-level=" +
        std::to_string(getCpuLevel()));
  std::shared_ptr<Function> loaded(new Function(device));
  loaded->arguments = artifact.arguments;
  loaded->results = artifact.results;
  loaded->entry = entry;
  loaded->code = std::move(code);
  for (const Artifact::Kernels &kernels : artifact.kernels) {
    std::unique_ptr<KernelLibrary> &library = loaded->libraries[kernels.name];
    // A driver may refuse the cubin of a newer toolkit.
    const std::string *cubin = findCubin(kernels, device);
    if (cubin && !device.load(*cubin, library).failed())
      continue;
    if (Status status = device.load(kernels.ptx, library); status.failed())
      return status;
  }
  function = loaded;
  return {};
}

void Function::count(TdStatistics &statistics) const {
  ++statistics.variants;
  statistics.graphsBuilt += graphs.built;
  statistics.graphLaunches += graphs.launches;
  statistics.graphUpdates += graphs.updates;
  statistics.peakBytes =
      std::max(statistics.peakBytes, static_cast<int64_t>(peakBytes));
}

Status Function::findKernel(const char *library, const char *name,
                            void *&kernel) {
  std::scoped_lock lock(mutex);
  // Two libraries may have kernels of one name.
  void *&known = libraries.size() == 1 ? kernels[name] : kernel;
  if (!known) {
    auto found = libraries.find(library);
    if (found == libraries.end())
      return Status::error(
          std::string("no kernels are loaded under the name ") + library);
    if (Status status = found->second->find(name, known); status.failed())
      return status;
  }
  kernel = known;
  return {};
}

Status Function::getConstant(const void *data, uint64_t bytes,
                             Storage &storage) {
  std::scoped_lock lock(mutex);
  Storage &known = constants[data];
  Status status = known ? Status() : device.createConstant(data, bytes, known);
  storage = known;
  return status;
}

uint64_t runtime::hashLayouts(std::span<const TdTensor> tensors) {
  uint64_t hash = 1;
  for (const TdTensor &tensor : tensors)
    for (int32_t d = 0; d < tensor.rank; ++d)
      for (uint64_t number : {tensor.sizes[d], tensor.strides[d]})
        hash = std::rotl((hash ^ number) * 0x9e3779b97f4a7c15, 31);
  return hash;
}

bool Function::takes(std::span<const TdTensor> values,
                     const TdCallOptions &options, std::string *why) const {
  TdDevice place = options.isOnHost ? TdDevice{TD_CPU, 0} : device.getId();
  return complyWith(values, arguments, place, why);
}

static void writeDescriptor(const TdTensor &value, const Guard &guard,
                            int64_t *words) {
  if (!guard.isTensor) {
    std::memcpy(words, value.data, guard.dtype.bits / 8);
    return;
  }
  // Arguments may start at one address, so their descriptors tell them apart.
  // The offset is 0, since the code may assume that.
  words[0] = std::bit_cast<int64_t>(words);
  words[1] = std::bit_cast<int64_t>(value.data);
  size_t rank = guard.sizes.size();
  int64_t *strides = std::copy_n(value.sizes, rank, words + kHeaderWords);
  std::copy_n(value.strides, rank, strides);
  int64_t dense = 1;
  for (size_t i = guard.order ? rank : 0; i-- > 0;) {
    int64_t d = (*guard.order)[i];
    strides[d] =
        std::exchange(dense, dense * std::max<int64_t>(value.sizes[d], 1));
  }
}

/// A signless result is unsigned if all the arguments of its width are.
static TdDType getResultType(const Guard &guard,
                             std::span<const Guard> arguments,
                             std::span<const TdTensor> values) {
  TdDType dtype = guard.dtype;
  for (size_t index = 0;
       index < values.size() && guard.isSignless && dtype.bits < 64; ++index) {
    if (!arguments[index].isSignless || !arguments[index].isTensor ||
        arguments[index].dtype.bits != dtype.bits)
      continue;
    if (values[index].dtype.code != TD_UINT)
      return guard.dtype;
    dtype.code = TD_UINT;
  }
  return dtype;
}

static void readDescriptor(const int64_t *words, const Guard &guard, Call &call,
                           std::span<void *const> arguments, TdTensor &result) {
  int64_t bytes = guard.dtype.bits / 8;
  result.rank = static_cast<int32_t>(guard.sizes.size());
  result.argument = -1;
  result.device = guard.isTensor ? call.device.getId() : TdDevice{TD_CPU, 0};
  if (!guard.isTensor) {
    auto number = std::make_shared<std::array<int64_t, 2>>(
        std::array{words[0], words[1]});
    if (guard.dtype.code == TD_BOOL)
      (*number)[0] &= 1;
    result.data = number.get();
    return setStorage(result, number);
  }
  result.data = std::bit_cast<std::byte *>(words[1]) + words[2] * bytes;
  std::copy_n(words + kHeaderWords, result.rank, result.sizes);
  std::copy_n(words + kHeaderWords + result.rank, result.rank, result.strides);
  void *owner = std::bit_cast<void *>(words[0]);
  if (Storage *storage = call.find(owner))
    setStorage(result, *storage);
  else if (auto found = std::ranges::find(arguments, owner);
           found != arguments.end())
    result.argument = static_cast<int32_t>(found - arguments.begin());
  else // It is a global of the code.
    setStorage(result, {call.function.shared_from_this(),
                        std::bit_cast<void *>(words[1])});
}

Status Function::run(Device &queue, std::span<const TdTensor> values,
                     TdTensor *returned, const TdCallOptions &options) {
  std::array<std::byte, 2048>
      stack; // NOLINT(*-member-init): it is only storage.
  std::pmr::monotonic_buffer_resource arena(stack.data(), stack.size());
  std::pmr::vector<void *> slots(&arena);
  slots.reserve(arguments.size() + results.size());
  for (std::span<const Guard> guards : {getArguments(), getResults()})
    for (const Guard &guard : guards) {
      size_t bytes = 8 * (kHeaderWords + 2 * guard.sizes.size());
      slots.push_back(std::memset(arena.allocate(bytes, 16), 0, bytes));
    }
  for (size_t index = 0; index < arguments.size(); ++index)
    writeDescriptor(values[index], arguments[index],
                    static_cast<int64_t *>(slots[index]));

  std::optional<Outputs> outputs;
  if (Outputs::isNeeded(options))
    if (Status status = outputs
                            .emplace(queue, queue, results, values, returned,
                                     options, *spares)
                            .checkSupplied();
        status.failed())
      return status;
  std::unique_ptr<Device> stand;
  bool isAnnounced = !libraries.empty() || outputs;
  if (isAnnounced) {
    CallMode mode{options.usesGraphs ? &graphs : nullptr,
                  options.usesGraphs ? hashLayouts(values) : 0,
                  shared_from_this()};
    if (Status status = queue.startCall(mode, stand); status.failed())
      return status;
  }

  Call call{.function = *this,
            .device = stand ? *stand : queue,
            .outputs = outputs ? &*outputs : nullptr};
  if (outputs)
    outputs->allocateThrough(call.device);
  entry(&call, slots.data(), slots.data() + arguments.size());
  for (uint64_t known = peakBytes;
       known < call.peakBytes &&
       !peakBytes.compare_exchange_weak(known, call.peakBytes);) {
  }
  for (size_t index = 0; index < results.size() && !call.status.failed();
       ++index) {
    readDescriptor(static_cast<int64_t *>(slots[arguments.size() + index]),
                   results[index], call,
                   std::span(slots).first(arguments.size()), returned[index]);
  }
  if (outputs && !call.status.failed())
    call.status = outputs->finish(call.device);
  Status finished = isAnnounced ? call.device.finishCall() : Status();
  return call.status.failed() ? std::move(call.status) : std::move(finished);
}

Status Function::runOnCopies(Device &queue, std::span<const TdTensor> values,
                             TdTensor *returned, const TdCallOptions &options) {
  if (queue.isCaptured())
    return Status::error("tensors on the host cannot be copied while the "
                         "stream is captured; put them on the device");
  Device &host = getHostMemory();
  Outputs outputs(queue, host, results, values, returned, options, *spares);
  Status status = outputs.checkSupplied();
  // Each call then hears of its own faults.
  std::scoped_lock lock(queue.hostCalls);
  std::vector<TdTensor> copies(values.begin(), values.end());
  std::vector<Storage> storages(values.size());
  for (size_t index = 0; index < values.size() && !status.failed(); ++index) {
    if (!arguments[index].isTensor)
      continue;
    std::span<std::byte> span = getSpan(values[index]);
    // The simulator is there to show what a misaligned tensor does.
    size_t element = values[index].dtype.bits / 8,
           skew = device.getId().type == TD_GPU_SIM
                      ? std::bit_cast<uintptr_t>(span.data()) % 16 / element *
                            element
                      : 0;
    status = queue.allocate(skew + span.size(), storages[index]);
    if (status.failed())
      break;
    std::byte *start = static_cast<std::byte *>(storages[index].get()) + skew;
    if (!span.empty())
      status = queue.upload(start, span.data(), span.size());
    copies[index].data =
        start + (static_cast<std::byte *>(values[index].data) - span.data());
  }
  if (!status.failed())
    status = run(queue, copies, returned, {.usesGraphs = options.usesGraphs});
  if (Status waited = queue.synchronize(); !status.failed())
    status = waited;
  for (size_t index = 0; index < values.size() && !status.failed(); ++index)
    if (arguments[index].isUpdated)
      status = downloadElements(queue, copies[index], values[index]);
  if (status.failed())
    return status;

  for (TdTensor &result : std::span(returned, results.size())) {
    if (result.argument < 0)
      continue;
    result.data = static_cast<std::byte *>(values[result.argument].data) +
                  (static_cast<std::byte *>(result.data) -
                   static_cast<std::byte *>(copies[result.argument].data));
    result.device = host.getId();
  }
  return outputs.finish(queue);
}

Status Function::call(std::span<const TdTensor> values, TdTensor *returned,
                      const TdCallOptions &options) {
  std::string why;
  if ((!options.skipsGuards || values.size() != arguments.size()) &&
      !takes(values, options, &why))
    return Status::misuse(why);
  if (Status status = checkUpdated(values, arguments); status.failed())
    return status;
  for (size_t index = 0; index < results.size(); ++index) {
    returned[index].storage = nullptr;
    returned[index].dtype = getResultType(results[index], arguments, values);
  }
  Device *queue = nullptr;
  Status status = device.getQueue(options.stream, queue);
  if (!status.failed())
    status = options.isOnHost && device.getId().type != TD_CPU
                 ? runOnCopies(*queue, values, returned, options)
                 : run(*queue, values, returned, options);
  if (status.failed())
    for (TdTensor &result : std::span(returned, results.size()))
      setStorage(result, nullptr);
  return status;
}
