"""Runs kernels from their PTX and their manifest, with the CUDA driver and NumPy alone."""

import argparse
import base64
import ctypes
import json
import operator
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MASK = 2**64 - 1
MULTIPROCESSOR_COUNT = 16
DTYPES = {"i1": "b1", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "index": "i8"}
DTYPES |= {"f16": "f2", "f32": "f4", "f64": "f8", "bf16": "u2"}


def divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATORS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": divide,
    "rem": lambda a, b: a - b * divide(a, b),
    "min": min,
    "max": max,
    "eq": operator.eq,
    "lt": operator.lt,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << (b & 63),
    "sar": lambda a, b: a >> (b & 63),
    "select": lambda condition, a, b: a if condition else b,
}
UNSIGNED_OPERATORS: dict[str, Callable[..., int]] = {
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "umin": min,
    "umax": max,
    "ult": operator.lt,
    "shr": lambda a, b: a >> (b & 63),
    "umulhi": lambda a, b: a * b >> 64,
    "clz": lambda a: 64 - a.bit_length(),
}


class Device:
    """The first GPU, and one stream."""

    def __init__(self, library: str) -> None:
        self.driver = ctypes.CDLL(library)
        device, count, context, self.stream = c_int(), c_int(), c_void_p(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDeviceGetAttribute", byref(count), MULTIPROCESSOR_COUNT, device)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)
        self.call("cuStreamCreate", byref(self.stream), 0)
        self.multiprocessors = count.value

    def call(self, name: str, *arguments: Any) -> None:
        if result := getattr(self.driver, name)(*arguments):
            text = c_char_p()
            self.driver.cuGetErrorString(result, byref(text))
            raise RuntimeError(f"{name}: {(text.value or b'').decode()}")

    def allocate(self, size: int) -> int:
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
        return address.value

    def write(self, address: int, data: bytes) -> None:
        size = c_size_t(len(data))
        self.call("cuMemcpyHtoDAsync_v2", c_uint64(address), data, size, self.stream)
        self.call("cuStreamSynchronize", self.stream)

    def read(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoHAsync_v2", data, c_uint64(address), c_size_t(size), self.stream)
        self.call("cuStreamSynchronize", self.stream)
        return data.raw


class Program:
    def __init__(self, device: Device, ptx: bytes, manifest: dict[str, Any]) -> None:
        if manifest["version"] != 1:
            raise ValueError(f"a manifest of version {manifest['version']} is not known")
        self.device, self.manifest, self.module = device, manifest, c_void_p()
        device.call("cuModuleLoadData", byref(self.module), ptx)
        self.names: dict[str, int] = {}
        self.owned: set[int] = set()

    def __call__(self, name: str, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        """It takes the functions whose arguments are row-major tensors."""
        function, layout = self.manifest["functions"][name], self.manifest["workspace"]
        try:
            fault = self.upload(bytes(layout["fault_bytes"]))
            workspace = self.upload(bytes(layout["bytes"]))
            self.device.write(workspace + layout["fault_offset"], fault.to_bytes(8, "little"))
            self.names = {"workspace": workspace, "multiprocessors": self.device.multiprocessors}
            for argument, array in zip(function["arguments"], arrays, strict=True):
                self.bind(argument, array)
            self.run(function["steps"])
            number, *values = np.frombuffer(self.device.read(fault, layout["fault_bytes"]), "i8")
            if number:
                raise fail(self.manifest["messages"][number - 1]["message"], values)
            return [self.download(result) for result in function["results"]]
        finally:
            while self.owned:
                self.device.call("cuMemFree_v2", c_uint64(self.owned.pop()))

    def upload(self, data: bytes) -> int:
        address = self.device.allocate(len(data))
        self.owned.add(address)
        self.device.write(address, data)
        return address

    def bind(self, argument: dict[str, Any], array: NDArray[Any]) -> None:
        for size, given in zip(argument["sizes"], array.shape, strict=True):
            if isinstance(size, str):
                self.names[size] = given
            elif size != given:
                raise ValueError(f"expected the sizes {argument['sizes']}, but got {array.shape}")
        # MLIR's integers have no sign, and NumPy has only the bits of a bf16.
        if array.dtype.str[1:].replace("u", "i") != DTYPES[argument["type"]].replace("u", "i"):
            raise ValueError(f"expected elements of {argument['type']}, but got {array.dtype}")
        self.names[argument["address"]] = self.upload(array.tobytes())

    def download(self, result: dict[str, Any]) -> NDArray[Any]:
        dtype = np.dtype(DTYPES[result["type"]])
        sizes = self.evaluate_all(result["sizes"])
        strides = [stride * dtype.itemsize for stride in self.evaluate_all(result["strides"])]
        if 0 in sizes:
            return np.empty(sizes, dtype)
        reaches = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=True)]
        before = -sum(reach for reach in reaches if reach < 0)
        first = self.evaluate(result["address"]) - before
        data = self.device.read(first, sum(map(abs, reaches)) + dtype.itemsize)
        return np.ndarray(sizes, dtype, data, before, strides)

    def evaluate(self, formula: Any) -> int:
        if not isinstance(formula, list):
            return self.names[formula] if isinstance(formula, str) else int(formula)
        name, operands = formula[0], self.evaluate_all(formula[1:])
        if name in OPERATORS:
            result = OPERATORS[name](*operands)
        else:
            result = UNSIGNED_OPERATORS[name](*(operand & MASK for operand in operands))
        return ctypes.c_int64(result).value

    def evaluate_all(self, formulas: Sequence[Any]) -> list[int]:
        return [self.evaluate(formula) for formula in formulas]

    def run(self, steps: Sequence[dict[str, Any]]) -> None:
        for step in steps:
            if "let" in step:
                self.names[step["let"]] = self.evaluate(step["value"])
            elif "check" in step:
                if not self.evaluate(step["check"]):
                    raise fail(step["message"], self.evaluate_all(step["values"]))
            elif "if" in step:
                self.run(step["then"] if self.evaluate(step["if"]) else step["else"])
            elif "while" in step:
                while self.evaluate(step["while"]):
                    self.run(step["do"])
            elif "launch" in step:
                self.launch(step)
            else:
                self.use_memory(step)

    def launch(self, step: dict[str, Any]) -> None:
        kernel = c_void_p()
        self.device.call("cuModuleGetFunction", byref(kernel), self.module, step["launch"].encode())
        # The driver reads as many of a slot's low bytes as the parameter has.
        slots = [c_uint64(value) for value in self.evaluate_all(step["parameters"])]
        pointers = (c_void_p * len(slots))(*map(ctypes.addressof, slots))
        sizes = self.evaluate_all(step["grid"] + step["block"])
        self.device.call("cuLaunchKernel", kernel, *sizes, 0, self.device.stream, pointers, None)

    def use_memory(self, step: dict[str, Any]) -> None:
        if "constant" in step:
            data = base64.b64decode(self.manifest["constants"][step["constant"]])
            self.names[step["allocate"]] = self.upload(data)
        elif "allocate" in step:
            self.names[step["allocate"]] = self.device.allocate(self.evaluate(step["bytes"]))
            self.owned.add(self.names[step["allocate"]])
        elif "free" in step:
            address = self.evaluate(step["free"])
            if address in self.owned:
                self.owned.remove(address)
                self.device.call("cuMemFree_v2", c_uint64(address))
        elif "wait" in step:
            size = step["element_bytes"]
            data = self.device.read(self.evaluate(step["address"]), size * len(step["wait"]))
            self.names.update(
                zip(step["wait"], np.frombuffer(data, f"i{size}").tolist(), strict=True)
            )
        else:
            values = np.array(self.evaluate_all(step["store"])).astype(f"i{step['element_bytes']}")
            self.device.write(self.evaluate(step["address"]), values.tobytes())


def fail(message: str, values: Sequence[int]) -> ValueError:
    for value in values:
        message = message.replace("{}", str(value), 1)
    return ValueError(message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ptx", type=Path)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--driver", default="libcuda.so.1")
    options = parser.parse_args()
    manifest = json.loads(options.manifest.read_bytes())
    program = Program(Device(options.driver), options.ptx.read_bytes(), manifest)
    x = np.array([[0, 1.5], [2.5, 0]], np.float32)
    for name in ("tile", "nonzero"):
        print(name, *program(name, x), sep="\n")


if __name__ == "__main__":
    main()
