"""Every suite that runs generated code, on the step's target."""

import importlib.util

from .report import Result
from .step import Step
from .suites import Suites, Test

# First what no machine without a GPU can have tested.
SUITES = (
    "test/gpu",
    "test/python",
    "test/corpus",
    "test/jit",
    "test/onnx_models",
    "test/fuzz",
    "test/torch",
)
NEED_TORCH = ("test/fuzz", "test/torch")


def run(step: Step) -> None:
    folders = list(SUITES)
    if not importlib.util.find_spec("torch"):
        folders = [folder for folder in SUITES if folder not in NEED_TORCH]
        step.report.add(*(Result(x, "skipped", "it needs the module torch") for x in NEED_TORCH))
    suites = Suites(step, {"": {}})
    suites.run([Test(node) for node in suites.collect(*([folder] for folder in folders))])
