//===- Arrays.cpp - Python's arrays, as tensors ---------------------------===//

#include "Arrays.h"
#include "DLPack.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

namespace td::python {

namespace {
struct NumPyType {
  char kind;
  TdDType dtype;
  int number;
};
constexpr auto kNumPyTypes =
    std::to_array<NumPyType>({{'f', {TD_FLOAT, 32}, NPY_FLOAT32},
                              {'i', {TD_INT, 64}, NPY_INT64},
                              {'b', {TD_BOOL, 8}, NPY_BOOL},
                              {'f', {TD_FLOAT, 64}, NPY_FLOAT64},
                              {'f', {TD_FLOAT, 16}, NPY_FLOAT16},
                              {'i', {TD_INT, 32}, NPY_INT32},
                              {'i', {TD_INT, 16}, NPY_INT16},
                              {'i', {TD_INT, 8}, NPY_INT8},
                              {'u', {TD_UINT, 8}, NPY_UINT8},
                              {'u', {TD_UINT, 16}, NPY_UINT16},
                              {'u', {TD_UINT, 32}, NPY_UINT32},
                              {'u', {TD_UINT, 64}, NPY_UINT64},
                              {'c', {TD_COMPLEX, 64}, NPY_COMPLEX64},
                              {'c', {TD_COMPLEX, 128}, NPY_COMPLEX128}});
} // namespace

void initializeArrays() {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
}

static nb::module_ importErrors() {
  return nb::module_::import_("tensor_dialect._errors");
}

nb::object getErrorClass(const char *kind) { return importErrors().attr(kind); }

void raiseError(const char *kind, const std::string &message, int32_t code) {
  rethrowInterrupt();
  nb::object type = getErrorClass(kind);
  // A diagnostic may quote a source that is not UTF-8.
  nb::object text = nb::steal(
      PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  nb::object error = type(text);
  if (code != 0)
    error.attr("code") = importErrors().attr("name_code")(code);
  PyErr_SetObject(type.ptr(), error.ptr());
  throw nb::python_error();
}

void check(TdError *error, const char *kind) {
  if (!error)
    return;
  std::string message = tdErrorMessage(error);
  int32_t code = tdErrorCode(error);
  tdErrorDestroy(error);
  raiseError(kind, message, code);
}

nb::object getHelper(const char *name) {
  // It is never dropped, so that nothing is left to do when Python has ended.
  static PyObject *module = nullptr;
  if (!module)
    module = nb::module_::import_("tensor_dialect._arrays").release().ptr();
  return nb::handle(module).attr(name);
}

bool isNumPy(nb::handle array) { return PyArray_Check(array.ptr()); }

static bool isMissingInNumPy(TdDType dtype) {
  return dtype.code == TD_BFLOAT || dtype.code > TD_BOOL;
}

static void checkRank(int64_t rank) {
  if (rank < 0 || rank > TD_MAX_RANK)
    raiseError("ArgumentError", "an array has rank " + std::to_string(rank) +
                                    ", above the limit of " +
                                    std::to_string(TD_MAX_RANK));
}

static void readNumPy(PyArrayObject *array, TdDType wanted, TdTensor &tensor) {
  int64_t bytes = PyArray_ITEMSIZE(array);
  char kind = PyArray_DESCR(array)->kind;
  const auto *type =
      std::ranges::find_if(kNumPyTypes, [&](const NumPyType &other) {
        return other.kind == kind && other.dtype.bits == 8 * bytes;
      });
  bool isForeign = PyArray_ISUSERDEF(array);
  bool holdsBits = isMissingInNumPy(wanted) && wanted.bits == 8 * bytes &&
                   (kind == 'u' || kind == 'V' || isForeign);
  if (!PyArray_ISNOTSWAPPED(array) ||
      (!holdsBits && (type == kNumPyTypes.end() || isForeign)))
    raiseError("ArgumentError",
               std::string("the dtype ") +
                   nb::str(nb::handle(reinterpret_cast<PyObject *>(
                               PyArray_DESCR(array))))
                       .c_str() +
                   " is not supported; convert the array to a number type in "
                   "this machine's byte order");
  checkRank(PyArray_NDIM(array));
  tensor.data = PyArray_DATA(array);
  tensor.dtype = holdsBits ? wanted : type->dtype;
  tensor.device = {TD_CPU, 0};
  tensor.rank = PyArray_NDIM(array);
  for (int d = 0; d < tensor.rank; ++d) {
    tensor.sizes[d] = PyArray_DIM(array, d);
    tensor.strides[d] = PyArray_STRIDE(array, d) / bytes;
    if (tensor.sizes[d] > 1 && PyArray_STRIDE(array, d) % bytes != 0)
      raiseError("ArgumentError", "an array has a stride that is not a whole "
                                  "number of elements; copy it");
  }
}

const DLPackExchange *findExchange(nb::handle arrayType) {
  constexpr const char *kName = "dlpack_exchange_api";
  nb::object capsule =
      nb::getattr(arrayType, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0)
    return nullptr;
  auto *exchange =
      static_cast<DLPackExchange *>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return exchange->major == 1 && exchange->read ? exchange : nullptr;
}

void readTensor(const DLTensor &found, TdTensor &tensor) {
  checkRank(found.rank);
  constexpr int32_t kPinnedHost = 3, kManaged = 13;
  tensor.data = static_cast<char *>(found.data) + found.byteOffset;
  tensor.dtype = found.dtype;
  tensor.device =
      found.device.type == kPinnedHost || found.device.type == TD_CPU
          ? TdDevice{TD_CPU, 0}
          : found.device;
  if (tensor.device.type == kManaged)
    tensor.device.type = TD_CUDA;
  tensor.rank = found.rank;
  int64_t dense = 1;
  for (int32_t d = tensor.rank; d-- > 0; dense *= tensor.sizes[d]) {
    tensor.sizes[d] = found.sizes[d];
    tensor.strides[d] = found.strides ? found.strides[d] : dense;
  }
}

/// Null for anything but a capsule that has a version.
static DLManagedTensorVersioned *findVersioned(nb::handle capsule) {
  return PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0
             ? nullptr
             : static_cast<DLManagedTensorVersioned *>(
                   PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
}

/// For a NumPy array or a capsule.
static bool isReadOnly(nb::handle owner) {
  if (isNumPy(owner))
    return !PyArray_ISWRITEABLE(reinterpret_cast<PyArrayObject *>(owner.ptr()));
  DLManagedTensorVersioned *managed = findVersioned(owner);
  return managed && (managed->flags & DLManagedTensorVersioned::kReadOnly) != 0;
}

/// The capsule is not marked as used, so it frees the memory itself in the end.
static void readCapsule(nb::handle capsule, TdTensor &tensor) {
  const DLTensor *found = nullptr;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    found = static_cast<DLTensor *>(
        PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  else if (auto *managed = findVersioned(capsule);
           managed && managed->major == 1)
    found = &managed->tensor;
  if (!found || found->lanes != 1)
    raiseError(
        "ArgumentError",
        "__dlpack__ gave no tensor of plain numbers in version 1 of DLPack");
  readTensor(*found, tensor);
}

nb::object importArray(nb::handle array, TdDType wanted, bool mustBeWritable,
                       void *stream, TdTensor &tensor) {
  nb::object capsule;
  if (!isNumPy(array))
    capsule = callHelper("export", array, reinterpret_cast<uintptr_t>(stream));
  if (capsule)
    readCapsule(capsule, tensor);
  else
    readNumPy(reinterpret_cast<PyArrayObject *>(array.ptr()), wanted, tensor);
  if (!mustBeWritable)
    return capsule;
  if (isReadOnly(capsule ? nb::handle(capsule) : array))
    raiseError("ArgumentError",
               "an array for a result or an update is read-only");
  if (auto *managed = capsule ? findVersioned(capsule) : nullptr;
      managed && (managed->flags & DLManagedTensorVersioned::kIsCopied) != 0)
    raiseError(
        "ArgumentError",
        "an array for a result or an update gave DLPack a copy of itself");
  return capsule;
}

static nb::object takeStorage(TdTensor &tensor, nb::handle owner) {
  if (!tensor.storage)
    return nb::borrow(owner);
  return nb::capsule(std::exchange(tensor.storage, nullptr),
                     [](void *storage) noexcept {
                       tdStorageRelease(static_cast<TdStorage *>(storage));
                     });
}

nb::object exportNumPy(TdTensor &tensor, nb::handle owner, nb::handle typed) {
  bool isWritable = tensor.storage || !isReadOnly(owner);
  nb::object base = takeStorage(tensor, owner);
  PyArray_Descr *dtype = nullptr;
  if (typed && isMissingInNumPy(tensor.dtype)) {
    dtype = PyArray_DESCR(reinterpret_cast<PyArrayObject *>(typed.ptr()));
    Py_INCREF(reinterpret_cast<PyObject *>(dtype));
  } else {
    int code =
        isMissingInNumPy(tensor.dtype) ? int{TD_UINT} : tensor.dtype.code;
    const auto *type =
        std::ranges::find_if(kNumPyTypes, [&](const NumPyType &other) {
          return other.dtype.code == code &&
                 other.dtype.bits == tensor.dtype.bits;
        });
    if (type == kNumPyTypes.end())
      raiseError("Error", "NumPy has no dtype for a result");
    dtype = PyArray_DescrFromType(type->number);
  }
  std::array<npy_intp, TD_MAX_RANK>
      strides; // NOLINT(*-member-init): only the rank's are read.
  for (int d = 0; d < tensor.rank; ++d)
    strides[d] = tensor.strides[d] * (tensor.dtype.bits / 8);
  nb::object array = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, dtype, tensor.rank, tensor.sizes, strides.data(),
      tensor.data, isWritable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (!array ||
      PyArray_SetBaseObject(reinterpret_cast<PyArrayObject *>(array.ptr()),
                            base.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

namespace {
/// A tensor that the capsules for it share.
struct Exported {
  ~Exported() {
    tdStorageRelease(tensor.storage);
    if (owner && Py_IsInitialized() != 0) {
      WithGil lock;
      Py_DECREF(owner);
    }
  }

  TdTensor tensor;
  /// For a tensor without storage.
  PyObject *owner;
};
} // namespace

/// `managed` lacks only the tensor, and what ends its life.
template <typename Managed>
static nb::object createCapsule(Managed managed,
                                const std::shared_ptr<Exported> &exported) {
  static constexpr const char *kName = std::is_same_v<Managed, DLManagedTensor>
                                           ? "dltensor"
                                           : "dltensor_versioned";
  TdTensor &own = exported->tensor;
  managed.tensor = {own.data, own.device, own.rank,    own.dtype,
                    1,        own.sizes,  own.strides, 0};
  managed.context = new std::shared_ptr<Exported>(exported);
  managed.deleter = [](Managed *ended) {
    delete static_cast<std::shared_ptr<Exported> *>(ended->context);
    delete ended;
  };
  return nb::steal(
      PyCapsule_New(new Managed(managed), kName, [](PyObject *capsule) {
        // A consumer renames the capsule that it takes.
        if (PyCapsule_IsValid(capsule, kName) == 0)
          return;
        auto *unused =
            static_cast<Managed *>(PyCapsule_GetPointer(capsule, kName));
        unused->deleter(unused);
      }));
}

nb::object exportLike(TdTensor &tensor, nb::handle owner, nb::handle like,
                      void *stream) {
  uint64_t flags = !tensor.storage && isReadOnly(owner)
                       ? DLManagedTensorVersioned::kReadOnly
                       : 0;
  auto exported = std::make_shared<Exported>();
  exported->owner = tensor.storage ? nullptr : owner.inc_ref().ptr();
  TdTensor &own = exported->tensor = tensor;
  tensor.storage = nullptr;
  // Few libraries have negative strides, so those dimensions are flipped
  // afterwards.
  nb::list flipped;
  for (int d = 0; d < own.rank; ++d) {
    if (own.strides[d] >= 0)
      continue;
    if (own.sizes[d] > 1) {
      own.data = static_cast<char *>(own.data) +
                 (own.sizes[d] - 1) * own.strides[d] * (own.dtype.bits / 8);
      flipped.append(d);
    }
    own.strides[d] = -own.strides[d];
  }
  nb::object offered = callHelper(
      "Exported", createCapsule(DLManagedTensor{}, exported),
      createCapsule(DLManagedTensorVersioned{.major = 1, .flags = flags},
                    exported),
      nb::make_tuple(own.device.type, own.device.index),
      reinterpret_cast<uintptr_t>(stream));
  return callHelper("adopt", like, offered, flipped);
}

} // namespace td::python
