"""One made-up data set of 12 by 12 images, in each format that netsim reads."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

_SIDE = 12
_FUNCTION = """\
import numpy as np

def load():
    arrays = np.load({path!r})
    return arrays["x"], arrays["y"]
"""


def write_all(samples: int) -> dict[str, str]:
    """Writes the files into a new folder, and gives each loader's `data.source`."""
    (folder := Path(f"data-{samples}").absolute()).mkdir()
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (samples, _SIDE, _SIDE), np.uint8)
    labels = rng.integers(0, 7, samples, np.uint8)

    table = pd.DataFrame(images.reshape(samples, -1) / 8).add_prefix("x").assign(label=labels)
    table.to_csv(folder / "plain.csv", index=False)
    table.to_csv(folder / "german.csv", index=False, sep=";", decimal=",", float_format="%.2f")
    table.to_parquet(folder / "table.parquet")
    pictures = [{"bytes": _png(image)} for image in images]
    pd.DataFrame({"image": pictures, "label": labels}).to_parquet(folder / "images.parquet")
    np.savez(folder / "arrays.npz", x=images, y=labels)
    (folder / "own.py").write_text(_FUNCTION.format(path=str(folder / "arrays.npz")))
    (folder / "idx").mkdir()
    for split, rows in (("train", slice(samples // 5, None)), ("t10k", slice(samples // 5))):
        (folder / f"idx/{split}-images-idx3-ubyte").write_bytes(_idx(images[rows]))
        (folder / f"idx/{split}-labels-idx1-ubyte").write_bytes(_idx(labels[rows]))

    names = {"CSV": "plain.csv", "decimal commas": "german.csv", "Parquet": "table.parquet"}
    names |= {"PNG": "images.parquet", "npz": "arrays.npz", "function": "own.py:load", "IDX": "idx"}
    return {loader: str(folder / name) for loader, name in names.items()}


def _png(image: np.ndarray) -> bytes:
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _idx(values: np.ndarray) -> bytes:
    return (
        bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes() + values.tobytes()
    )
