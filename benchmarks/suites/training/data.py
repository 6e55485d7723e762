"""Fashion-MNIST, dealt to the nodes in the same way for every contender."""

import gzip
import os
from pathlib import Path

import numpy as np

from benchmarks.suites.training.workload import Workload


def folder() -> Path | None:
    """The first of the places where netsim looks that has the four IDX files."""
    roots = filter(None, [os.environ.get("NETSIM_DATA"), "/usr/share/datasets"])
    folders = (Path(root, "fashion-mnist").absolute() for root in roots)
    return next((at for at in folders if (at / "train-images-idx3-ubyte.gz").exists()), None)


def obstacle() -> str | None:
    return None if folder() else "Debian's dataset-fashion-mnist is not installed"


def read(split: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first images and labels of `train` or `t10k`. The files are in random order."""
    with gzip.open(f"{folder()}/{split}-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + count * 28 * 28), np.uint8, offset=16)
    with gzip.open(f"{folder()}/{split}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(8 + count), np.uint8, offset=8)
    return images.reshape(count, 1, 28, 28), labels.astype(np.int64)


def sizes(workload: Workload) -> list[int]:
    """How many of the training samples each node holds, in order. Unequal sizes are log-normal."""
    if not workload.unequal:
        return [workload.samples] * workload.nodes
    shares = np.random.default_rng(0).lognormal(sigma=1.0, size=workload.nodes).cumsum()
    spare = workload.nodes * (workload.samples - 2)
    sizes = 2 + np.diff(np.round(spare * shares / shares[-1]), prepend=0)
    return sizes.astype(int).tolist()
