//===- Outputs.cpp - Where the results of a call go -----------------------===//

#include "Runtime/Outputs.h"

#include "TensorDialect/ABI/Workspace.h"

using namespace mlir::td;
using namespace mlir::td::runtime;
using Spare = SpareOutputs::Spare;

void runtime::setStorage(TdTensor &result, Storage storage) {
  delete reinterpret_cast<Storage *>(result.storage);
  result.storage =
      storage ? reinterpret_cast<TdStorage *>(new Storage(std::move(storage)))
              : nullptr;
}

Storage SpareOutputs::take(const Spare &wanted) {
  Spare found{};
  {
    std::scoped_lock lock(mutex);
    auto place = std::ranges::find_if(spares, [&](const Spare &spare) {
      return spare.thread == wanted.thread && spare.queue == wanted.queue &&
             spare.result == wanted.result;
    });
    if (place == spares.end())
      return {};
    found = std::move(*place);
    spares.erase(place);
  }
  bool isSame = found.mode == wanted.mode && found.bytes == wanted.bytes &&
                found.sizes == wanted.sizes &&
                found.allocator.user == wanted.allocator.user &&
                found.allocator.allocate == wanted.allocator.allocate;
  return isSame ? found.storage : nullptr;
}

void SpareOutputs::put(Spare spare) {
  // An allocator's `release` must not run under the lock.
  Storage evicted;
  std::scoped_lock lock(mutex);
  if (spares.size() == kMaxSpares) {
    evicted = spares.front().storage;
    spares.erase(spares.begin());
  }
  spares.push_back(std::move(spare));
}

static bool isAligned(const void *memory) {
  return reinterpret_cast<uintptr_t>(memory) % kAllocationAlignment == 0;
}

static bool overlap(std::span<std::byte> a, std::span<std::byte> b) {
  return !a.empty() && !b.empty() &&
         std::less()(a.data(), b.data() + b.size()) &&
         std::less()(b.data(), a.data() + a.size());
}

bool Outputs::overlapsArgument(std::span<std::byte> memory) const {
  return std::ranges::any_of(arguments, [&](const TdTensor &argument) {
    return overlap(memory, getSpan(argument));
  });
}

static Status refuseOutput(size_t result, const std::string &why) {
  return Status::misuse("the output that is supplied for result " +
                        std::to_string(result) + " " + why);
}

Status Outputs::checkSupplied() const {
  for (size_t index = 0; index < guards.size(); ++index) {
    const TdTensor *output = getSupplied(index);
    if (!output)
      continue;
    std::string why;
    if (!guards[index].isTensor)
      return refuseOutput(index, "cannot be used: that result is a number");
    if (!complyWith(*output, guards[index].withAnyStrides(), place.getId(),
                    &why))
      return refuseOutput(index, why);
    if (!isEmpty(*output) && !Guard::profile(*output).order)
      return refuseOutput(index, "is not dense");
    if (overlapsArgument(getSpan(*output)))
      return refuseOutput(index, "overlaps an argument");
    for (size_t other = 0; other < index; ++other)
      if (getSupplied(other) &&
          overlap(getSpan(*output), getSpan(*getSupplied(other))))
        return refuseOutput(index, "overlaps another");
  }
  return {};
}

Storage Outputs::borrow(const TdAllocator &allocator,
                        TdOutputRequest request) const {
  request.alignment = kAllocationAlignment;
  request.device = place.getId();
  request.stream = place.getStream();
  void *owner = nullptr,
       *memory = allocator.allocate(allocator.user, &request, &owner);
  return {memory, Loan{allocator, owner}};
}

/// A capture keeps its temporaries for as long as its graph lives, so it takes
/// its own, and reuses them.
void Outputs::allocateTemporary(uint64_t bytes, Storage &storage) const {
  if (!options.pool || bytes < TD_POOLED_TEMPORARY_BYTES || bytes >> 63 != 0 ||
      pool->isCaptured())
    return;
  Storage lent = borrow(*options.pool,
                        {.result = -1, .bytes = bytes, .dtype = {TD_UINT, 8}});
  if (lent && isAligned(lent.get()))
    pool->hold(storage = lent);
}

