"""Samples that are read as needed give just what the same samples give in memory."""

import pickle
import tracemalloc

import numpy as np
import pytest
import torch

from netsim import mapped
from netsim.learning.data import forget_data
from netsim.mapped import FileArray, Mapped
from tests.learning.data.helpers import make, random_images, refusal
from tests.learning.data.sources.test_image_folders import save
from tests.support import run

IMAGES = random_images(60, 3, 8, 8)
LABELS = np.arange(60) % 3


@pytest.fixture
def both_ways(monkeypatch):
    """Gives what a function makes with room for all the data, and with room for none."""

    def both(function):
        held = function()
        forget_data()
        with monkeypatch.context() as patch:
            patch.setattr(mapped, "limit_bytes", lambda: 1)
            patch.setattr(mapped, "_STRETCH_BYTES", 2000)
            unread = function()
        forget_data()
        return held, unread

    return both


@pytest.fixture
def folder(tmp_path):
    np.save(tmp_path / "x.npy", IMAGES)
    np.save(tmp_path / "y.npy", LABELS)
    return tmp_path


def assert_alike(held, unread):
    for part in ("train", "test"):
        pairs = zip(getattr(held, part).views, getattr(unread, part).views, strict=True)
        for array, view in pairs:
            assert isinstance(array, np.ndarray) and isinstance(view, Mapped)
            assert np.array_equal(array, view[:]) and array.dtype == view.dtype
            assert np.array_equal(array[[7, 2, 7]], view[np.array([7, 2, 7])])
    assert held.native_bits == unread.native_bits


@pytest.mark.parametrize(
    "block",
    [
        {"standardize": False},
        {"resize": 12, "downsample": 2, "standardize": "imagenet"},
        {"views": {"kind": "noisy", "std": [0, 0.5]}, "limit": {"train": 40}},
        {"views": "patches", "layout": "views"},
        {"views": "columns", "split": {"score_on": "validation"}},
        {"partition": "features", "missing": {"marks": 0, "fill": "mean"}},
    ],
    ids=lambda block: next(iter(block)),
)
def test_every_step_gives_the_same_values(block, folder, both_ways):
    assert_alike(*both_ways(lambda: make(4, source=folder, **block)))


def _npz(folder):
    arrays = {"x_train": np.asfortranarray(IMAGES[:40]), "x_test": IMAGES[40:].astype(">i2")}
    np.savez(folder / "a.npz", **arrays, y_train=LABELS[:40], y_test=LABELS[40:])
    return folder / "a.npz"


def _memmap(folder):
    return lambda: (np.load(folder / "x.npy", "r")[3:, 1:, ::2], LABELS[3:])


def _dataset(folder):
    return torch.utils.data.TensorDataset(torch.tensor(IMAGES / 255), torch.tensor(LABELS))


def _images(folder):
    return save(folder / "images", [IMAGES[0, 0], *IMAGES[1:].transpose(0, 2, 3, 1)])


@pytest.mark.parametrize("source", [_npz, _memmap, _dataset, _images])
def test_every_source_gives_the_same_values(source, folder, both_ways):
    assert_alike(*both_ways(lambda: make(4, source=source(folder))))


@pytest.mark.parametrize("scheme", ["fl", "sl", "inl", "dsgd", "raw"])
def test_every_scheme_learns_and_sends_the_same(scheme, folder, both_ways):
    ring = {"topology": {"kind": "ring", "nodes": 3}, "link": {"capacity": "1 Mbps"}}
    blocks = {"data": {"source": folder}, "network": ring, "inference": {"queries": 3}}
    held, unread = both_ways(lambda: run(scheme, **blocks))
    assert held.metrics.drop(columns="run").equals(unread.metrics.drop(columns="run"))
    assert all(torch.equal(held.weights[name], unread.weights[name]) for name in held.weights)


def test_a_large_file_is_never_held_and_travels_as_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("NETSIM_MEMORY", "50 MB")
    np.save(tmp_path / "x.npy", np.tile(IMAGES.astype(np.float32), (8, 1, 16, 8)))  # 47 MB
    np.save(tmp_path / "y.npy", np.tile(LABELS, 8))
    tracemalloc.start()
    data = make(4, source=tmp_path, views="patches")
    assert abs(data.train.views[3][:8].std() - 1) < 0.1
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 12e6
    assert len(pickle.dumps(FileArray.of(np.load(tmp_path / "x.npy", "r")).mapped())) < 2000


def test_a_datasets_items_are_taken_as_they_are():
    x, y = torch.randn(30, 4) + 5, torch.arange(30) % 2
    sets = [torch.utils.data.TensorDataset(x[at], y[at]) for at in (slice(20), slice(20, 30))]
    data = make(2, source=lambda: sets)
    assert sorted(data.test.views[0].tolist()) == sorted(x[20:].tolist())


def test_a_dataset_with_random_transforms_is_refused():
    class Noisy(torch.utils.data.Dataset):
        def __len__(self):
            return 20

        def __getitem__(self, at):
            return torch.rand(3), at % 2

    assert "train.augment" in refusal(source=Noisy()).message


def test_sl_scores_the_same_a_stretch_at_a_time(monkeypatch):
    whole = run("sl").metrics
    monkeypatch.setattr("netsim.schemes.split.model._CROSSING_VALUES", 1)
    in_stretches = run("sl").metrics
    for score in ("log_loss", "auc", "local_accuracy", "inference_bits"):
        assert in_stretches[score].tolist() == pytest.approx(whole[score].tolist())
