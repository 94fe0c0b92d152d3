"""Whole models: their results and times in eager PyTorch, with Inductor, and with this backend.

By default small configurations with random weights; `--pretrained` downloads GPT-2, BERT and ViT.
"""

import argparse
import itertools
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import allocator
import tensor_dialect as td
import torch
import torchvision
import transformers
from timing import time_in_turns
from torch.utils import _pytree as pytree

Case = tuple[torch.nn.Module, tuple[Any, ...]]
DECODER = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *arguments: Any) -> torch.Tensor:
        return self.model(*arguments)[0]


def tokens(vocabulary: int, batch: int = 2, length: int = 128) -> tuple[torch.Tensor, ...]:
    return (torch.randint(0, vocabulary, (batch, length)),)


def padded_tokens(vocabulary: int) -> tuple[torch.Tensor, ...]:
    return (*tokens(vocabulary), (torch.arange(128) < torch.tensor([[128], [90]])).long())


def images(size: int, batch: int = 2) -> tuple[torch.Tensor, ...]:
    return (torch.randn(batch, 3, size, size),)


def llama() -> Case:
    return FirstOutput(transformers.LlamaForCausalLM(transformers.LlamaConfig(**DECODER))), tokens(
        512
    )


def mixtral(**settings: Any) -> Case:
    config = transformers.MixtralConfig(
        **DECODER, num_local_experts=4, num_experts_per_tok=2, **settings
    )
    return FirstOutput(transformers.MixtralForCausalLM(config)), tokens(512)


def mixtral_loop() -> Case:
    """It loops over its experts in Python, which breaks the graph into small ones."""
    return mixtral(experts_implementation="eager")


def swin() -> Case:
    config = transformers.SwinConfig(image_size=112, embed_dim=32, depths=[2, 2], num_heads=[2, 4])
    return FirstOutput(transformers.SwinModel(config)), images(112)


def shufflenet() -> Case:
    return torchvision.models.ShuffleNetV2([2, 2, 2], [24, 48, 96, 192, 256]), images(128)


def detector() -> Case:
    """RetinaNet with one level of features. Its threshold keeps a few percent of the scores."""
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 32, 8, stride=8), torch.nn.ReLU())
    backbone.out_channels = 32
    anchors = torchvision.models.detection.anchor_utils.AnchorGenerator(((16, 32),), ((0.5, 1, 2),))
    model = torchvision.models.detection.RetinaNet(
        backbone, 5, min_size=128, max_size=128, anchor_generator=anchors, score_thresh=0.3
    )
    for layer in model.head.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.normal_(layer.weight, std=0.09)
    return model, (list(images(128)[0]),)


def pretrained(name: str, make_inputs: Callable[[], tuple[Any, ...]]) -> Callable[[], Case]:
    return lambda: (FirstOutput(transformers.AutoModel.from_pretrained(name)), make_inputs())


SMALL = {make.__name__: make for make in (llama, mixtral, mixtral_loop, swin, shufflenet, detector)}
PRETRAINED = {
    "gpt2": pretrained("openai-community/gpt2", lambda: tokens(50000)),
    "bert": pretrained("google-bert/bert-base-uncased", lambda: padded_tokens(30000)),
    "vit": pretrained("google/vit-base-patch16-224", lambda: images(224, batch=1)),
}
MOVES = re.compile(
    "clone|copy|cat|stack|repeat|tile|roll|flip|pad|shuffle|nonzero|masked_s|index|gather|scatter|embedding|take|unique"
)
PEERS: dict[str, Callable[[Any], Any]] = {
    "inductor": torch.compile,
    "ours": td.torch.compile,
    "both": partial(td.torch.compile, inductor=True),
}


def build(name: str, device: str = "cpu") -> Case:
    torch.manual_seed(0)
    model, inputs = (SMALL | PRETRAINED)[name]()
    return model.eval().to(device), pytree.tree_map(lambda x: x.to(device), inputs)