Status Outputs::create(Spare &request) const {
  if (!request.allocator.allocate)
    return pool->allocate(request.bytes, request.storage);
  Storage storage = borrow(request.allocator,
                           {.result = static_cast<int32_t>(request.result),
                            .rank = static_cast<int32_t>(request.sizes.size()),
                            .sizes = request.sizes.data(),
                            .bytes = request.bytes,
                            .dtype = results[request.result].dtype});
  auto refuse = [&](const std::string &what) {
    return Status::error("the output allocator " + what + " for result " +
                         std::to_string(request.result) + ", of " +
                         std::to_string(request.bytes) + " bytes");
  };
  if (!storage && request.bytes != 0)
    return refuse("has no memory");
  // An empty result still needs an address of its own.
  if (request.bytes == 0)
    return pool->allocate(0, request.storage);
  if (!isAligned(storage.get()))
    return refuse("gave memory that is not aligned to " +
                  std::to_string(kAllocationAlignment) + " bytes");
  request.storage = storage;
  // A result may be dropped before a kernel that is only noted writes it.
  if (!getAllocator(request.result))
    pool->hold(storage);
  return {};
}

Status Outputs::obtain(size_t result, uint64_t bytes, const int64_t *sizes,
                       Storage &storage) {
  bool isOverLimit =
      options.allocatorLimit != 0 && bytes > options.allocatorLimit;
  const TdAllocator *allocator = isOverLimit ? nullptr : getAllocator(result);
  if (!allocator && &place == &queue)
    allocator = options.pool;
  // A replay must not write memory that an ordinary call returns as fresh.
  int32_t mode =
      options.outputs == TD_OUTPUTS_PREALLOCATED && pool->isCaptured()
          ? TD_OUTPUTS_FRESH
          : options.outputs;
  Spare request{std::this_thread::get_id(),
                &queue,
                allocator ? *allocator : TdAllocator{},
                mode,
                result,
                bytes,
                {sizes, sizes + guards[result].sizes.size()}};
  if (mode != TD_OUTPUTS_FRESH)
    pool->hold(request.storage = spares.take(request));
  // The caller may have passed the last result back in.
  if (!request.storage ||
      overlapsArgument(
          {static_cast<std::byte *>(request.storage.get()), bytes}))
    if (Status status = create(request); status.failed())
      return status;
  given[result] = (storage = request.storage).get();
  if (mode == TD_OUTPUTS_REUSED ||
      (mode == TD_OUTPUTS_PREALLOCATED && !guards[result].isDataDependent))
    forNextCall.push_back(std::move(request));
  return {};
}

Status Outputs::allocate(size_t result, uint64_t bytes, const int64_t *sizes,
                         Storage &storage) {
  if (&place != &queue || result >= guards.size())
    return {};
  const TdTensor *output = getSupplied(result);
  bool hasElements =
      std::count(sizes, sizes + guards[result].sizes.size(), 0) == 0;
  // An empty result may lie in storage that is not, and `finish` asks for its 0
  // bytes.
  if (!output)
    return hasElements || bytes == 0 ? obtain(result, bytes, sizes, storage)
                                     : Status();
  Layout layout{{sizes, sizes + output->rank}, {}};
  if (!guards[result].isDataDependent &&
      layout.sizes != getLayout(*output).sizes)
    return refuseOutput(result, "has the shape " +
                                    describe(getLayout(*output).sizes) +
                                    ", not " + describe(layout.sizes));
  bool isWhole =
      std::cmp_equal(bytes, layout.numElements() * (output->dtype.bits / 8));
  if (isWhole && bytes != 0 && bytes <= getSpan(*output).size() &&
      isAligned(output->data))
    storage = {Storage(), output->data};
  return {};
}

