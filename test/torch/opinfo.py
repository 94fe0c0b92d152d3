"""PyTorch's own samples and error inputs for each op that has a converter, and their judge."""

import re
import warnings

import tensor_dialect as td
import torch
from oracle import describe_storage, duplicate
from tensor_dialect.torch._core.registry import CONVERTERS
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

DTYPES = [torch.float32, torch.int64, torch.bfloat16, torch.uint8, torch.bool, torch.float16]
DTYPES += [torch.float64, torch.int32, torch.int16, torch.int8, torch.complex64]
ACTIVATIONS = ["celu", "elu", "gelu", "glu", "hardsigmoid", "hardswish", "hardtanh", "leaky_relu"]
ACTIVATIONS += ["mish", "relu", "silu", "softplus", "threshold"]
# The names under which OpInfo reaches a converter of another name.
REACHED_AS = {
    "_local_scalar_dense": "item",
    "_to_copy": "to",
    "_unsafe_view": "reshape",
    "channel_shuffle": "nn.functional.channel_shuffle",
    "copy": "__getitem__",
    "embedding": "nn.functional.embedding",
    "index": "__getitem__",
    "pixel_shuffle": "nn.functional.pixel_shuffle",
    "pixel_unshuffle": "nn.functional.pixel_unshuffle",
    "_prelu_kernel": "nn.functional.prelu",
    "log_sigmoid_forward": "nn.functional.logsigmoid",
    **{name: f"nn.functional.{name}" for name in ACTIVATIONS},
    **{name: f"nn.functional.{name}" for name in ("avg_pool2d", "max_pool2d", "max_pool3d")},
    "zero": "zero_",
    "_unique2": "unique",
    "unique_dim": "unique",
    "_embedding_bag": "nn.functional.embedding_bag",
    "segment_reduce": "_segment_reduce",
    "_softmax": "softmax",
    "_log_softmax": "log_softmax",
    "_safe_softmax": "torch.ops.aten._safe_softmax.default",
    "_native_batch_norm_legit": "nn.functional.instance_norm",
    "_native_batch_norm_legit_no_training": "nn.functional.batch_norm",
    "_fused_rms_norm": "nn.functional.rms_norm",
    "native_group_norm": "nn.functional.group_norm",
    "linalg_vector_norm": "linalg.vector_norm",
    **{
        f"{kind}_pad{n}d": "nn.functional.pad"
        for kind in ("reflection", "replication")
        for n in "123"
    },
}
# OpInfo has no samples for these; the other tests reach them.
WITHOUT_SAMPLES = {
    *("alias", "detach", "lift_fresh", "lift_fresh_copy", "_reshape_alias", "nms", "batched_nms"),
    *("_unique", "_embedding_bag_forward_only", "_embedding_bag_backward"),
    *("_embedding_bag_per_sample_weights_backward", "_segment_reduce_backward"),
    *("_unsafe_index", "_unsafe_index_put", "unsafe_split_with_sizes"),
    *(f"{name}_backward" for name in ("select", "slice", "sigmoid", "tanh", "log_sigmoid")),
    *(f"{name}_backward" for name in (*ACTIVATIONS, "_prelu_kernel")),
    *(f"native_{name}_norm_backward" for name in ("layer", "group", "batch")),
    *("_fused_rms_norm_backward", "_log_softmax_backward_data", "convert_element_type", "iota"),
}
CONVERTED = {op.overloadpacket.__name__ for op in CONVERTERS}
NAMES = {REACHED_AS.get(name, name) for name in CONVERTED - WITHOUT_SAMPLES}
NAMES |= {"contiguous", "flatten", "narrow", "chunk", "repeat_interleave", "take_along_dim"}
OTHER_OPS = re.compile("circular|complex|decimals|replicate_negative|without_cudnn")
INFOS = [
    info for info in op_db if info.name in NAMES and not OTHER_OPS.match(info.variant_test_name)
]


def find_tolerance(dtype):
    """Sums are rounded in another order."""
    return {"rtol": 2e-2, "atol": 2e-2} if dtype in (torch.bfloat16, torch.float16) else {}


class Case:
    """A sample, as a function of its tensors."""

    def __init__(self, info, sample):
        self.info = info
        self.leaves, self.spec = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
        self.tensors = [x for x in self.leaves if isinstance(x, torch.Tensor)]
        self.views = []
        # Eager breaks their ties in any way. Our rule has tests of its own.
        if info.name in ("topk", "kthvalue"):
            x = sample.input.detach()
            x.copy_(torch.randperm(x.numel()).view(x.shape))

    def __call__(self, *tensors):
        rest = iter(tensors)
        filled = [next(rest) if isinstance(x, torch.Tensor) else x for x in self.leaves]
        args, kwargs = pytree.tree_unflatten(filled, self.spec)
        results = pytree.tree_leaves(self.info.op(*args, **kwargs))
        # A view is converted only where something reads it.
        copies = (results[n].clone(memory_format=torch.contiguous_format) for n in self.views)
        return [*results, *copies]

    def copy_tensors(self):
        return [copy_tensor(x) for x in self.tensors]

    def export(self, target, dynamic):
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "a region is left")
            options = {"target": target, "dynamic": dynamic, "singleton": True, "cache": False}
            return td.torch.export(self, self.tensors, **options)

    def check_results(self, target, dynamic):
        """Returns whether any of it was ours."""
        first = enumerate(self(*self.copy_tensors())[:3])
        self.views = [n for n, x in first if isinstance(x, torch.Tensor) and x._is_view()]
        given, expected_state = self.copy_tensors(), self.copy_tensors()
        exported = self.export(target, dynamic)
        results, expected = exported(*given), self(*expected_state)
        if "empty" not in self.info.name:
            dtype = getattr(expected[0], "dtype", None) if expected else None
            torch.testing.assert_close(results, expected, equal_nan=True, **find_tolerance(dtype))
        torch.testing.assert_close(given, expected_state, equal_nan=True)
        assert describe_storage(results, given) == describe_storage(expected, expected_state)
        try:
            return "func.func" in exported.mlir
        except td.CompileError:
            return False

    def check_error(self, target, dynamic):
        """As it is traced, or as it runs."""
        try:
            self.export(target, dynamic)(*self.tensors)
        except UserWarning:
            raise
        except Exception:
            return
        raise AssertionError("eager raises an error, and we do not")


def copy_tensor(x):
    return duplicate(x, x.device.type)
