"""A torch `Dataset` as named arrays: `x`, `y`, and any masks and token types."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.mapped import Mapped, fits

_LABELS = ("y", "label", "labels", "target", "targets")
_INPUTS = ("x", "input_ids", "pixel_values", "image", "img", "text", "input", "inputs", "features")
_MASKS = ("mask", "attention_mask")
_KEYS = {"x": _INPUTS, "mask": _MASKS, "token_type_ids": ("token_type_ids",), "y": _LABELS}
_TRIED_ITEMS = 8


class Items(dict[str, Any]):
    """The arrays of data sets whose items are already what a model takes."""


def is_dataset(value: Any) -> bool:
    """Whether `value` is a torch `Dataset`. Whoever made one has imported torch."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].utils.data.Dataset)


def arrays_of(train: Any, test: Any = None) -> Items:
    """The items of one data set, or of a training and a test set."""
    if test is None:
        return Items(_arrays(train))
    parts = {"train": _arrays(train), "test": _arrays(test)}
    return Items({f"{name}_{part}": parts[part][name] for part in parts for name in parts[part]})


def _arrays(dataset: Any) -> dict[str, Any]:
    """Inputs that would not fit in memory stay in `dataset`, and are read when they are needed."""
    if not hasattr(dataset, "__len__") or hasattr(dataset, "__iter__"):
        # An iterable one has no numbered items to come back to.
        dataset = list(dataset)
    if not len(dataset):
        raise InputError("the Dataset is empty")
    _require_repeatable(dataset)
    first = _fields(dataset[0])
    is_large = not fits(2 * len(dataset) * np.asarray(first["x"]).nbytes)
    columns: dict[str, list[Any]] = {name: [] for name in first if name != "x" or not is_large}
    for at in range(len(dataset)) if columns else ():
        fields = _fields(dataset[at])
        for name, column in columns.items():
            column.append(fields[name])
    arrays = {name: _stacked(column) for name, column in columns.items()}
    if is_large:
        arrays["x"] = Mapped(partial(_inputs, dataset), len(dataset))
    return arrays


def _inputs(dataset: Any, rows: np.ndarray) -> np.ndarray:
    return np.stack([_fields(dataset[row])["x"] for row in rows.tolist()])


def _stacked(column: list[Any]) -> Any:
    """Sequences of several lengths stay a list, to be padded."""
    return np.array(column) if len(set(map(np.shape, column))) == 1 else column


def _fields(item: Any) -> dict[str, Any]:
    if isinstance(item, Mapping):
        found = {
            name: item[key] for name, keys in _KEYS.items() for key in reversed(keys) if key in item
        }
    elif isinstance(item, tuple | list):
        names = {1: ["x"], 2: ["x", "y"], 3: ["x", "mask", "y"]}.get(len(item), [])
        found = dict(zip(names, item, strict=False))
    else:
        found = {"x": item}
    if "x" not in found:
        raise InputError(
            "an item of the Dataset should be (x, y), (ids, mask, y), or a dict with one of "
            f"{', '.join(_INPUTS)} and one of {', '.join(_LABELS)}"
        )
    # A copy, so that a view of a large tensor or of a reused buffer is not kept.
    return {name: v if isinstance(v, str) else np.asarray(v).copy() for name, v in found.items()}


def _require_repeatable(dataset: Any) -> None:
    torch = sys.modules["torch"]
    before = torch.get_rng_state()
    for at in range(min(len(dataset), _TRIED_ITEMS)):
        once, again = (np.asarray(_fields(dataset[at])["x"]).tobytes() for _ in range(2))
        if once != again or not torch.equal(before, torch.get_rng_state()):
            raise InputError(
                "the Dataset draws random numbers as it reads an item, so no run could be "
                "repeated, and the test set would be changed too; move its random transforms to "
                "train.augment"
            )
