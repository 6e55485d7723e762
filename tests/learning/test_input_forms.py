"""What reaches a user's module: its type, its shape, and its mask."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from netsim.errors import InputError
from netsim.study.trials.validation import check
from tests.support import run, trial

RNG = np.random.default_rng(0)
IDS = RNG.integers(0, 20, (300, 3))
PARITY = IDS[:, 0] % 2
WINDOWS = RNG.normal(size=(300, 8, 12))


class Lookup(nn.Module):
    """Reads its input by `how`, which gives 20 values for each id."""

    def __init__(self, how, outputs):
        super().__init__()
        self.how, self.table, self.head = how, nn.Embedding(20, 20), nn.Linear(60, outputs)

    def forward(self, x):
        return self.head(self.how(self.table, x).flatten(1))


def blocks_of(make, x=IDS, **data):
    return {
        "data": {"source": lambda: (x, PARITY), **data},
        "model": {"kind": make, "decoder": "none"},
    }


def first_view(make, x=IDS, **data):
    return trial("fl", **blocks_of(make, x, **data)).data().train.views[0]


EMBEDDING = {
    "as it comes": lambda table, x: table(x),
    "cast and clamped": lambda table, x: table(x.long().clamp(0, 19)),
    "rounded by column": lambda table, x: torch.stack([table(c.round().int()) for c in x.T], 1),
    "by index": lambda table, x: table.weight[x],
    "one-hot": lambda table, x: functional.one_hot(x.to(torch.int64) % 20, 20).float(),
}
NOT_EMBEDDING = {
    "of places": lambda table, x: x[..., None] * table(torch.arange(3)),
    "of signs": lambda table, x: table((x > 0).long()),
    "of a like shape": lambda table, x: x[..., None] * table(torch.zeros_like(x).long()),
    "of the nearest code": lambda table, x: table(
        (x[..., None] - torch.arange(20)).abs().argmin(2)
    ),
}


@pytest.mark.parametrize("case", EMBEDDING | NOT_EMBEDDING)
def test_only_a_module_that_embeds_its_input_gets_it_unstandardized(case):
    how = (EMBEDDING | NOT_EMBEDDING)[case]
    view = first_view(lambda outputs: Lookup(how, outputs))
    if case in EMBEDDING:
        assert view.dtype == np.int64 and set(map(tuple, view)) <= set(map(tuple, IDS))
    else:
        assert view.dtype == np.float32 and abs(view.mean()) < 1e-5


def test_ids_are_learned_under_the_defaults():
    blocks = blocks_of(lambda outputs: Lookup(EMBEDDING["cast and clamped"], outputs))
    outcome = run("fl", **blocks, train={"rounds": 6, "lr": 0.03})
    assert outcome.row["accuracy"] == 1 and any("embeds" in note for note in outcome.notes)
    blocks["data"] |= {"views": "noisy"}
    with pytest.raises(InputError, match="nonsense"):
        check(trial("fl", **blocks))


def test_whole_numbers_are_integers_unless_the_model_needs_floats():
    by_hand = first_view(
        lambda outputs: Lookup(NOT_EMBEDDING["of places"], outputs), IDS * 1.0, standardize=False
    )
    linear = first_view(lambda outputs: nn.Linear(3, outputs), standardize=False)
    assert (by_hand.dtype, linear.dtype) == (np.int64, np.float32)
    assert np.array_equal(by_hand, linear)
    assert run("inl", data={"source": "digits", "standardize": False}).row["accuracy"] > 0.5


def convolving(kind):
    def make(shape, outputs):
        return nn.Sequential(kind(shape[0], 4, 3), nn.Flatten(), nn.LazyLinear(outputs))

    return make


@pytest.mark.parametrize(("kind", "shape"), [(nn.Conv1d, (8, 12)), (nn.Conv2d, (1, 8, 12))])
def test_windows_have_their_own_axes_unless_the_module_takes_images(kind, shape):
    assert first_view(convolving(kind), WINDOWS).shape[1:] == shape
    assert run("fl", **blocks_of(convolving(kind), WINDOWS)).row["rounds"] == 2


class Pooled(nn.Module):
    def __init__(self, vocabulary, outputs):
        super().__init__()
        self.table, self.head = nn.Embedding(vocabulary, 4), nn.Linear(4, outputs)

    def forward(self, ids, mask):
        return self.head((self.table(ids) * mask[..., None]).sum(1))


class PooledByPadding(Pooled):
    def forward(self, ids, src_key_padding_mask=None):
        return super().forward(ids, ~src_key_padding_mask)


class PooledByLength(Pooled):
    def forward(self, ids, lengths):
        return super().forward(ids, torch.arange(3) < lengths[:, None])


MASK = np.arange(3) < RNG.integers(1, 4, (300, 1))
MASKED = {
    "from padding": {"source": lambda: (np.where(MASK, IDS, 19), PARITY), "pad_id": 19},
    "from an array": {"source": lambda: {"x": IDS, "mask": MASK & (IDS != 19), "y": PARITY}},
}


@pytest.mark.parametrize("scheme", ["fl", {"kind": "sl", "cut": "table"}])
def test_a_mask_hides_the_same_ids_wherever_it_comes_from(scheme):
    padded, masked = (
        run(scheme, data=data, model={"kind": Pooled, "decoder": "none"}).metrics.log_loss
        for data in MASKED.values()
    )
    assert padded.tolist() == pytest.approx(masked.tolist()) and padded.iloc[-1] < padded[0]


@pytest.mark.parametrize("kind", [Pooled, PooledByPadding, PooledByLength])
def test_each_name_of_a_mask_has_its_usual_meaning(kind):
    data = {"source": lambda: {"x": IDS, "mask": MASK, "y": PARITY}}
    judge = trial("fl", data=data, model={"kind": kind, "decoder": "none"}).team().judge
    model = judge.modules(judge.start)["hub"]
    own = next(layer for layer in model.modules() if isinstance(layer, Pooled))
    expected = Pooled.forward(own, torch.tensor(IDS), torch.tensor(MASK))
    torch.testing.assert_close(model(torch.tensor(np.where(MASK, IDS, ~IDS))), expected)


def test_a_module_that_needs_a_mask_is_refused_where_there_is_none():
    with pytest.raises(InputError, match=r"data\.pad_id"):
        check(trial("fl", **blocks_of(lambda outputs: Pooled(20, outputs))))


def test_a_built_in_model_is_refused_token_ids():
    with pytest.raises(InputError, match="embeds"):
        check(trial("fl", data=MASKED["from padding"]))
