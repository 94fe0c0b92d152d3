//===- TorchMemory.cpp - Memory from PyTorch's allocator ------------------===//

#include "TorchMemory.h"
#include "TorchStorage.h"

#include <algorithm>
#include <array>
#include <dlfcn.h>
#include <memory>
#include <optional>
#include <utility>

namespace td::python {

static constexpr TdDType kByte = {TD_UINT, 8};
static constexpr auto kTorchTypes =
    std::to_array<std::pair<const char *, TdDType>>(
        {{"float32", {TD_FLOAT, 32}},     {"int64", {TD_INT, 64}},
         {"bfloat16", {TD_BFLOAT, 16}},   {"float16", {TD_FLOAT, 16}},
         {"bool", {TD_BOOL, 8}},          {"uint8", kByte},
         {"int32", {TD_INT, 32}},         {"float64", {TD_FLOAT, 64}},
         {"int8", {TD_INT, 8}},           {"int16", {TD_INT, 16}},
         {"uint16", {TD_UINT, 16}},       {"uint32", {TD_UINT, 32}},
         {"uint64", {TD_UINT, 64}},       {"complex32", {TD_COMPLEX, 32}},
         {"complex64", {TD_COMPLEX, 64}}, {"complex128", {TD_COMPLEX, 128}},
         {"float8_e4m3fn", {10, 8}},      {"float8_e4m3fnuz", {11, 8}},
         {"float8_e5m2", {12, 8}},        {"float8_e5m2fnuz", {13, 8}},
         {"float8_e8m0fnu", {14, 8}}});

/// The bytes and the device of this thread's last request, if it has failed.
static thread_local std::optional<std::pair<uint64_t, TdDevice>> refused;

/// Unless it has the `layout` of a result, it is a tensor of rank 1, which
/// Python never sees.
struct TorchMemory::Block {
  const TorchMemory &torch;
  Handle handle;
  int32_t type;
  int64_t count;
  void *data = nullptr;
  /// The sizes, and then the strides.
  std::optional<std::vector<int64_t>> layout = std::nullopt;
};

/// It is never destroyed, since results may outlive everything else.
static const TorchMemory *loadedTorch = nullptr;

const TorchMemory &TorchMemory::get() {
  // An import may release the GIL, so a static's own lock could deadlock.
  if (!loadedTorch) {
    const auto *created = new TorchMemory;
    loadedTorch = loadedTorch ? loadedTorch : created;
  }
  return *loadedTorch;
}

const TorchMemory *TorchMemory::findFor(nb::handle array) {
  static const nb::handle kIsOnCpu = PyUnicode_InternFromString("is_cpu");
  return loadedTorch && array.type().is(loadedTorch->tensorType) &&
                 nb::getattr(array, kIsOnCpu).is(Py_True)
             ? loadedTorch
             : nullptr;
}

bool TorchMemory::read(nb::handle array, TdTensor &tensor) const {
  static const nb::handle kNeedsGradient =
                              PyUnicode_InternFromString("requires_grad"),
                          kIsConjugated = PyUnicode_InternFromString("is_conj"),
                          kIsNegated = PyUnicode_InternFromString("is_neg");
  if (!exchange || nb::getattr(array, kNeedsGradient).is(Py_True) ||
      array.attr(kIsNegated)().is(Py_True))
    return false;
  DLTensor found{};
  if (exchange->read(array.ptr(), &found) != 0) {
    PyErr_Clear();
    return false;
  }
  if (!found.data || found.lanes != 1 ||
      (found.dtype.code == TD_COMPLEX &&
       array.attr(kIsConjugated)().is(Py_True)))
    return false;
  readTensor(found, tensor);
  return true;
}

TorchMemory::TorchMemory()
    : allocator{this,
                [](void *self, const TdOutputRequest *request, void **owner) {
                  return static_cast<TorchMemory *>(self)->allocate(
                      *request, request->dtype, owner);
                },
                release} {
  nb::object module = nb::module_::import_("torch").attr("_C");
  steal = module.attr("_aoti").attr("alloc_tensors_by_stealing_from_void_ptrs");
  tensorType = nb::module_::import_("torch").attr("Tensor");
  exchange = findExchange(tensorType);
  incrementVersion = module.attr("_increment_version");
  nb::bytes path = nb::steal<nb::bytes>(
      PyUnicode_EncodeFSDefault(nb::getattr(module, "__file__").ptr()));
  void *library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  auto bind = [&]<typename Function>(Function *&function,
                                     const std::string &name) {
    function = reinterpret_cast<Function *>(
        dlsym(library, ("aoti_torch_" + name).c_str()));
    return function != nullptr;
  };
  int32_t (*getCpu)() = nullptr, (*getCuda)() = nullptr;
  if (!library || !bind(emptyStrided, "empty_strided") ||
      !bind(reinterpret, "_reinterpret_tensor") ||
      !bind(getData, "get_data_ptr") ||
      !bind(destroy, "delete_tensor_object") ||
      !bind(getCpu, "device_type_cpu") || !bind(getCuda, "device_type_cuda"))
    raiseError("Error", "this PyTorch lacks its C shim; install 2.11 or later");
  share = reinterpret_cast<decltype(share)>(
      dlsym(library, "_Z16THPVariable_WrapRKN2at10TensorBaseE"));
  cpu = getCpu();
  cuda = getCuda();
  adopts = canLendToTorch(library);
  for (auto [name, dtype] : kTorchTypes)
    if (int32_t (*getType)() = nullptr;
        bind(getType, std::string("dtype_") + name))
      types.emplace_back(dtype, getType());
}

int32_t TorchMemory::findType(TdDType dtype) const {
  for (auto [known, type] : types)
    if (known.code == dtype.code && known.bits == dtype.bits)
      return type;
  return -1;
}

TorchMemory::Handle TorchMemory::create(int64_t rank, const int64_t *sizes,
                                        const int64_t *strides, int32_t type,
                                        TdDevice device) const {
  Handle created = nullptr;
  return emptyStrided(rank, sizes, strides, type,
                      device.type == TD_CUDA ? cuda : cpu, device.index,
                      &created) == 0
             ? created
             : nullptr;
}

void *TorchMemory::allocate(const TdOutputRequest &request, TdDType dtype,
                            void **owner, const int64_t *strides) const {
  if (request.bytes == 0)
    return nullptr;
  bool isResult = strides && share && findType(dtype) >= 0;
  if (findType(dtype) < 0)
    dtype = kByte;
  uint64_t element = dtype.bits / 8;
  int64_t count = static_cast<int64_t>((request.bytes + element - 1) / element),
          stride = 1;
  int32_t type = findType(dtype);
  Handle handle = isResult ? create(request.rank, request.sizes, strides, type,
                                    request.device)
                           : create(1, &count, &stride, type, request.device);
  refused.reset();
  if (!handle) {
    refused.emplace(request.bytes, request.device);
    return nullptr;
  }
  auto *block = new Block{*this, handle, type, count};
  if (isResult) {
    std::vector<int64_t> &layout = block->layout.emplace(2 * request.rank);
    std::copy_n(strides, request.rank,
                std::copy_n(request.sizes, request.rank, layout.begin()));
  }
  getData(handle, &block->data);
  *owner = block;
  return block->data;
}

void TorchMemory::release(void *, void *, void *owner) {
  auto *block = static_cast<Block *>(owner);
  block->torch.destroy(block->handle);
  delete block;
}

void TorchMemory::forgetFailure() { refused.reset(); }

void TorchMemory::explainFailure() {
  if (auto request = std::exchange(refused, std::nullopt))
    callHelper("try_torch_memory", request->first,
               nb::make_tuple(request->second.type, request->second.index));
}

static nb::object checkObject(PyObject *created) {
  if (!created)
    throw nb::python_error();
  return nb::steal(created);
}

nb::object TorchMemory::toPython(Handle taken) const {
  if (!taken)
    raiseError("RunError", "PyTorch cannot make the tensor of a result");
  if (!share)
    return steal(nb::make_tuple(nb::capsule(taken)))[0];
  std::unique_ptr<void, decltype(destroy)> handle(taken, destroy);
  return checkObject(share(taken));
}

nb::object TorchMemory::view(Handle base, int64_t rank, const int64_t *sizes,
                             const int64_t *strides, int64_t offset) const {
  Handle created = nullptr;
  reinterpret(base, rank, sizes, strides, offset, &created);
  return toPython(created);
}

nb::object TorchMemory::createEmpty(const TdTensor &like) const {
  return toPython(create(like.rank, like.sizes, like.strides,
                         findType(like.dtype), like.device));
}

static bool isReversed(const TdTensor &tensor) {
  return std::any_of(tensor.strides, tensor.strides + tensor.rank,
                     [](int64_t stride) { return stride < 0; });
}

nb::object TorchMemory::adopt(TdTensor &tensor) const {
  int32_t type = findType(tensor.dtype);
  if (!adopts || type < 0 || isReversed(tensor))
    return {};
  if (std::count(tensor.sizes, tensor.sizes + tensor.rank, 0) != 0)
    return createEmpty(tensor);
  int64_t none = 0, stride = 1, span = 1;
  for (int32_t d = 0; d < tensor.rank; ++d)
    span += (tensor.sizes[d] - 1) * tensor.strides[d];
  std::unique_ptr<void, decltype(destroy)> base(
      create(1, &none, &stride, type, tensor.device), destroy);
  if (!base)
    return toPython(nullptr);
  lendToTorch(base.get(), tensor, span * (tensor.dtype.bits / 8));
  return view(base.get(), tensor.rank, tensor.sizes, tensor.strides, 0);
}

nb::object TorchMemory::wrap(void *owner, const TdTensor &tensor) const {
  auto *block = static_cast<Block *>(owner);
  int32_t type = findType(tensor.dtype);
  if (!block || type < 0 || isReversed(tensor))
    return {};
  if (std::count(tensor.sizes, tensor.sizes + tensor.rank, 0) != 0)
    return createEmpty(tensor);
  int64_t offset =
      (static_cast<char *>(tensor.data) - static_cast<char *>(block->data)) /
      (tensor.dtype.bits / 8);
  // Only one of the results that share a block can be its tensor.
  if (auto layout = std::exchange(block->layout, std::nullopt);
      layout && type == block->type && offset == 0 &&
      std::ssize(*layout) == 2L * tensor.rank &&
      std::equal(tensor.sizes, tensor.sizes + tensor.rank, layout->begin()) &&
      std::equal(tensor.strides, tensor.strides + tensor.rank,
                 layout->begin() + tensor.rank))
    return checkObject(share(block->handle));
  if (type == block->type)
    return view(block->handle, tensor.rank, tensor.sizes, tensor.strides,
                offset);

  // The result lies in a temporary, which has only bytes.
  int64_t stride = 1, none = 0;
  nb::object typed = toPython(create(1, &none, &stride, type, {TD_CPU, 0}));
  nb::list sizes, strides;
  for (int32_t d = 0; d < tensor.rank; ++d) {
    sizes.append(tensor.sizes[d]);
    strides.append(tensor.strides[d]);
  }
  return view(block->handle, 1, &block->count, &stride, 0)
      .attr("view")(typed.attr("dtype"))
      .attr("as_strided")(sizes, strides, offset);
}

} // namespace td::python
