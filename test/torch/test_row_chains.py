"""Rows that are used in parts, or scattered: the chains of an inference server."""

import pytest
import tensor_dialect as td
import torch
import torch.nn.functional as F
from oracle import assert_same, duplicate

pytestmark = pytest.mark.usefixtures("without_replay")
normal = torch.randn


def rotate(x, cosine, sine):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cosine - second * sine, second * cosine + first * sine], -1)


def norm_and_rotate(x, cosine, sine):
    return rotate(F.rms_norm(x, x.shape[-1:]), cosine, sine)


def rotate_in_place(x, cosine, sine):
    x.copy_(rotate(x, cosine, sine))


def quantize_to_cache(cache, scales, keys, slots):
    scale = keys.abs().amax(-1, keepdim=True) / 128
    cache[slots], scales[slots] = (keys / scale).to(cache.dtype), scale


def norm_to_cache(cache, scales, keys, slots):
    cache[slots] = F.rms_norm(keys, keys.shape[-1:])


def add_to_cache(cache, scales, keys, slots):
    cache.index_add_(0, slots, keys / keys.amax(-1, keepdim=True))


def shift_and_convolve(state, x, weight):
    window = torch.cat([state[..., 1:], x[..., None]], -1)
    state.copy_(window)
    return F.silu((window * weight).sum(-1))


def penalize(logits, seen):
    old = logits.gather(1, seen)
    logits.scatter_(1, seen, torch.where(old > 0, old / 2, old * 2))


def likelihood(logits, seen):
    return logits.log_softmax(-1).gather(1, seen[:, :1])


def norm_pixels(x, weight):
    return F.silu(F.group_norm(x, 4, weight))


def quantize_and_turn(x):
    y = (x * 64).to(torch.float8_e4m3fn)
    return y, y.T.contiguous(), x.abs().amax()


def heads(width):
    return normal(5, 3, 2 * width), normal(5, 1, width), normal(5, 1, width)


def pages(width, dtype=torch.float32):
    cache = torch.zeros(20, 3, width).to(dtype)
    return cache, normal(20, 3, 1), normal(7, 3, width), torch.randperm(20)[:7]


def tokens(width):
    # Many tokens come twice.
    return normal(6, 300), torch.randint(300, (6, width))


def pixels(width):
    return normal(2, 9, 11, 4 * width).permute(0, 3, 1, 2), normal(4 * width)


# Each with its inputs for a width, and two widths: of whole vectors, and not.
CHAINS = {
    norm_and_rotate: (heads, 64, 21),
    rotate_in_place: (heads, 64, 21),
    quantize_to_cache: (lambda width: pages(width, torch.float8_e4m3fn), 128, 37),
    norm_to_cache: (pages, 128, 37),
    add_to_cache: (pages, 128, 37),
    shift_and_convolve: (lambda n: (normal(3, n, 4), normal(3, n), normal(n, 4)), 64, 37),
    penalize: (tokens, 256, 133),
    likelihood: (tokens, 2, 3),
    norm_pixels: (pixels, 16, 10),
    quantize_and_turn: (lambda width: (normal(144, width),), 160, 50),
}
each_chain = pytest.mark.parametrize("chain", CHAINS, ids=lambda chain: chain.__name__)


@each_chain
@pytest.mark.parametrize("form", ["even", "odd", "dynamic"])
def test_values(chain, form, target):
    make, even, odd = CHAINS[chain]
    arguments = make(odd if form == "odd" else even)
    examples = duplicate(arguments, "cuda" if target == "cuda" else "cpu")
    ours = td.torch.export(
        chain, examples, target=target, dynamic=form == "dynamic", fallback=False
    )
    assert_same(ours, chain, arguments, target, exact=False)


@each_chain
def test_one_kernel(chain):
    make, even, _ = CHAINS[chain]
    found = td.torch.explain(chain, *make(even), target="cuda", fallback=False)
    assert found.kernels == 1


# The last has 125 channels in a group, so that a tile ends within a vector.
@pytest.mark.parametrize("shape", [(1, 90, 90, 16), (1, 40, 50, 500)])
def test_few_groups_of_many_pixels(shape):
    arguments = normal(shape).permute(0, 3, 1, 2), normal(shape[-1])
    ours = td.torch.export(norm_pixels, arguments, fallback=False)
    assert_same(ours, norm_pixels, arguments, exact=False)
