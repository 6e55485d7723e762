"""Data sets that are known by name: the embedded digits, and four on the Hugging Face Hub."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.learning.data.sources.arrays import ArrayOptions, from_arrays
from netsim.learning.data.sources.dataset import KEY, Dataset


@dataclass(frozen=True)
class Published:
    """A data set on the Hub. The revision is fixed, so that a name always means the same bytes."""

    repository: str
    revision: str
    folder: str
    splits: tuple[str, ...] = ("train", "test")
    label: str = "label"

    @property
    def files(self) -> list[str]:
        """The path of each split in the repository."""
        return [f"{self.folder}/{split}-00000-of-00001.parquet" for split in self.splits]


PUBLISHED = {
    "cifar10": Published(
        "uoft-cs/cifar10", "0b2714987fa478483af9968de7c934580d0bb9a2", "plain_text"
    ),
    "mnist": Published("ylecun/mnist", "77f3279092a1c1579b2250db8eafed0ad422088c", "mnist"),
    "fashion-mnist": Published(
        "zalando-datasets/fashion_mnist",
        "531be5e2ccc9dba0c201ad3ae567a4f3d16ecdd2",
        "fashion_mnist",
    ),
    "femnist": Published(
        "flwrlabs/femnist",
        "df739a2b09df2b5cc1ec93107659b9a9a8566487",
        "data",
        splits=("train",),
        label="character",
    ),
}
NAMES = ("digits", *PUBLISHED)
SYSTEM_FOLDER = Path("/usr/share/datasets")
"""Where Debian's packages, such as dataset-fashion-mnist, put their files."""


def digits(options: ArrayOptions) -> Dataset:
    """1,797 handwritten digits of 8 by 8 pixels, each a row of 64 pixels and the label.

    They are the test set of E. Alpaydin and C. Kaynak, Optical Recognition of Handwritten Digits,
    UCI Machine Learning Repository, 1998 (CC BY 4.0).
    """
    table = np.loadtxt(Path(__file__).with_name("digits.csv.gz"), np.uint8, delimiter=",")
    images = table[:, :-1].reshape(-1, 1, 8, 8)
    return from_arrays({"x": images, "y": table[:, -1]}, "digits", options)


def local_folder(name: str) -> Path | None:
    """The folder on this machine that holds the published data set `name`, if there is one."""
    roots = [os.environ.get("NETSIM_DATA"), str(SYSTEM_FOLDER)] if name in PUBLISHED else []
    folders = (Path(root, name).expanduser() for root in roots if root)
    return next((folder for folder in folders if folder.is_dir()), None)


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


@cache
def _temporary_cache() -> TemporaryDirectory[str]:
    """It lasts as long as this process."""
    return TemporaryDirectory(prefix="netsim-data-")


def download(name: str) -> Path:
    """The folder of `name` in huggingface_hub's cache, which is filled if need be."""
    import huggingface_hub as hub

    published = PUBLISHED[name]

    def fetch(file: str) -> str:
        address: dict[str, Any] = {
            "repo_id": published.repository,
            "filename": file,
            "repo_type": "dataset",
            "revision": published.revision,
        }
        if not hub.try_to_load_from_cache(**address):
            # With no network this fails at once, where the download would retry for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(**address))
            if not _is_writable(Path(hub.constants.HF_HUB_CACHE)):
                hub.constants.HF_HUB_DISABLE_XET = True  # That transport also writes to the home.
                return hub.hf_hub_download(**address, cache_dir=_temporary_cache().name)
        return hub.hf_hub_download(**address)

    try:
        paths = [fetch(file) for file in published.files]
    # Its errors come from several transports, and have no narrower base in common.
    except Exception as error:
        root = os.environ.get("NETSIM_DATA")
        where = Path(root, name) if root else f"a folder DIR/{name}, with NETSIM_DATA=DIR"
        raise InputError(
            f"{name} is not on this machine, and downloading it failed ({type(error).__name__}); "
            f"put {' and '.join(published.files)} of the Hugging Face data set "
            f"{published.repository} in {where}",
            KEY,
        ) from error
    return Path(paths[0]).parent
