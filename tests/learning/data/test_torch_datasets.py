"""torch data sets whose items are not just (x, y)."""

import pytest
import torch
from torch.utils.data import StackDataset, TensorDataset

from tests.learning.data.helpers import make, refusal

X, Y = torch.arange(120.0).view(30, 4), torch.arange(30) % 2


@pytest.mark.parametrize("x", [X.bfloat16(), X.clone().requires_grad_()], ids=["half", "gradient"])
@pytest.mark.parametrize("pair", [TensorDataset, lambda *both: both], ids=["Dataset", "tensors"])
def test_features_that_a_model_gave_are_taken(x, pair):
    data = make(2, source=lambda: pair(x, Y), standardize=False)
    assert sorted([*data.train.views[0].tolist(), *data.test.views[0].tolist()]) == X.tolist()


@pytest.mark.parametrize(
    ("dataset", "words"),
    [
        (TensorDataset(X, Y, Y.flip(0)), "the second is no mask"),
        (TensorDataset(X, -X, Y), "the second is no mask"),
        (StackDataset(TensorDataset(X, X[:, :2]), Y), "several parts"),
        (StackDataset(StackDataset(a=X, b=X), Y), "several parts"),
        (StackDataset([X[: 2 + at % 2] for at in range(30)], Y), "(2, 4) and (3, 4)"),
    ],
    ids=["a group last", "two inputs", "a tuple", "a dict", "sizes"],
)
def test_no_part_of_an_item_is_mistaken_or_lost(dataset, words):
    assert words in refusal(2, source=lambda: dataset).message


def test_keys_that_no_model_gets_are_named():
    dataset = StackDataset(x=X, age=X[:, 0], label=Y)
    for source in (lambda: dataset, lambda: (dataset, dataset)):
        assert "also have age, which no model gets" in " ".join(make(2, source=source).notes)
    assert not make(2, source=lambda: StackDataset(x=X, label=Y)).notes
