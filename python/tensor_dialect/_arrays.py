"""What the extension needs for arrays that are not NumPy's. It imports no array library."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

import numpy as np

from . import _native
from ._errors import ArgumentError, RunError

DEVICE_TYPES = {"cpu": 1, "cuda": 2, "gpu-sim": 12}
# By DLPack's code.
KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
BFLOAT = 4
# What DLPack calls the default stream.
LEGACY_STREAM = 1
# CUDA's, and managed memory.
GPU_DEVICE_TYPES = (2, 13)


@dataclass(frozen=True)
class OutputRequest:
    """An allocator returns a contiguous array of at least `nbytes` bytes, on `device`."""

    result: int
    shape: tuple[int, ...]
    nbytes: int
    alignment: int
    device: str
    stream: int


def is_torch(array: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def is_cupy(array: Any) -> bool:
    return type(array).__module__.startswith("cupy")


def current_stream(array: Any) -> int:
    if is_torch(array) and array.is_cuda:
        return int(sys.modules["torch"].cuda.current_stream(array.device).cuda_stream)
    if is_cupy(array):
        return int(sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr)
    return 0


def as_torch_stream(stream: int, device: Any) -> Any:
    cuda = sys.modules["torch"].cuda
    return cuda.ExternalStream(stream, device) if stream else cuda.default_stream(device)


def enter_stream(tensor: Any, stream: int) -> ExitStack | None:
    """Makes `stream` PyTorch's current one until the result is closed; None if it is."""
    if current_stream(tensor) == stream or not tensor.is_cuda:
        return None
    stack = ExitStack()
    stack.enter_context(sys.modules["torch"].cuda.stream(as_torch_stream(stream, tensor.device)))
    return stack


def allocate_in_cupy(request: OutputRequest) -> Any:
    cupy = sys.modules["cupy"]
    with cupy.cuda.Device(int(request.device.partition(":")[2])):
        return cupy.empty(request.nbytes, cupy.uint8)


def find_pool(like: Any, stream: int) -> Literal["torch"] | Callable[[OutputRequest], Any] | None:
    """Where the memory of a call on arrays of this kind comes from; None for our own pool."""
    if is_torch(like):
        return "torch" if like.is_cuda else None
    # CuPy would hand a freed block to its current stream while another still uses it.
    return allocate_in_cupy if is_cupy(like) and current_stream(like) == stream else None


def try_torch_memory(nbytes: int, device: tuple[int, int]) -> None:
    """Raises PyTorch's own error if it has no such memory."""
    torch = sys.modules["torch"]
    torch.empty(nbytes, dtype=torch.uint8, device=name_device(device))


def sample_torch(nbytes: int) -> tuple[Any, int, int, int]:
    """A tensor, and the addresses of its C++ object, of its storage's and of its data."""
    torch = sys.modules["torch"]
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        with torch._C._DisableFuncTorch():
            tensor = torch.empty(nbytes, dtype=torch.uint8, device="cpu")
        return tensor, tensor._cdata, tensor.untyped_storage()._cdata, tensor.data_ptr()


def name_device(device: tuple[int, int]) -> str:
    return "cpu" if device[0] == DEVICE_TYPES["cpu"] else f"cuda:{device[1]}"


def keep_in_use(arguments: tuple[Any, ...], outputs: tuple[Any, ...], stream: int) -> None:
    """Keeps their library from reusing memory that the kernels on `stream` have yet to reach."""
    for array in arguments + outputs:
        if is_torch(array):
            if array.is_cuda and current_stream(array) != stream:
                array.record_stream(as_torch_stream(stream, array.device))
        elif is_cupy(array) and current_stream(array) == stream:
            continue
        elif hasattr(array, "__dlpack_device__"):
            kind, index = array.__dlpack_device__()
            if kind in GPU_DEVICE_TYPES:
                _native.synchronize(DEVICE_TYPES["cuda"], index, stream)
                return


def prepare_update(index: int, array: Any) -> None:
    """Tells autograd of a write that is about to happen."""
    if not hasattr(array, "__dlpack__"):
        raise ArgumentError(f"argument {index} is updated in place, and so must be an array")
    if not is_torch(array):
        return
    torch = sys.modules["torch"]
    if array.requires_grad and torch.is_grad_enabled():
        raise ArgumentError(f"argument {index} is updated in place, but requires a gradient")
    torch.autograd.graph.increment_version(array)