Status Outputs::allocateRoom(size_t result, uint64_t bytes,
                             const int64_t *sizes, Storage &storage) {
  if (&place != &queue || result >= guards.size() || getSupplied(result) ||
      !options.pool ||
      (getAllocator(result) && getAllocator(result) != options.pool))
    return {};
  return obtain(result, bytes, sizes, storage);
}

Status Outputs::transfer(Device &mover, void *to,
                         std::span<std::byte> from) const {
  if (from.empty() || to == from.data())
    return {};
  return &place == &queue ? mover.copy(to, from.data(), from.size())
                          : mover.download(to, from.data(), from.size());
}

/// A result whose sizes depend on the data takes the start of its output.
Status Outputs::deliver(Device &mover, size_t index, TdTensor &result) {
  const TdTensor &output = *getSupplied(index);
  Layout layout = getLayout(result), wanted = getLayout(output);
  if (result.argument >= 0 ||
      (!isEmpty(result) && !Guard::profile(result).order))
    return refuseOutput(
        index, "cannot be used: that result is a view, or updates an argument");
  if (guards[index].isDataDependent
          ? layout.numElements() > wanted.numElements()
          : layout.sizes != wanted.sizes)
    return refuseOutput(index, "has the shape " + describe(wanted.sizes) +
                                   ", and the result " +
                                   describe(layout.sizes));
  if (!guards[index].isDataDependent && !layout.hasStridesOf(wanted))
    return refuseOutput(index, "has the strides " + describe(wanted.strides) +
                                   ", and the result " +
                                   describe(layout.strides));
  Status status = transfer(mover, output.data, getSpan(result));
  result.data = output.data;
  result.device = output.device;
  setStorage(result, nullptr);
  return status;
}

/// Moves the results that share the storage of `results[first]`, together.
Status Outputs::relocate(Device &mover, size_t first) {
  Storage old = getStorage(results[first]), storage;
  std::vector<TdTensor *> sharers;
  std::span<std::byte> whole;
  for (size_t index = 0; index < results.size(); ++index) {
    if (getSupplied(index) || !results[index].storage ||
        getStorage(results[index]) != old)
      continue;
    std::span<std::byte> span = getSpan(*sharers.emplace_back(&results[index]));
    if (whole.empty())
      whole = span;
    else if (!span.empty())
      whole = {
          std::min(whole.data(), span.data()),
          std::max(whole.data() + whole.size(), span.data() + span.size())};
  }
  if (Status status =
          obtain(first, whole.size(), results[first].sizes, storage);
      status.failed())
    return status;
  for (TdTensor *result : sharers) {
    ptrdiff_t offset =
        isEmpty(*result)
            ? 0
            : static_cast<std::byte *>(result->data) - whole.data();
    result->data = static_cast<std::byte *>(storage.get()) + offset;
    result->device = place.getId();
    setStorage(*result, storage);
  }
  return transfer(mover, storage.get(), whole);
}

bool Outputs::mustMove(size_t index) const {
  if (!guards[index].isTensor || !results[index].storage)
    return false;
  const Storage &storage = getStorage(results[index]);
  if (storage.use_count() == 0 || std::ranges::count(given, storage.get()) != 0)
    return false;
  return &place != &queue || getAllocator(index) ||
         options.outputs == TD_OUTPUTS_REUSED ||
         (options.pool && !std::get_deleter<Loan>(storage));
}

Status Outputs::finish(Device &mover) {
  for (size_t index = 0; index < results.size(); ++index) {
    TdTensor &result = results[index];
    Status status;
    if (getSupplied(index))
      status = deliver(mover, index, result);
    else if (mustMove(index))
      status = relocate(mover, index);
    if (status.failed())
      return status;
  }
  for (Spare &spare : forNextCall) {
    // The next call asks again, and reports the failure.
    if (spare.mode == TD_OUTPUTS_PREALLOCATED && create(spare).failed())
      continue;
    spares.put(std::move(spare));
  }
  return {};
}
