"""`explain` shows each kernel's schedule, and an option overrides it."""

import pytest
import tensor_dialect as td
import torch
from tensor_dialect.torch import explain, export


def transpose(x):
    return x.t().contiguous()


def test_explain_shows_the_choice():
    explanation = explain(transpose, torch.ones(64, 64))
    (choice,) = explanation.regions[0].schedules
    assert choice.chosen.startswith("staged at cost")
    assert "stream needs aligned rows" in choice.lost
    assert f"schedule: {choice.chosen}" in str(explanation)


def test_the_option_overrides_it():
    x = torch.randn(64, 64)
    (choice,) = explain(transpose, x, schedule="stream_scalar").regions[0].schedules
    assert choice.chosen == "stream_scalar as requested"
    assert torch.equal(export(transpose, (x,), schedule="stream_strided")(x), x.t())


def test_an_error_keeps_its_code():
    function = export(lambda x, i: x[i] * 2, (torch.ones(3), torch.tensor([0, 1])))
    with pytest.raises(IndexError) as caught:
        function(torch.ones(3), torch.tensor([0, 3]))
    assert caught.value.code == td.ErrorCode.INDEX
