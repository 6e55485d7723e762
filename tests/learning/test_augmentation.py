import numpy as np
import pytest
import torch
from torch.nn import functional

from netsim.errors import InputError
from netsim.learning.training.augmentation import Augmenter, crop, flip
from netsim.study.trials.validation import check
from tests.support import DIGITS, run, trial, wired

WINDOWS = np.random.default_rng(0).normal(size=(40, 2, 16))


def test_a_crop_is_a_shifted_image_and_every_shift_occurs():
    images = torch.randn(400, 2, 8, 16)
    padded, shifts = functional.pad(images, (2, 2, 1, 1)), set()
    for whole, cut in zip(padded, crop(images, (-2, -1)), strict=True):
        (shift,) = (
            (y, x) for y, x in np.ndindex(3, 5) if whole[:, y : y + 8, x : x + 16].equal(cut)
        )
        shifts.add(shift)
    assert len(shifts) == 15


def test_about_half_the_images_are_mirrored():
    images = torch.randn(400, 1, 2, 3)
    (flipped,) = Augmenter([flip], 0, "a")([images.clone()])
    mirrored = (flipped == images.flip(-1)).flatten(1).all(1)
    assert flipped[~mirrored].equal(images[~mirrored]) and 160 < mirrored.sum() < 240


def test_streams_are_named_by_node_and_batch_and_shared_by_views():
    def draws(name, *numbers):
        augmenter, views = Augmenter([torch.rand_like], 0, name), [torch.zeros(1)] * 2
        return [tuple(torch.cat(augmenter(views, number)).tolist()) for number in numbers]

    first, second = draws("a", None, None)
    assert first != second and first[0] == first[1]
    assert draws("a", 2) == [second] != draws("b", 2)


@pytest.mark.parametrize("scheme", ["fl", "inl", "sl", "splitfed", "gatta", "local", "raw"])
def test_every_scheme_trains_on_changed_batches_and_scores_on_unchanged_ones(scheme):
    blocks = {"data": DIGITS, "network": wired("ring", 4)}
    plain = run(scheme, **blocks).metrics.log_loss
    same, negated = (
        run(scheme, **blocks, train={"augment": change}).metrics.log_loss
        for change in (lambda x: x, lambda x: x.neg_())
    )
    assert same.equals(plain)
    assert negated[0] == plain[0] and negated.iloc[-1] > plain.iloc[-1] + 0.01


def test_results_do_not_depend_on_threads_or_on_replay():
    blocks = {"data": DIGITS, "train": {"augment": ["crop", "flip"]}, "model": "cnn"}
    one, other = run("fl", **blocks), run("fl", threads=2, mode="coupled", **blocks)
    torch.testing.assert_close(one.weights, other.weights, rtol=0, atol=0)


def test_windows_are_shifted_only_in_time():
    data = {"source": lambda: (WINDOWS, np.arange(40) % 2), "channels": "first"}
    shard = trial("fl", data=data, train={"augment": "crop"}).team().judge.problem.shard("1")
    zeros = shard.inputs(torch.arange(30))[0] == 0
    assert zeros[..., 0].any() and not zeros[..., 2:-2].any()


@pytest.mark.parametrize(
    ("x", "change", "message"),
    [
        (WINDOWS, "flip", "backwards"),
        (WINDOWS[:, 0], "crop", "a row of values"),
        (WINDOWS, lambda x: x[:, 0], "expected a tensor like the batch"),
        (WINDOWS, lambda x: x + np.random.default_rng().random(), "draw random numbers from torch"),
    ],
)
def test_check_refuses_a_change_that_does_not_suit(x, change, message):
    with pytest.raises(InputError, match=message) as caught:
        check(
            trial("fl", data={"source": lambda: (x, np.arange(40) % 2)}, train={"augment": change})
        )
    assert caught.value.key == ("train", "augment", 0)