def count_moves(model: torch.nn.Module, inputs: Any, device: str = "cpu") -> tuple[int, int]:
    """Our regions that copy or select; and those, plus each such op that is left to PyTorch."""
    found = td.torch.explain(model, *inputs, target=device)
    ours = sum(any(map(MOVES.search, region.ops)) for region in found.regions)
    return ours, ours + sum(bool(MOVES.search(fallback.op)) for fallback in found.fallbacks)


def compare(what: str, medians: list[dict[str, float]]) -> Iterator[str]:
    for ours, peer in itertools.product(("ours", "both"), ("eager", "inductor")):
        if ours in medians[0] and peer in medians[0]:
            ratios = [model[ours] / model[peer] for model in medians]
            yield (
                f"{what} of {ours} over {peer}: {statistics.geometric_mean(ratios):.2f} "
                f"in the geometric mean, from {min(ratios):.2f} to {max(ratios):.2f}"
            )


def start_cold(device: str) -> TemporaryDirectory[str]:
    """With empty caches. Each peer first compiles a toy, so that no model pays for its imports."""
    folder = TemporaryDirectory()
    os.environ["TD_CACHE_DIR"] = os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder.name
    for compile in PEERS.values():
        compile(lambda x: (x + 1).sum(1))(torch.rand(8, 8, device=device))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(SMALL | PRETRAINED)}")
    parser.add_argument("--pretrained", action="store_true", help="those three models too")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=10, help="of timing, for each model")
    parser.add_argument("--fresh-pages", action="store_true", help="leave malloc as it is")
    parser.add_argument("--warm-caches", action="store_true", help="keep what has been compiled")
    arguments = parser.parse_args()
    names = arguments.names or [*SMALL, *(PRETRAINED if arguments.pretrained else ())]
    if unknown := set(names) - (SMALL | PRETRAINED).keys():
        parser.error(f"there is no model {unknown.pop()}")
    if not arguments.fresh_pages:
        allocator.restart_with_reuse()

    caches = None if arguments.warm_caches else start_cold(arguments.device)
    # The peers share each function's limit.
    torch._dynamo.config.recompile_limit = 64
    threads = f"{torch.get_num_threads()} threads, {allocator.describe()}"
    print(f"PyTorch {torch.__version__}, {arguments.device}, {threads}")
    print("Milliseconds: the median, and half the distance between the quartiles.\n")
    print(
        f"| model | eager | {' | '.join(arguments.peers)} | first call, s | moves that are ours |"
    )
    print("|---" * (len(arguments.peers) + 4) + "|")
    medians, firsts = [], list[dict[str, float]]()
    for name in names:
        torch.compiler.reset()
        model, inputs = build(name, arguments.device)
        functions = {"eager": model}
        firsts.append({})
        with torch.no_grad():
            for peer in arguments.peers:
                print(f"compiling {name} with {peer}", file=sys.stderr)
                functions[peer], start = PEERS[peer](model), time.perf_counter()
                results = functions[peer](*inputs)
                firsts[-1][peer] = time.perf_counter() - start
                # Inductor rounds otherwise, which reorders a detector's boxes.
                if peer == "ours":
                    torch.testing.assert_close(results, model(*inputs), rtol=1e-3, atol=1e-3)
            times = time_in_turns(functions, [inputs], arguments.device, 9, arguments.seconds)
        medians.append({peer: statistics.median(samples) for peer, samples in times.items()})
        cells = []
        for samples in times.values():
            low, median, high = statistics.quantiles(1e3 * x for x in samples)
            cells.append(f"{median:.2f} ± {(high - low) / 2:.2f}")
        cells.append(", ".join(f"{seconds:.1f}" for seconds in firsts[-1].values()))
        ours, moves = count_moves(model, inputs, arguments.device)
        print(f"| {name} | {' | '.join(cells)} | {ours} of {moves} |", flush=True)
    print("", *compare("time", medians), *compare("first call", firsts), sep="\n")
    del caches


if __name__ == "__main__":
    main()