def export(array: Any, stream: int) -> Any:
    """A DLPack capsule, whose data is ready for `stream`."""
    if not hasattr(array, "__dlpack__"):
        raise ArgumentError(
            f"expected an array that has __dlpack__, but got a {type(array).__name__}"
        )
    try:
        if is_torch(array):
            if array.is_conj() or array.is_neg():
                raise BufferError(
                    "it is conjugated or negated lazily; call resolve_conj and resolve_neg"
                )
            if array.requires_grad and sys.modules["torch"].is_grad_enabled():
                raise BufferError("it requires a gradient, which a call does not record; detach it")
            if current_stream(array) == stream or not array.is_cuda:
                return sys.modules["torch"].utils.dlpack.to_dlpack(array)
            array = array.detach()
        is_on_gpu = array.__dlpack_device__()[0] in GPU_DEVICE_TYPES
        options = {"stream": stream or LEGACY_STREAM} if is_on_gpu else {}
        try:
            return array.__dlpack__(max_version=(1, 0), **options)
        except TypeError:
            return array.__dlpack__(**options)
    except (BufferError, RuntimeError) as error:
        raise ArgumentError(f"cannot take this {type(array).__name__}: {error}") from error


@dataclass(frozen=True)
class Exported:
    """A result that `stream` is writing, in both kinds of capsule."""

    capsule: Any
    versioned: Any
    device: tuple[int, int]
    stream: int

    def __dlpack__(
        self, stream: int | None = None, max_version: tuple[int, int] | None = None, **options: Any
    ) -> Any:
        # With -1, the consumer orders its work itself.
        is_ordered = stream == -1 or (stream or LEGACY_STREAM) == (self.stream or LEGACY_STREAM)
        if self.device[0] == DEVICE_TYPES["cuda"] and not is_ordered:
            _native.synchronize(*self.device, self.stream)
        return self.versioned if max_version and max_version[0] >= 1 else self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device


def adopt(like: Any, result: Exported, flipped: list[int]) -> Any:
    """An array of the kind of `like`; one that names no library gets NumPy's."""
    if is_torch(like):
        torch = sys.modules["torch"]
        tensor = torch.utils.dlpack.from_dlpack(result.capsule)
        if flipped and tensor.is_cuda:
            with torch.cuda.stream(as_torch_stream(result.stream, tensor.device)):
                return tensor.flip(flipped)
        return tensor.flip(flipped) if flipped else tensor
    library = sys.modules.get(type(like).__module__.partition(".")[0])
    if hasattr(like, "__array_namespace__"):
        library = like.__array_namespace__()
    if library is None or not hasattr(library, "from_dlpack"):
        library = np
    array = library.from_dlpack(result)
    return library.flip(array, axis=tuple(flipped)) if flipped else array


def view(array: Any, sizes: list[int], strides: list[int], offset: int) -> Any:
    """A view that PyTorch knows to be one; None where it cannot."""
    if not is_torch(array) or 0 in sizes or min(strides, default=0) < 0:
        return None
    return array.as_strided(sizes, strides, array.storage_offset() + offset)


def as_number(index: int, value: Any, code: int, bits: int) -> Any:
    """A NumPy array of rank 0. Only floats are rounded; an 8-bit float is given by its bits."""
    dtype = np.dtype("f4" if code == BFLOAT else f"{KINDS.get(code, 'u')}{bits // 8}")
    try:
        given = np.asarray(value)
        kinds = {"b": "b", "f": "biuf", "c": "biufc"}.get(dtype.kind, "biu")
        if given.ndim != 0 or given.dtype.kind not in kinds:
            raise TypeError(f"got {value!r}")
        number = np.array(given.item(), dtype)
    except (OverflowError, TypeError, ValueError, RuntimeError) as error:
        raise ArgumentError(
            f"argument {index} must be a number that fits {dtype}: {error}"
        ) from None
    if code != BFLOAT:
        return number
    word = int(number.view(np.uint32))
    rounded = word | 0x400000 if np.isnan(number) else word + 0x7FFF + (word >> 16 & 1)
    return np.array(rounded >> 16, np.uint16)


def allocate(
    allocator: Callable[[OutputRequest], Any],
    result: int,
    shape: tuple[int, ...],
    nbytes: int,
    alignment: int,
    device: tuple[int, int],
    stream: int,
) -> Any:
    return allocator(OutputRequest(result, shape, nbytes, alignment, name_device(device), stream))


def fail_from(message: str, cause: BaseException) -> NoReturn:
    if not isinstance(cause, Exception):
        raise cause
    raise RunError(f"{message}: {cause!r}") from cause
