import machine
import pytest
import torch

machine.require_modules("torchvision", "transformers")

import models  # noqa: E402

pytestmark = pytest.mark.parametrize("target", machine.among("cpu", "cuda"))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", models.SMALL)
@pytest.mark.sweep
def test_results_and_share(name, target):
    model, inputs = models.build(name, target)
    with torch.no_grad():
        results, expected = torch.compile(model, backend="tensor_dialect")(*inputs), model(*inputs)
        torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-4)
    assert name != "detector" or len(expected[0]["boxes"]) > 0
    ours, moves = models.count_moves(model, inputs, target)
    assert ours >= 0.9 * moves > 0


def test_gradients_of_llama(target):
    def find_gradients(compiles):
        model, inputs = models.build("llama", target)
        run = torch.compile(model, backend="tensor_dialect") if compiles else model
        run(*inputs).square().mean().backward()
        return {name: x.grad for name, x in model.named_parameters()}

    torch.testing.assert_close(find_gradients(True), find_gradients(False))
