"""The code of other libraries, as it is installed."""

import machine
import pytest
import tensor_dialect as td
import torch

machine.require_modules("torchvision", "transformers", "torch_geometric")

# PyG's import replaces these, and the other tests need PyTorch's own.
ORIGINALS = {"index_select": torch.index_select, "select": torch.select}

import library_code  # noqa: E402
import models  # noqa: E402
import transformers  # noqa: E402

vars(torch).update(ORIGINALS)
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.mark.parametrize("name", library_code.CASES)
@pytest.mark.sweep
def test_results_and_that_no_selection_runs_eagerly(name, monkeypatch, ran):
    for size, value in {"CLASSES": 4, "VOCABULARY": 3000}.items():
        monkeypatch.setattr(library_code, size, value)
    function, make_arguments = library_code.CASES[name]()
    ours, arguments = td.torch.compile(function), make_arguments()
    with torch.no_grad():
        ours(*arguments)
        with torch.profiler.profile() as profile:
            results = ours(*arguments)
        torch.testing.assert_close(results, function(*arguments), rtol=1e-4, atol=1e-4)
    assert ran
    names = {x.name for x in profile.events()}
    assert not names & {"aten::nonzero", "aten::sort", "aten::topk", "torchvision::nms"}


@pytest.mark.parametrize("dynamic", [False, True])
def test_export_of_a_decoder_with_its_cache(dynamic):
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**models.DECODER)).eval()
    tokens = torch.randint(500, (2, 9))
    ours = td.torch.export(model, (tokens,), dynamic=dynamic)
    with torch.no_grad():
        found, expected = ours(tokens), model(tokens)
        torch.testing.assert_close(found.logits, expected.logits)
        # The next step writes the cache.
        steps = [
            run(tokens[:, :1], past_key_values=x.past_key_values).logits
            for run, x in ((ours, found), (model, expected))
        ]
    torch.testing.assert_close(*steps)
    assert (
        found.past_key_values.get_seq_length(),
        ours(tokens).past_key_values.get_seq_length(),
    ) == (10, 9)
